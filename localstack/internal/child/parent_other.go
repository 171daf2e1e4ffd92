//go:build !linux

package child

import "os/exec"

// stopWithParent does nothing: elsewhere than on Linux, only Stop stops cmd.
func stopWithParent(*exec.Cmd) {}
