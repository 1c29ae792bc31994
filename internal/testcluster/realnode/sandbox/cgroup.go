//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroups is what differs between the two versions.
type cgroups interface {
	// parents returns the directories in which this process makes a sandbox's cgroup: one for each hierarchy.
	parents() []string
	// prepare makes a new cgroup fit to be joined, and gives it its weight.
	prepare(dir string, weight int) error
	// mount mounts the hierarchies again. In a new cgroup namespace, their root is that of the namespace.
	mount() error
}

// CgroupVersion returns 1 or 2. A machine that has both counts as 1, as it does for the kubelet.
func CgroupVersion() int {
	var stat unix.Statfs_t
	if unix.Statfs(cgroupRoot, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
		return 2
	}
	return 1
}

func findCgroups() (cgroups, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	if CgroupVersion() == 2 {
		return findV2(cgroupRoot, string(own))
	}
	return findV1(string(own))
}

// enterCgroup moves this process into a new cgroup, and gives the calling thread a view in which that is the root.
func enterCgroup(name string, weight int) error {
	found, err := findCgroups()
	if err != nil {
		return err
	}
	for _, parent := range found.parents() {
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o750); err != nil {
			return err
		}
		if err := found.prepare(dir, weight); err != nil {
			return err
		}
		if err := join(dir); err != nil {
			return err
		}
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("make a cgroup namespace: %w", err)
	}
	// A new sysfs also shows the sandbox's network links in place of the machine's.
	if err := unix.Unmount("/sys", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount /sys: %w", err)
	}
	if err := Mount("sysfs", "/sys", "sysfs", 0, ""); err != nil {
		return err
	}
	if err := MakeReadOnly("/sys"); err != nil {
		return err
	}
	return found.mount()
}

func join(dir string) error {
	return write(dir, "cgroup.procs", "0")
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0o600) //nolint:gosec // A cgroup's file.
}

// Cgroups returns the directories of the sandboxes' cgroups whose names match a glob, among those that this process could have made.
func Cgroups(pattern string) ([]string, error) {
	found, err := findCgroups()
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, parent := range found.parents() {
		matches, err := fs.Glob(os.DirFS(parent), pattern)
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			dirs = append(dirs, filepath.Join(parent, match))
		}
	}
	return dirs, nil
}

// RemoveCgroup removes the cgroup of a sandbox that has ended, with all below it. It fails while a process is still leaving.
func RemoveCgroup(name string) error {
	tops, err := Cgroups(name)
	if err != nil {
		return err
	}
	var dirs []string
	for _, top := range tops {
		if err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return err
		}); err != nil {
			return err
		}
	}
	var failures []error
	for _, dir := range slices.Backward(dirs) {
		failures = append(failures, os.Remove(dir))
	}
	return errors.Join(failures...)
}
