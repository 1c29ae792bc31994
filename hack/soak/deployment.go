package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	// maxHold is the plugin's maxHoldSeconds. It outlasts the wait for a stuck victim.
	maxHold = stuckAfter + 20*time.Second
	// reserveAfter is the plugin's reserveAfterSeconds, after which plain pods age.
	reserveAfter = 10 * time.Second
)

// deployment is two schedulers and two controllers, with leader election.
type deployment struct {
	network                 *network
	schedulers, controllers []*replica
	// listedPods is called whenever a scheduler has listed all pods.
	listedPods func()

	cancel      context.CancelFunc
	supervisors sync.WaitGroup
}

// start is followed by stop, also when it fails.
func (d *deployment) start(ctx context.Context, cluster *testcluster.Cluster) error {
	ctx, d.cancel = context.WithCancel(ctx)
	scheduler := func(kubeconfig string) (*testcluster.Component, error) {
		return cluster.StartScheduler(testcluster.SchedulerOptions{
			LeaderElect: true, Kubeconfig: kubeconfig, Configure: shortenTimes, Flags: []string{"-v=2", testcluster.ProfilingFlag},
		})
	}
	controller := func(kubeconfig string) (*testcluster.Component, error) {
		return cluster.StartController("--kubeconfig="+kubeconfig, "--leader-elect=true", "-v=2")
	}
	for i := range 2 {
		d.schedulers = append(d.schedulers, &replica{name: fmt.Sprintf("scheduler %d", i+1), launch: scheduler})
		d.controllers = append(d.controllers, &replica{name: fmt.Sprintf("controller %d", i+1), launch: controller})
	}
	for _, r := range d.replicas() {
		if err := d.connect(cluster, r); err != nil {
			return err
		}
		if err := r.start(); err != nil {
			return err
		}
		d.supervisors.Go(func() { r.supervise(ctx) })
	}
	return d.ready(ctx)
}

// shortenTimes leaves time for more changes of leader, and lets the rules act that take minutes or hours by default.
func shortenTimes(config *schedulerv1.KubeSchedulerConfiguration) {
	// maxAgeingSeconds is as shipped. If it were left out, it would follow maxHoldSeconds.
	const arguments = `{"maxHoldSeconds": %.0f, "reserveAfterSeconds": %.0f, "maxAgeingSeconds": 604800}`
	config.Profiles[0].PluginConfig[0].Args.Raw = fmt.Appendf(nil, arguments, maxHold.Seconds(), reserveAfter.Seconds())
	election := &config.LeaderElection
	election.LeaseDuration = metav1.Duration{Duration: 10 * time.Second}
	election.RenewDeadline = metav1.Duration{Duration: 8 * time.Second}
	election.RetryPeriod = metav1.Duration{Duration: time.Second}
}

func (d *deployment) connect(cluster *testcluster.Cluster, r *replica) (err error) {
	r.report = d.network.report
	if r.proxy, err = cluster.StartProxy(); err != nil {
		return err
	}
	listedPods := func() {}
	if slices.Contains(d.schedulers, r) {
		listedPods = d.listedPods
	}
	r.proxy.WrapTransport(func(next http.RoundTripper) http.RoundTripper {
		return link{d.network, next, listedPods, func() {
			if process := r.current.Load(); process != nil {
				process.renewed.Store(new(time.Now()))
			}
		}}
	})
	return nil
}

func (d *deployment) stop() {
	d.cancel()
	d.supervisors.Wait()
	for _, r := range d.replicas() {
		if r.proxy != nil {
			r.proxy.Close()
		}
	}
}

func (d *deployment) replicas() []*replica { return slices.Concat(d.schedulers, d.controllers) }

// ready waits until every replica runs and is ready.
func (d *deployment) ready(ctx context.Context) error {
	for _, r := range d.replicas() {
		if err := testcluster.Eventually(ctx, func() error { return r.current.Load().Ready(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// leaderOf waits until one of the replicas holds the Lease.
func leaderOf(ctx context.Context, replicas []*replica) (leader *replica, err error) {
	err = testcluster.Eventually(ctx, func() error {
		i := slices.IndexFunc(replicas, func(r *replica) bool { return r.current.Load().leads() })
		if i < 0 {
			return errors.New("no replica holds the Lease")
		}
		leader = replicas[i]
		return nil
	})
	return leader, err
}

func (d *deployment) footprints(ctx context.Context, cluster *testcluster.Cluster) (map[string]footprint, error) {
	if err := d.ready(ctx); err != nil {
		return nil, err
	}
	for _, r := range d.schedulers {
		if err := r.current.Load().saveHeap(ctx, cluster); err != nil {
			return nil, err
		}
	}
	var mu sync.Mutex
	var samplers errgroup.Group
	footprints := map[string]footprint{}
	for _, r := range d.replicas() {
		samplers.Go(func() error {
			f, err := r.current.Load().footprint(ctx)
			mu.Lock()
			defer mu.Unlock()
			footprints[r.name] = f
			return err
		})
	}
	return footprints, samplers.Wait()
}
