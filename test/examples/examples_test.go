// Package examples runs the files in examples/ the way a newcomer does: through the demo.
package examples

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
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

func TestIdleClusterServesKubectlUntilInterrupted(t *testing.T) {
	dir := t.TempDir()
	cluster := command(t, dir, "demo", "-idle")
	cluster.Stderr = t.Output()
	out, err := cluster.StdoutPipe()
	fixture.Must(t, err)
	fixture.Must(t, cluster.Start())
	var kubeconfig string
	for lines := bufio.NewScanner(out); kubeconfig == "" && lines.Scan(); {
		_, kubeconfig, _ = strings.Cut(lines.Text(), "export KUBECONFIG=")
	}
	if kubeconfig == "" {
		t.Fatalf("no kubeconfig was printed: %v", cluster.Wait())
	}

	for _, args := range [][]string{
		{"apply", "-f", testcluster.Path("examples", "job.yaml")},
		{"wait", "job/pretrain", "--for=jsonpath={.status.ready}=6", "--timeout=" + testcluster.Patience.String()},
	} {
		args = append(args, "--kubeconfig="+kubeconfig, "--cache-dir="+t.TempDir())
		if out, err := command(t, dir, "kubectl", args...).CombinedOutput(); err != nil {
			t.Errorf("kubectl %v: %v\n%s", args, err, out)
		}
	}

	fixture.Must(t, cluster.Process.Signal(os.Interrupt))
	if err := cluster.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
	requireEmpty(t, dir)
}
