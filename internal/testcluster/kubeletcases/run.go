// Package kubeletcases is one table of what a kubelet does. It runs against the stand-in of package kubelet and against
// real kubelets, so that the two cannot drift apart. A case belongs here only if it is true of both, and takes seconds.
package kubeletcases

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// Behaviour is what a pod's one container does. Unless it crashes, it runs until SIGTERM.
type Behaviour struct {
	// ExitCode is the code with which it exits, StopSeconds after SIGTERM.
	ExitCode    int32
	StopSeconds int
	// Crashes makes it exit with ExitCode as soon as it has started, each time.
	Crashes bool
	// ImageAbsent gives it an image that the node lacks, and tries in vain to pull.
	ImageAbsent bool
}

// Kubelet is the kubelet under test. Its methods fail the test through the fixture.
type Kubelet interface {
	// Node names its node, which is ready, has two or more healthy GPUs, and runs no pod that the cases could harm.
	Node() string
	// Program edits a pod that is yet to be created so that it behaves as given. The pod must not be ready before it handles SIGTERM.
	Program(pod *corev1.Pod, behaviour Behaviour)
	// SetHealthyDevices returns once the kubelet knows that only n GPUs work.
	SetHealthyDevices(f *fixture.Fixture, n int64)
	// Kill ends the kubelet, but not its containers. Start starts it again.
	Kill(f *fixture.Fixture)
	Start(f *fixture.Fixture)
	// ReadFile returns a file of a volume as the running pod sees it now.
	ReadFile(f *fixture.Fixture, pod *corev1.Pod, volume, name string) string
}

// Run runs every case. The cluster needs Options.NodeLifecycle and a second ready node, without which the node-lifecycle
// controller evicts nothing. It needs no scheduler.
func Run(t *testing.T, cluster *testcluster.Cluster, kubelet Kubelet) {
	t.Run("pods", func(t *testing.T) {
		for _, c := range podCases {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				c.run(newEnv(t, cluster, kubelet))
			})
		}
	})
	for _, c := range nodeCases {
		t.Run(c.name, func(t *testing.T) { c.run(newEnv(t, cluster, kubelet)) })
	}
}
