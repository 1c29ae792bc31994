// Package operators_test replays what each operator does to its PodGroup and pods, against the real binaries.
// The operators themselves do not run here; Kubernetes' Job controller and garbage collector do.
package operators_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// raySchedulerName is a constant in KubeRay.
const raySchedulerName = "scheduler-plugins-scheduler"

var (
	cluster *testcluster.Cluster
	// operator knows PodGroups only by the community's Go type, as the operators do.
	operator client.Client
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	if cluster, err = testcluster.Start(ctx, testcluster.Options{ControllerManager: true, Kubelets: true}); err != nil {
		return err
	}
	defer func() { cluster.Stop(err != nil) }()
	scheme := runtime.NewScheme()
	if err := community.AddToScheme(scheme); err != nil {
		return err
	}
	if operator, err = client.New(cluster.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if err := startLockstep(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		return fmt.Errorf("logs are in %s", cluster.Dir)
	}
	return cluster.Check()
}

func startLockstep(ctx context.Context) error {
	options := testcluster.SchedulerOptions{Configure: func(config *schedulerv1.KubeSchedulerConfiguration) {
		ray := config.Profiles[0]
		ray.SchedulerName = new(raySchedulerName)
		config.Profiles = append(config.Profiles, ray)
	}}
	config, err := cluster.WriteSchedulerConfig(options)
	if err != nil {
		return err
	}
	scheduler, err := cluster.StartScheduler(options)
	if err != nil {
		return err
	}
	controller, err := cluster.StartController("--scheduler-config=" + config)
	if err != nil {
		return err
	}
	if err := scheduler.Ready(ctx); err != nil {
		return err
	}
	return controller.Ready(ctx)
}
