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
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	gpusPerNode = 8
	rackLabel   = "example.com/rack"
)

// layout is how many nodes a cluster has.
type layout struct{ racks, nodesPerRack int }

// smallCluster is the one that the examples are written for.
var smallCluster = layout{racks: 2, nodesPerRack: 2}

func main() {
	idle := flag.Bool("idle", false, "play nothing, and keep the cluster running until Ctrl-C")
	fill := flag.Bool("fill", false, "as -idle, on a larger cluster in which a few teams' jobs run and wait")
	flag.Parse()
	if err := run(*idle, *fill); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(idle, fill bool) error {
	// SIGPIPE is among them so that `make demo | head` cleans up too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	fmt.Println("Starting etcd, kube-apiserver and kube-controller-manager on loopback.")
	err := fixture.Run(ctx, testcluster.Options{ControllerManager: true, Kubelets: true}, func(f *fixture.Fixture) {
		switch {
		case fill:
			populate(f, busyCluster)
			demo{f}.fill()
			f.Must(keepRunning(ctx, f.Cluster, "kubectl lockstep status", "kubectl lockstep queue -A", "kubectl lockstep why job/long-context -n language"))
		case idle:
			populate(f, smallCluster)
			f.Must(keepRunning(ctx, f.Cluster, "kubectl apply -f examples/job.yaml -f examples/second-job.yaml", "kubectl lockstep queue --watch"))
		default:
			populate(f, smallCluster)
			play(demo{f})
		}
	})
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}

func populate(f *fixture.Fixture, l layout) {
	fmt.Printf("Starting Lockstep, with %d simulated nodes of %d GPUs in %d racks.\n", l.racks*l.nodesPerRack, gpusPerNode, l.racks)
	for i := range l.racks * l.nodesPerRack {
		f.Create(testcluster.Node(fmt.Sprintf("gpu-%d", i), gpusPerNode, map[string]string{
			corev1.LabelTopologyZone: "zone-a",
			rackLabel:                fmt.Sprintf("rack-%d", i/l.nodesPerRack),
		}))
	}
	f.StartLockstep(testcluster.SchedulerOptions{})
}

func keepRunning(ctx context.Context, cluster *testcluster.Cluster, commands ...string) error {
	fmt.Printf(`
The cluster is up. In another terminal, from the same directory:

  export KUBECONFIG=%s
  export PATH="$PWD/bin:$PATH"
  %s

To see the page, run this there too, and open the address that it prints:

  kubectl lockstep ui

No container really runs: a pod whose command is "sleep N" succeeds after N seconds.
The logs are in %s. Ctrl-C stops the cluster and removes them.
`, cluster.Kubeconfig, strings.Join(commands, "\n  "), cluster.Dir)
	for testcluster.Sleep(ctx, 5*time.Second) {
		if cluster.Check() != nil {
			return errors.New("the cluster broke")
		}
	}
	return nil
}
