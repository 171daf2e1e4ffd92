package child

import (
	"os/exec"
	"syscall"
)

// stopWithParent has the kernel send SIGTERM to cmd if this process is killed.
// The kernel watches the thread that started cmd, not the process, so the caller
// holds on to that thread until cmd has exited.
func stopWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
}
