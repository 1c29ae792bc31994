// Command demo runs Lockstep on a local control plane with simulated GPU nodes, and plays the files in examples/ on it.
// It exits 0 only if each of them did what it says.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	racks        = 2
	nodesPerRack = 2
	gpusPerNode  = 8
	rackLabel    = "example.com/rack"
)

func main() {
	idle := flag.Bool("idle", false, "play nothing, and keep the cluster running until Ctrl-C")
	flag.Parse()
	if err := run(*idle); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(idle bool) error {
	// SIGPIPE is among them so that `make demo | head` cleans up too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	fmt.Println("Starting etcd, kube-apiserver and kube-controller-manager on loopback.")
	err := fixture.Run(ctx, testcluster.Options{ControllerManager: true, Kubelets: true}, func(f *fixture.Fixture) {
		populate(f)
		if idle {
			f.Must(keepRunning(ctx, f.Cluster))
		} else {
			play(demo{f})
		}
	})
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}

func populate(f *fixture.Fixture) {
	fmt.Printf("Starting Lockstep, with %d simulated nodes of %d GPUs in %d racks.\n", racks*nodesPerRack, gpusPerNode, racks)
	for i := range racks * nodesPerRack {
		f.Create(testcluster.Node(fmt.Sprintf("gpu-%d", i), gpusPerNode, map[string]string{
			corev1.LabelTopologyZone: "zone-a",
			rackLabel:                fmt.Sprintf("rack-%d", i/nodesPerRack),
		}))
	}
	f.StartLockstep(testcluster.SchedulerOptions{})
}

func keepRunning(ctx context.Context, cluster *testcluster.Cluster) error {
	fmt.Printf(`
The cluster is up. In another terminal, from the same directory:

  export KUBECONFIG=%s
  bin/kubectl apply -f examples/job.yaml -f examples/second-job.yaml
  bin/kubectl get podgroups -o wide --watch

No container really runs: a pod whose command is "sleep N" succeeds after N seconds.
The logs are in %s. Ctrl-C stops the cluster and removes them.
`, cluster.Kubeconfig, cluster.Dir)
	for testcluster.Sleep(ctx, 5*time.Second) {
		if cluster.Check() != nil {
			return errors.New("the cluster broke")
		}
	}
	return nil
}
