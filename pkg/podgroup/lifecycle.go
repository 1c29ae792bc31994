package podgroup

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/process/crdcheck"
)

// flushTimeout is below the manager's and the kubelet's 30 s of grace.
const flushTimeout = 20 * time.Second

// run reconciles until ctx ends, and then writes what it had postponed.
func (r *reconciler) run(ctx context.Context, served crdcheck.Served) error {
	logger := klog.FromContext(ctx)
	loop, err := controller.NewTypedUnmanaged(controllerName, controller.TypedOptions[gang.Ref]{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		NewQueue: func(string, workqueue.TypedRateLimiter[gang.Ref]) workqueue.TypedRateLimitingInterface[gang.Ref] {
			return r.queue
		},
		LogConstructor: func(key *gang.Ref) logr.Logger {
			if key == nil {
				return logger
			}
			return logger.WithValues("gang", *key)
		},
	})
	if err != nil {
		return fmt.Errorf("create the controller: %w", err)
	}
	// The informers outlive ctx, so that the flush can get over a conflict.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	synced, err := r.watch(watching, served, ctx.Done())
	if !synced {
		return err
	}
	r.tracker.restoreFromStatus(time.Now())
	r.synced.Store(true)
	go r.followSchema(ctx)
	go r.arbiter.Run(ctx)
	if r.demand != nil {
		go r.keepDemand(ctx)
	}
	// Without Lockstep's own CRDs, the API server would drop most of what a workload's groups say.
	go crdcheck.RunOnceServed(ctx, r.config, crdcheck.GangTemplates, served.GangTemplates, r.grouper.Run)
	if err := loop.Start(ctx); err != nil {
		return fmt.Errorf("run the controller: %w", err)
	}
	flushing, cancel := context.WithTimeout(watching, flushTimeout)
	defer cancel()
	r.flush(flushing)
	return nil
}

// followSchema completes every status once an older PodGroup CRD has been replaced.
func (r *reconciler) followSchema(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.fieldsDropped:
		}
		if crdcheck.WaitForCurrentSchema(ctx, r.config) != nil {
			return
		}
		r.olderSchema.Store(false)
		r.markChanged(r.tracker.gangs()...)
	}
}

// flush writes the status of every gang that has changes. It deletes nothing: that can wait for the next leader.
func (r *reconciler) flush(ctx context.Context) {
	keys := r.pacer.takeAll()
	var written atomic.Int64
	workqueue.ParallelizeUntil(ctx, workers, len(keys), func(i int) {
		err := retry.OnError(retry.DefaultBackoff, func(error) bool { return ctx.Err() == nil }, func() error {
			if observed := r.tracker.observe(keys[i], time.Now()); observed != nil {
				return r.writeStatus(ctx, observed, time.Now())
			}
			return nil
		})
		if err != nil {
			klog.FromContext(ctx).Error(err, "Could not write a status before shutting down", "gang", keys[i])
			return
		}
		written.Add(1)
	})
	if left := len(keys) - int(written.Load()); left > 0 {
		klog.FromContext(ctx).Error(ctx.Err(), "Stopping before every status is written", "gangs", left)
	}
}
