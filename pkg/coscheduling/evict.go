package coscheduling

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/kubesched"
	"github.com/lockstep-scheduler/lockstep/internal/queue"
)

const parallelEvictions = 16

// evictionBackoff retries a failed deletion for about five minutes. Then the eviction of that pod is cancelled,
// and its preemptor plans again.
var evictionBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 1.3, Jitter: 0.1, Steps: 24}

// evictor deletes victims, off the scheduling goroutine.
type evictor struct {
	ctx       context.Context
	scheduler *kubesched.Scheduler
	rules     *rules
	pods      corelisters.PodLister
	deletions prometheus.Counter

	slots chan struct{}
	// evicting holds the UIDs of the victims that have a goroutine, and active counts them.
	evicting sync.Map
	active   atomic.Int64
}

func newEvictor(ctx context.Context, s *kubesched.Scheduler, r *rules, deletions prometheus.Counter) *evictor {
	return &evictor{
		ctx: ctx, scheduler: s, rules: r, pods: s.Informers.Core().V1().Pods().Lister(), deletions: deletions,
		slots: make(chan struct{}, parallelEvictions),
	}
}

func (v *evictor) busy() bool { return v.active.Load() > 0 }

// start deletes the victims of eviction in the background.
func (v *evictor) start(eviction queue.Eviction) {
	for _, victim := range eviction.Victims {
		_, already := v.evicting.LoadOrStore(victim.UID, true)
		if already {
			continue
		}
		v.active.Add(1)
		go func() {
			defer v.active.Add(-1)
			gone := v.evict(victim, &eviction)
			v.evicting.Delete(victim.UID)
			if !gone {
				v.rules.apply(func(q *queue.Queue, now time.Time) { q.CancelEviction(victim.UID, now) })
			}
		}()
	}
}

// evict reports whether victim, which is one of eviction's, is gone or going.
func (v *evictor) evict(victim *corev1.Pod, eviction *queue.Eviction) (gone bool) {
	// An Event may not refer to an object of another namespace.
	var by *corev1.ObjectReference
	if eviction.Preemptor.Namespace == victim.Namespace {
		by = objectReference(eviction.Preemptor)
	}
	err := wait.ExponentialBackoffWithContext(v.ctx, evictionBackoff, func(ctx context.Context) (done bool, _ error) {
		v.slots <- struct{}{}
		defer func() { <-v.slots }()
		// The deletion is by name, and the name may have passed to another pod.
		pod, _ := v.pods.Pods(victim.Namespace).Get(victim.Name)
		if pod == nil || pod.UID != victim.UID || pod.DeletionTimestamp != nil || gang.Ended(pod) {
			gone = true
			return true, nil
		}
		err := v.rules.reports.Flush(ctx, eviction.Recorded[victim.UID])
		if err == nil {
			gone, err = v.scheduler.Evict(ctx, pod, victim.Spec.NodeName, eviction.Explain(victim), by)
		}
		if err != nil {
			klog.FromContext(ctx).V(2).Info("Retrying an eviction", "pod", klog.KObj(victim), "err", err)
			return false, nil
		}
		v.deletions.Inc()
		return true, nil
	})
	if err != nil {
		klog.FromContext(v.ctx).Error(err, "Giving up on an eviction", "pod", klog.KObj(victim))
	}
	return gone
}
