// Package api_test checks the CRDs and the controller against a real API server. No scheduler runs: the tests bind pods themselves.
// A controller serves every namespace, so tests take turns.
package api_test

import (
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// manualNode has no kubelet. A test takes each pod on it through the exact states that it wants, and a deleted one stays Terminating.
const manualNode = "node"

var cluster *testcluster.Cluster

func TestMain(m *testing.M) {
	fixture.Main(m, testcluster.Options{Kubelets: true}, func(f *fixture.Fixture) {
		cluster = f.Cluster
		cluster.Kubelets.Kill(manualNode)
	})
}

// startController returns a ready controller that runs until the test ends.
func startController(t *testing.T, c *testcluster.Cluster, flags ...string) *testcluster.Component {
	t.Helper()
	controller, err := c.StartController(flags...)
	fixture.Must(t, err)
	t.Cleanup(controller.Kill)
	fixture.Must(t, controller.Ready(t.Context()))
	return controller
}

func startProxiedController(t *testing.T, c *testcluster.Cluster, flags ...string) (*testcluster.Component, *testcluster.Proxy) {
	t.Helper()
	proxy := fixture.StartProxy(t, c)
	return startController(t, c, append(flags, "--kubeconfig="+proxy.Kubeconfig)...), proxy
}
