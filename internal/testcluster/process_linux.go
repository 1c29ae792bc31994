package testcluster

import "syscall"

// childAttributes make a child die with its parent. Its own process group keeps Ctrl-C from it,
// so that the parent can stop the cluster in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
