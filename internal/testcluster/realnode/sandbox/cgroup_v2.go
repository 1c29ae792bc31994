//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

const weightOfAProcess = 100

// neededControllers are those without which a kubelet cannot run pods.
var neededControllers = []string{"cpu", "memory", "pids"}

// v2 cannot make a sandbox's cgroup below the caller's own, since a cgroup that has processes cannot hand controllers down.
// It uses the nearest one above that already does, and so changes no cgroup but its own.
type v2 struct {
	parent string
}

// findV2 takes where the hierarchy is mounted, and the content of /proc/self/cgroup.
func findV2(root, own string) (v2, error) {
	_, path, _ := strings.Cut(own, "0::")
	path, _, _ = strings.Cut(path, "\n")
	for dir := filepath.Join(root, path); strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		handedDown, err := readControllers(dir, "cgroup.subtree_control")
		if err != nil {
			return v2{}, err
		}
		if sets.New(handedDown...).HasAll(neededControllers...) {
			return v2{parent: dir}, nil
		}
	}
	return v2{}, fmt.Errorf("no cgroup at or above %s has the controllers %v in its cgroup.subtree_control", path, neededControllers)
}

func readControllers(dir, file string) ([]string, error) {
	content, err := os.ReadFile(filepath.Join(dir, file)) //nolint:gosec // A cgroup's file.
	return strings.Fields(string(content)), err
}

func (v v2) parents() []string {
	return []string{v.parent}
}

func (v2) prepare(dir string, weight int) error {
	return write(dir, "cpu.weight", strconv.Itoa(weight*weightOfAProcess))
}

// mount also moves this process into a leaf, so that the sandbox's root can hand its controllers down.
func (v2) mount() error {
	if err := Mount("cgroup2", cgroupRoot, "cgroup2", 0, ""); err != nil {
		return err
	}
	leaf := filepath.Join(cgroupRoot, "init")
	if err := os.Mkdir(leaf, 0o750); err != nil {
		return err
	}
	if err := join(leaf); err != nil {
		return err
	}
	controllers, err := readControllers(cgroupRoot, "cgroup.controllers")
	if err != nil {
		return err
	}
	return write(cgroupRoot, "cgroup.subtree_control", "+"+strings.Join(controllers, " +"))
}
