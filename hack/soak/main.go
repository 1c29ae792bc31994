// Command soak plays random histories against Lockstep and Kubernetes' controllers, and counts broken promises.
// docs/soak.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/hack/soak/history"
	"github.com/lockstep-scheduler/lockstep/hack/soak/observer"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

var (
	seed      = flag.Uint64("seed", uint64(rand.Uint32()), "Seed of the histories and the faults.") //nolint:gosec // Not a secret.
	rounds    = flag.Int("rounds", 4, "How many rounds to play. Each takes about three minutes.")
	histories = flag.Int("histories", 20, "How many histories a round plays side by side.")
	only      = flag.String("history", "", "Play only the history of this name, such as r2h07, with the faults of its round.")
	harm      = flag.Bool("faults", true, "Harm Lockstep's processes and requests in every second round.")
)

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	// Informers complain whenever the API server restarts.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if *only != "" {
		_, err := fmt.Sscanf(*only, "r%dh%d", rounds, histories)
		if err != nil || *rounds < 1 || *histories < 0 || *only != history.Name(*rounds, *histories) {
			return fmt.Errorf("%q is not the name of a history, such as r2h07", *only)
		}
		*histories++
	}
	if *rounds < 1 || *histories < 1 {
		return errors.New("-rounds and -histories must be at least 1")
	}
	cluster, err := testcluster.Start(ctx, testcluster.Options{Kubelets: true, ControllerManager: true})
	if err != nil {
		return err
	}
	defer func() { cluster.Stop(err != nil) }()
	log.Printf("Seed %d. The logs are in %s, and stay there after a failure", *seed, cluster.Dir)

	s := &soak{cluster: cluster, report: newReport()}
	start := time.Now()
	err = s.run(ctx)
	if err == nil && *only == "" {
		err = s.exercised(start)
	}
	if err := cluster.Kubelets.Check(); err != nil {
		s.report.fail(observer.Overcommitted, "%v", err)
	}
	fmt.Printf("\nSeed %d\n\n%s", *seed, s.report)
	if err != nil {
		return fmt.Errorf("the soak is incomplete: %w", err)
	}
	if len(s.report.failures) > 0 {
		return errors.New("promises were broken")
	}
	return nil
}
