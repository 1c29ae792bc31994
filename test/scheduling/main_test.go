// Package scheduling checks Lockstep's promises from outside: the real scheduler and controller
// run against a real API server, and the tests believe only what it shows.
package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// The priority classes. A pod without one is below them all.
const (
	high       = "high"
	highPolite = "high-polite" // as high, but it never preempts
	top        = "top"
)

// sentinelNode has no GPU and belongs to no test.
const sentinelNode = "sentinel"

// What the tests share. Both binaries reach the API server through a proxy.
var (
	cluster         *testcluster.Cluster
	sharedScheduler *testcluster.Component
	sharedProxy     *testcluster.Proxy
	controllerProxy *testcluster.Proxy
)

func TestMain(m *testing.M) {
	fixture.Main(m, testcluster.Options{ControllerManager: true, Kubelets: true}, setUp)
}

// furnish creates what every test expects its cluster to have.
func furnish(f *fixture.Fixture) {
	node := testcluster.Node(sentinelNode, 0, nil)
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("1000")
	f.Create(
		node,
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: high}, Value: 100},
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: highPolite}, Value: 100, PreemptionPolicy: new(corev1.PreemptNever)},
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: top}, Value: 1000},
	)
}

func setUp(f *fixture.Fixture) {
	cluster = f.Cluster
	furnish(f)
	var err error
	sharedProxy, err = cluster.StartProxy()
	f.Must(err)
	controllerProxy, err = cluster.StartProxy()
	f.Must(err)
	options := testcluster.SchedulerOptions{Kubeconfig: sharedProxy.Kubeconfig, Flags: []string{"-v=2"}}
	sharedScheduler = f.StartLockstep(options, "--kubeconfig="+controllerProxy.Kubeconfig)
}
