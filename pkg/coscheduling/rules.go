package coscheduling

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/podquota"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

// rules puts the loop and its queue behind a lock, and carries their effects out. It is the loop's driver. All profiles share it.
//
// mu is never held while kube-scheduler's queue is called, and nothing that is called under that queue's lock takes mu.
type rules struct {
	ctx       context.Context
	logger    klog.Logger
	scheduler *host.Scheduler
	planner   *placement.Planner
	writer    *apiwriter.Writer
	reports   *apiwriter.Reports
	evictor   *evictor
	metrics   *metrics

	mu      sync.Mutex
	loop    *loop.Loop
	catalog *source.Catalog
}

func newRules(ctx context.Context, logger klog.Logger, s *host.Scheduler) *rules {
	r := &rules{ctx: ctx, logger: logger, scheduler: s, planner: placement.New(s.Cluster), catalog: source.NewCatalog(s.Args)}
	if s.ToleratesDevices {
		r.catalog.TolerateDevices()
	}
	devices := s.Cluster.Devices
	config := queue.Config{
		Args:      s.Args,
		Profiles:  s.Profiles,
		Ranking:   order.ByTurn,
		StoredRun: r.catalog.StoredRun,
		DevicesOf: devices.Users.DevicesOf,
		QuotaUsage: func(resourceQuota *corev1.ResourceQuota, pod *corev1.Pod) corev1.ResourceList {
			return podquota.Usage(devices, resourceQuota, pod)
		},
		HasVolumeClaim:    s.Cluster.NewClaims.Exists,
		ResourceOfClass:   devices.Supply.ResourceOf,
		UncountedClaimsOf: devices.Users.UncountedClaimsOf,
		Seed:              uint64(time.Now().UnixNano()),
	}
	r.loop = loop.New(config, r.catalog.SchedulerStatus, r)
	return r
}

// read returns what get finds in the queue. get must cause no effects.
func read[T any](r *rules, get func(*queue.Queue) T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return get(r.loop.Queue)
}

// apply is [rules.Apply] for a change of the queue.
func (r *rules) apply(change func(q *queue.Queue, now time.Time)) {
	r.Apply(func(now time.Time) { change(r.loop.Queue, now) })
}

// Apply implements [loop.Driver].
func (r *rules) Apply(change func(now time.Time)) {
	r.mu.Lock()
	now := time.Now()
	change(now)
	effects := r.loop.TakeEffects(now)
	// Writes are queued under the lock, so that the latest about a pod or a gang is queued last.
	r.writer.Notify(effects.Notices)
	r.writer.Mark(effects.Marks)
	r.reports.Add(effects.Reports...)
	r.mu.Unlock()
	r.carryOut(&effects)
}

func (r *rules) carryOut(effects *loop.Effects) {
	r.scheduler.Queue.OfferTicket(r.head)
	if effects.Freed != nil {
		r.scheduler.Queue.Wake(hints.HoldEnded(effects.Freed))
	}
	for _, pod := range effects.Activate {
		r.scheduler.Queue.Activate(pod)
	}
	for _, eviction := range effects.Evictions {
		r.evictor.start(eviction)
	}
	for _, stale := range effects.StaleClaims {
		go r.release(stale)
	}
	r.metrics.count(effects)
	for _, event := range effects.Events {
		r.writer.Record(apiwriter.Event{
			Regarding: objectReference(event.Regarding), Profile: sets.List(r.scheduler.Profiles)[0],
			Type: event.Type, Reason: event.Reason, Action: "Scheduling", Note: event.Message,
		})
	}
	if logger := r.logger.V(2); logger.Enabled() {
		for _, transition := range effects.Transitions {
			logger.Info("Gang changes phase", "gang", transition.Gang, "from", transition.From, "to", transition.To)
		}
	}
}

func (r *rules) release(stale queue.StaleClaims) {
	r.scheduler.Claims.Release(r.ctx, stale.Claims, stale.Members)
	r.apply(func(q *queue.Queue, now time.Time) { q.Binds.ClaimsReleased(stale, now) })
}

func objectReference(r gang.ID) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: source.APIVersionOf(r.Kind), Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, UID: r.UID}
}

// ApplyOnSnapshot implements [loop.Driver].
func (r *rules) ApplyOnSnapshot(ctx context.Context, change func(now time.Time)) (err error) {
	r.scheduler.Pods.WhilePaused(func() {
		r.Apply(func(now time.Time) {
			err = r.scheduler.Cluster.Refresh(ctx)
			change(now)
		})
	})
	return err
}

// Decide implements [loop.Driver].
func (r *rules) Decide(ctx context.Context, request *plan.Request) (*plan.Decision, error) {
	defer prometheus.NewTimer(r.metrics.planning).ObserveDuration()
	request.Budget = newBudget()
	return r.planner.Decide(ctx, request)
}

// Store implements [loop.Driver].
func (r *rules) Store(ctx context.Context, status report.Report) error {
	r.reports.Add(status)
	return r.reports.Flush(ctx, status.Gang)
}

// ActivateAhead implements [loop.Driver].
func (r *rules) ActivateAhead(key order.Key) bool { return r.scheduler.Queue.ActivateAhead(key) }

func (r *rules) head() (order.Key, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.loop.Queue.Head()
}

// binding returns the number of members that have been given a node and are not yet seen bound.
func (r *rules) binding() int {
	return read(r, func(q *queue.Queue) int { return q.Binds.UnderWay() })
}

// backlog returns the number of writes that are still to be made.
func (r *rules) backlog() int { return r.writer.Backlog() + r.reports.Backlog() }
