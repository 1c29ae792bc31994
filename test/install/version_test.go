package install_test

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// expectKubernetesVersion requires that a scheduler's log and metrics give the version of Kubernetes that go.mod names.
func (e *env) expectKubernetesVersion(r *fixture.Replica) {
	e.Helper()
	want := strings.TrimSpace(run(e.T, testcluster.Path(), "go", "list", "-m", "-f={{.Version}}", "k8s.io/kubernetes"))

	log, err := r.Log()
	e.Must(err)
	if line := regexp.MustCompile(`Starting Kubernetes Scheduler.*`).FindString(log); !strings.Contains(line, `"`+want+`"`) {
		e.Errorf("the log says %q, want the version %s", line, want)
	}

	e.Kubectl("create", "clusterrolebinding", e.Namespace, "--clusterrole=system:monitoring", "--serviceaccount="+e.Namespace+":default")
	token := e.Token(e.Namespace, "default")
	var metrics []byte
	e.Eventually(func() error {
		metrics, err = r.Fetch(e.T, "https", "metrics", "/metrics", token)
		return err
	})
	series := regexp.MustCompile(`(?m)^kubernetes_build_info.*`).FindString(string(metrics))
	if !strings.Contains(series, fmt.Sprintf("git_version=%q", want)) || strings.Contains(series, "$Format") {
		e.Errorf("the metrics say %q, want the version %s", series, want)
	}
}
