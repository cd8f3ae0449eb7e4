package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// unprivileged makes a command end with this process and, since PostgreSQL refuses root, run as nobody.
func unprivileged(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(cmd.Dir, nobody, nobody)
}
