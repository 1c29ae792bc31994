//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

func TestV2UsesTheNearestCgroupThatHandsDownTheControllers(t *testing.T) {
	const all = "cpuset cpu io memory pids"
	for name, test := range map[string]struct {
		root  string
		slice string
		// want is empty if no cgroup will do.
		want string
	}{
		"the slice has them":     {root: all, slice: all, want: "user.slice"},
		"the slice lacks one":    {root: all, slice: "memory pids", want: "."},
		"no cgroup has them all": {root: "cpuset memory pids", slice: "memory pids"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			for path, controllers := range map[string]string{".": test.root, "user.slice": test.slice, "user.slice/session.scope": ""} {
				dir := filepath.Join(root, path)
				if err := os.MkdirAll(dir, 0o750); err != nil {
					t.Fatal(err)
				}
				if err := write(dir, "cgroup.subtree_control", controllers); err != nil {
					t.Fatal(err)
				}
			}
			found, err := findV2(root, "1:name=systemd:/elsewhere\n0::/user.slice/session.scope\n")
			if test.want == "" {
				if err == nil {
					t.Errorf("got %s, want an error", found.parent)
				}
			} else if want := filepath.Join(root, test.want); found.parent != want {
				t.Errorf("got %q (%v), want %s", found.parent, err, want)
			}
		})
	}
}
