package plugin

import (
	"path/filepath"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestEachCauseOfFailureIsOneLine(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartCluster(t, testcluster.Options{SkipCRDs: true})
	s := &site{Fixture: fixture.New(t, cluster)}
	admin := s.admin(t)
	stranger := s.newUser(t, "stranger", s.Namespace)
	everyCommand := func(u user, pattern string) {
		t.Helper()
		for _, command := range []string{"status", "queue -w", "why job/train", "nodes", "teams", "history -o csv", "promote job/train", "ui"} {
			u.isRefused(command, pattern)
		}
	}

	everyCommand(s.userOf(t, filepath.Join(t.TempDir(), "none")), "no cluster is configured")
	garbled, err := cluster.WriteFile("garbled-*", []byte("clusters: {\n\t["))
	s.Must(err)
	everyCommand(s.userOf(t, garbled), "read the kubeconfig")
	proxy := fixture.StartProxy(t, cluster)
	proxy.Close()
	everyCommand(s.userOf(t, proxy.Kubeconfig), "cannot reach the cluster at .*connection refused")
	expired, err := cluster.WriteKubeconfig(cluster.Config.Host, "expired")
	s.Must(err)
	everyCommand(s.userOf(t, expired), "does not accept your credentials")

	everyCommand(admin, "has no Lockstep")
	everyCommand(stranger, "has no Lockstep")

	s.Must(cluster.InstallCRDs(testcluster.Path("hack", "compat", "released", "crd")))
	everyCommand(admin, "is older than this program")
	everyCommand(stranger, "is older than this program")

	s.Must(cluster.InstallCRDs(testcluster.Path("config", "crd")))
	everyCommand(admin, "scheduler is not running")
	everyCommand(stranger, "you may not read Lockstep's Overview")
}
