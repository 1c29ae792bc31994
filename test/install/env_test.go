// Package install_test installs the chart with the real Helm, and runs the binaries as the chart says to.
package install_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	release = fixture.Release
	// home is the release's namespace.
	home       = fixture.ReleaseNamespace
	scheduler  = fixture.Scheduler
	controller = fixture.Controller
	// configAnnotation holds a pod's configuration file.
	configAnnotation = "lockstep-scheduler.io/config"
)

var chart = testcluster.Path("charts", "lockstep")

// env is a fixture on a control plane that fails its test if it denies the release any request.
type env struct {
	*testing.T
	*fixture.Fixture
}

func startCluster(t *testing.T, options testcluster.Options) *env {
	t.Helper()
	return newEnv(t, fixture.StartCluster(t, fixture.ForRelease(options)))
}

func newEnv(t *testing.T, cluster *testcluster.Cluster) *env {
	t.Helper()
	e := &env{T: t, Fixture: fixture.New(t, cluster)}
	e.Abort = cluster.Check
	// The dashboard asks for held memory, which has a series only if pods request some.
	e.BeforeAddPod = func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits[corev1.ResourceMemory] = resource.MustParse("1Gi")
	}
	return e
}

// subtest runs test in a namespace of its own, on the same cluster.
func (e *env) subtest(name string, test func(*env)) {
	e.Run(name, func(t *testing.T) { test(newEnv(t, e.Cluster)) })
}

// stopReplica ends a replica as a rollout does.
func (e *env) stopReplica(r *fixture.Replica) {
	e.Helper()
	if code := e.Terminate(r.Process); code != 0 {
		e.Errorf("%s answered SIGTERM with exit code %d", r, code)
	}
}

// configOf returns the configuration file that a pod of the release would read if it started now.
func (e *env) configOf(pod corev1.PodTemplateSpec) string {
	e.Helper()
	return e.ReadVolume(fixture.ReleasePod(pod), "config")["scheduler.yaml"]
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	fixture.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFile(t *testing.T, elements ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Clean(filepath.Join(elements...)))
	fixture.Must(t, err)
	return content
}

// run runs a program in a directory, or in the test's if that is empty, and returns its standard output.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...) //nolint:gosec // The tests choose the programs.
	var stderr bytes.Buffer
	cmd.Dir = dir
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}
