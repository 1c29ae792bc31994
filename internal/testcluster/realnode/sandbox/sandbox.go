//go:build linux

// Package sandbox runs a program as process 1 of new namespaces, in a new cgroup that it sees as the root.
// When that process ends, the kernel ends all others in the sandbox, and with them go its mounts and network links.
// Only the cgroup has to be removed. Sandboxes nest: a cluster is one, and each of its nodes another.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// EnterCommand is the first argument with which the launcher must call Enter.
const EnterCommand = "enter"

// Spec describes a sandbox.
type Spec struct {
	// Name is that of its host and its cgroup.
	Name string
	// Weight is for how many busy processes it counts when CPUs are short.
	Weight int
	// Argv is the program to run as process 1, and its arguments.
	Argv []string
}

// Command returns a command that starts a sandbox, which dies with the thread that starts it. The launcher is a program that calls Enter.
func Command(launcher string, spec Spec) *exec.Cmd {
	args := append([]string{EnterCommand, spec.Name, strconv.Itoa(spec.Weight)}, spec.Argv...)
	cmd := exec.Command(launcher, args...) //nolint:gosec // Running the caller's program is the point.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Pdeathsig:  syscall.SIGKILL,
		Setsid:     true,
	}
	return cmd
}

// Enter takes the arguments after EnterCommand. It finishes the sandbox that Command has begun, and replaces this program
// with the sandbox's own. It returns only if that fails.
func Enter(args []string) error {
	if os.Getpid() != 1 || len(args) < 3 {
		return errors.New("not started as a sandbox")
	}
	weight, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	return enter(Spec{Name: args[0], Weight: weight, Argv: args[2:]})
}

func enter(spec Spec) error {
	// The cgroup namespace is the calling thread's, and exec keeps only that thread.
	runtime.LockOSThread()
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("keep mounts from leaving the sandbox: %w", err)
	}
	if err := Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte(spec.Name)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	if err := enterCgroup(spec.Name, spec.Weight); err != nil {
		return err
	}
	// A parent-death signal is a thread's too, and this need not be the one that was started.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return fmt.Errorf("ask for a parent-death signal: %w", err)
	}
	return fmt.Errorf("run %s: %w", spec.Argv[0], unix.Exec(spec.Argv[0], spec.Argv, os.Environ()))
}

// Mount is mount(2), with an error that says what was mounted.
func Mount(source, target, fsType string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, fsType, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

// MakeReadOnly makes one mount read-only in this sandbox, and leaves those below it as they are.
func MakeReadOnly(target string) error {
	if err := unix.Mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""); err != nil {
		return fmt.Errorf("make %s read-only: %w", target, err)
	}
	return nil
}
