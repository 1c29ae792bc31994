//go:build linux

package agent

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode/sandbox"
)

// kubeletSysctls are machine-wide, and the kubelet sets each that differs from these values.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// mountNode gives the node a /run, /var/lib and /var/log of its own, and makes the machine's root and settings read-only.
func mountNode() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return sandbox.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755") },
		func() error { return bindDir(filepath.Dir(self), binDir) },
		func() error { return sandbox.MakeReadOnly(binDir) },
		func() error { return bindDir(".", ConfigDir) },
		func() error { return bindDir("log", logDir) },
		// In memory, images and containerd's database cost no disk writes, and go with the sandbox.
		func() error { return sandbox.Mount("tmpfs", "/var/lib", "tmpfs", 0, "mode=755") },
		// The kubelet would take the machine's out-of-memory kills for its own.
		func() error { return bind("/dev/null", "/dev/kmsg") },
		shieldSysctls,
		func() error { return sandbox.MakeReadOnly("/") },
		// The kubelet needs shared mounts. These have no peers outside the sandbox.
		func() error { return sandbox.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// shieldSysctls makes /proc/sys read-only, but for net, which belongs to the node's network namespace.
// In place of each setting that the kubelet insists on, it shows a file with the wanted value.
func shieldSysctls() error {
	for _, dir := range []string{"/proc/sys", "/proc/sys/net"} {
		if err := bind(dir, dir); err != nil {
			return err
		}
	}
	for name, value := range kubeletSysctls {
		file := "/run/sysctl-" + filepath.Base(name)
		if err := os.WriteFile(file, []byte(value+"\n"), 0o600); err != nil {
			return err
		}
		if err := bind(file, filepath.Join("/proc/sys", name)); err != nil {
			return err
		}
	}
	return sandbox.MakeReadOnly("/proc/sys")
}

func bindDir(source, target string) error {
	if err := os.MkdirAll(target, 0o750); err != nil {
		return err
	}
	return bind(source, target)
}

func bind(source, target string) error {
	return sandbox.Mount(source, target, "", unix.MS_BIND, "")
}
