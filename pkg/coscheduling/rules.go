package coscheduling

import (
	"context"
	"sync"
	"time"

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
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// rules puts the queue behind a lock, and carries its effects out. All profiles share it.
//
// mu is never held while kube-scheduler's queue is called, and nothing that is called under that queue's lock takes mu.
type rules struct {
	logger    klog.Logger
	scheduler *host.Scheduler
	writer    *apiwriter.Writer
	reports   *apiwriter.Reports
	evictor   *evictor
	metrics   *metrics

	mu      sync.Mutex
	queue   *queue.Queue
	catalog *source.Catalog
	// planning is set while a plan is made. The events that its snapshot lacks collect in eventsDuringPlan.
	planning         bool
	eventsDuringPlan []hints.ClusterEvent
}

func newRules(logger klog.Logger, s *host.Scheduler) *rules {
	catalog := source.NewCatalog(s.Args)
	return &rules{logger: logger, scheduler: s, catalog: catalog, queue: queue.New(queue.Config{
		Args: s.Args, Profiles: s.Profiles, Stored: catalog, DevicesOf: s.Cluster.Devices.Users.DevicesOf, QuotaUsage: func(resourceQuota *corev1.ResourceQuota, pod *corev1.Pod) corev1.ResourceList {
			return podquota.Usage(s.Cluster.Devices, resourceQuota, pod)
		},
		Seed: uint64(time.Now().UnixNano()),
	})}
}

// read returns what get finds in the queue. get must not change it.
func read[T any](r *rules, get func(*queue.Queue) T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return get(r.queue)
}

// apply changes the queue under the lock, and then carries out the effects of that change.
func (r *rules) apply(change func(q *queue.Queue, now time.Time)) {
	r.mu.Lock()
	change(r.queue, time.Now())
	effects := r.queue.TakeEffects()
	// Writes are queued under the lock, so that the latest about a pod or a gang is queued last.
	r.writer.Notify(effects.Notices)
	r.reports.Add(effects.Reports...)
	if effects.Freed != nil && r.planning {
		r.eventsDuringPlan = append(r.eventsDuringPlan, hints.HoldEnded(effects.Freed))
	}
	r.mu.Unlock()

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
	r.metrics.count(&effects)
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

func objectReference(r gang.ID) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: source.APIVersionOf(r.Kind), Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, UID: r.UID}
}

// Occupants implements [plan.Residents].
func (r *rules) Occupants() plan.Occupants { return read(r, (*queue.Queue).Occupants) }

// EndOf implements [plan.Residents].
func (r *rules) EndOf(pod *corev1.Pod, now time.Time) time.Time {
	if !source.IsMember(pod) {
		return gang.EndOf(pod, time.Time{}, now)
	}
	return read(r, func(q *queue.Queue) time.Time { return q.EndOf(pod, now) })
}

func (r *rules) head() (gang.Precedence, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queue.Head()
}

// backlog returns the number of writes that are still to be made.
func (r *rules) backlog() int { return r.writer.Backlog() + r.reports.Backlog() }

// beginPlan brings the snapshot up to date, and starts the attempt of the first gang if one is due. Both happen under
// the lock, so that the snapshot has every event that the queue has seen. An error is that attempt's.
func (r *rules) beginPlan(ctx context.Context) (attempt *queue.Attempt, err error) {
	r.apply(func(q *queue.Queue, now time.Time) {
		err = r.scheduler.Cluster.Refresh(ctx)
		attempt = q.Begin(now)
		r.planning = attempt != nil
	})
	return attempt, err
}

// endPlan tells the queue the outcome of a plan. If outcome reports that the gang did not fit, the gang is shown
// the events that the plan has not seen.
func (r *rules) endPlan(outcome func(now time.Time) (failed bool)) {
	r.apply(func(_ *queue.Queue, now time.Time) {
		failed := outcome(now)
		if failed {
			for _, event := range r.eventsDuringPlan {
				r.wake(event, now)
			}
		}
		r.planning = false
		r.eventsDuringPlan = nil
	})
}

// observe wakes the gangs that event could help.
func (r *rules) observe(event hints.ClusterEvent) {
	r.apply(func(_ *queue.Queue, now time.Time) {
		if r.planning {
			r.eventsDuringPlan = append(r.eventsDuringPlan, event)
		}
		r.wake(event, now)
	})
}

func (r *rules) wake(event hints.ClusterEvent, now time.Time) {
	loop.Wake(r.logger, r.scheduler.Hints, r.queue, event, now)
}
