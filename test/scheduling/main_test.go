// Package scheduling checks Lockstep's promises from outside: the real scheduler and controller
// run against a real API server, and the tests believe only what it shows.
package scheduling

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// The priority classes. A pod without one ranks below them all.
const (
	high       = "high"
	highPolite = "high-polite" // as high, but it never preempts
	top        = "top"
)

// sentinelNode has no GPU and belongs to no test.
const sentinelNode = "sentinel"

var patience = flag.Duration("patience", testcluster.Patience, "shorten the wait for each expectation")

// What the tests share. Both binaries reach the API server through a proxy.
var (
	cluster         *testcluster.Cluster
	sharedScheduler *testcluster.Component
	sharedProxy     *testcluster.Proxy
	controllerProxy *testcluster.Proxy
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run at once than there are cores. The command line overrides this.
	err := flag.Set("test.parallel", "6")
	if err == nil {
		err = run(context.Background(), m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	if cluster, err = testcluster.Start(ctx, testcluster.Options{ControllerManager: true, Kubelets: true}); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, cluster.Check()); err != nil {
			err = fmt.Errorf("%w\nthe logs are in %s", err, cluster.Dir)
		}
		cluster.Stop(err != nil)
	}()
	if err := createFixtures(ctx); err != nil {
		return err
	}
	if err := startLockstep(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	return nil
}

func createFixtures(ctx context.Context) error {
	node := testcluster.Node(sentinelNode, 0, nil)
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("1000")
	for _, object := range []client.Object{
		node,
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: high}, Value: 100},
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: highPolite}, Value: 100, PreemptionPolicy: new(corev1.PreemptNever)},
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: top}, Value: 1000},
	} {
		if err := cluster.Create(ctx, object); err != nil {
			return fmt.Errorf("create %s: %w", object.GetName(), err)
		}
	}
	return nil
}

func startLockstep(ctx context.Context) (err error) {
	if sharedProxy, err = cluster.StartProxy(); err != nil {
		return err
	}
	if controllerProxy, err = cluster.StartProxy(); err != nil {
		return err
	}
	sharedScheduler, err = cluster.StartScheduler(testcluster.SchedulerOptions{Kubeconfig: sharedProxy.Kubeconfig, Flags: []string{"-v=2"}})
	if err != nil {
		return err
	}
	controller, err := cluster.StartController("--kubeconfig=" + controllerProxy.Kubeconfig)
	if err != nil {
		return err
	}
	return errors.Join(sharedScheduler.Ready(ctx), controller.Ready(ctx))
}
