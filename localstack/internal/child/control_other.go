//go:build !unix

package child

import (
	"errors"
	"os"
	"os/exec"
)

// Freeze fails: like the Lambda emulator, it needs Unix.
func Freeze(*os.Process) error { return errors.ErrUnsupported }

// Thaw fails as Freeze does.
func Thaw(*os.Process) error { return errors.ErrUnsupported }

// Detach does nothing.
func Detach(*exec.Cmd) {}
