//go:build !linux

package testcluster

import "syscall"

// childAttributes leave a child in its parent's process group. Without a parent-death signal,
// that is what ends it on Ctrl-C.
func childAttributes() *syscall.SysProcAttr {
	return nil
}
