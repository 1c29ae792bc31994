//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
)

const sharesOfAProcess = 1024

// v1 makes a sandbox's cgroup below the caller's own in each hierarchy, so that the caller's limits go on applying.
type v1 []hierarchy

type hierarchy struct {
	// controllers is as in /proc/self/cgroup, such as "cpu,cpuacct" or "name=systemd".
	controllers string
	// own is the directory of this process's cgroup.
	own string
}

// findV1 takes the content of /proc/self/cgroup, and leaves out the hierarchies that are not mounted.
func findV1(own string) (v1, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup"))
	if err != nil {
		return nil, fmt.Errorf("list the cgroup mounts: %w", err)
	}
	var found v1
	for line := range strings.Lines(own) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		controllers := fields[1]
		first, _, _ := strings.Cut(controllers, ",")
		i := slices.IndexFunc(mounts, func(mount *mountinfo.Info) bool {
			return slices.Contains(strings.Split(mount.VFSOptions, ","), first)
		})
		if i < 0 {
			continue
		}
		below := strings.TrimPrefix(fields[2], mounts[i].Root)
		found = append(found, hierarchy{controllers: controllers, own: filepath.Join(mounts[i].Mountpoint, below)})
	}
	if len(found) == 0 {
		return nil, errors.New("no cgroup hierarchy is mounted")
	}
	return found, nil
}

func (v v1) parents() []string {
	var dirs []string
	for _, h := range v {
		dirs = append(dirs, h.own)
	}
	return dirs
}

func (v1) prepare(dir string, weight int) error {
	if hasFile(dir, "cpu.shares") {
		if err := write(dir, "cpu.shares", strconv.Itoa(weight*sharesOfAProcess)); err != nil {
			return err
		}
	}
	if !hasFile(dir, "cpuset.cpus") {
		return nil
	}
	// A cpuset takes no process until it has CPUs and memory nodes.
	return errors.Join(inherit(dir, "cpuset.cpus"), inherit(dir, "cpuset.mems"))
}

func hasFile(dir, file string) bool {
	_, err := os.Stat(filepath.Join(dir, file))
	return err == nil
}

func inherit(dir, file string) error {
	value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file)) //nolint:gosec // A cgroup's file.
	if err != nil {
		return err
	}
	return write(dir, file, string(value))
}

func (v v1) mount() error {
	if err := Mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	for _, h := range v {
		if err := h.mount(); err != nil {
			return err
		}
	}
	return nil
}

// mount uses the usual layout: cpu,cpuacct is a directory, and cpu and cpuacct are links to it.
func (h hierarchy) mount() error {
	name, hasNoController := strings.CutPrefix(h.controllers, "name=")
	options := h.controllers
	if hasNoController {
		options = "none," + options
	}
	dir := filepath.Join(cgroupRoot, name)
	if err := os.Mkdir(dir, 0o750); err != nil {
		return err
	}
	for controller := range strings.SplitSeq(name, ",") {
		if controller == name {
			continue
		}
		if err := os.Symlink(name, filepath.Join(cgroupRoot, controller)); err != nil {
			return err
		}
	}
	return Mount("cgroup", dir, "cgroup", 0, options)
}
