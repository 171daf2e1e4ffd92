//go:build unix

package child

import (
	"os"
	"os/exec"
	"syscall"
)

// Freeze suspends a process until Thaw.
func Freeze(p *os.Process) error { return p.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func Thaw(p *os.Process) error { return p.Signal(syscall.SIGCONT) }

// Detach lets cmd outlive the terminal that it is started from.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
