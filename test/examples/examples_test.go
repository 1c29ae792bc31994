// Package examples does what a newcomer does: it runs the demo, which plays the files in examples/, and follows docs/run-a-job.md.
package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// command runs a program of bin/ with its temporary files in dir.
func command(t *testing.T, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), testcluster.Binary(program), args...) //nolint:gosec // Our own builds.
	cmd.Env = append(os.Environ(), "TMPDIR="+dir)
	return cmd
}

func requireEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v (%v)", left, err)
	}
}

func TestDemoPlaysEveryExampleAndCleansUp(t *testing.T) {
	dir := t.TempDir()
	out, err := command(t, dir, "demo").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	examples, err := filepath.Glob(testcluster.Path("examples", "*.yaml"))
	if err != nil || len(examples) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, example := range examples {
		if name := filepath.Base(example); !strings.Contains(string(out), "apply -f examples/"+name) {
			t.Errorf("the demo does not play %s", name)
		}
	}
	if !regexp.MustCompile(`(?s)FAILED\nallreduce +4 +<none>\n.*Preempted +Job/allreduce +4 pods are evicted`).Match(out) {
		t.Errorf("the demo does not show a preempted Job coming back:\n%s", out)
	}
	if !regexp.MustCompile(`(?s)job/ablation [^\n]* Reclaimed\n.*\nvision +nvidia.com/gpu +16 +- +16 +0 +16 `).Match(out) {
		t.Errorf("the demo does not show a reclaim and the Teams after it:\n%s", out)
	}
	requireEmpty(t, dir)
}
