package coscheduling

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/evict"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// evictor carries out the queue's evictions, off the scheduling goroutine, and tells the victims and their workloads.
type evictor struct {
	ctx       context.Context
	scheduler *host.Scheduler
	rules     *rules
	pods      *evict.Evictor
	profile   string
	deletions prometheus.Counter

	// evicting holds the UIDs of the victims that are being dealt with, and active counts the evictions under way.
	evicting sync.Map
	active   atomic.Int64
}

func newEvictor(ctx context.Context, s *host.Scheduler, r *rules, deletions prometheus.Counter) *evictor {
	profile := sets.List(s.Profiles)[0]
	return &evictor{
		ctx: ctx, scheduler: s, rules: r, profile: profile, deletions: deletions,
		pods: evict.New(s.Client, s.Informers.Core().V1().Pods().Lister(), profile, evict.DefaultBackoff),
	}
}

func (v *evictor) busy() bool { return v.active.Load() > 0 }

// finishLastLeadersWork deletes the pods that an earlier scheduler has marked, since their workloads no longer count them.
func (v *evictor) finishLastLeadersWork() { v.launch(v.pods.Unfinished(), &queue.Eviction{}) }

// start deletes the victims of eviction in the background.
func (v *evictor) start(eviction queue.Eviction) {
	victims := make([]evict.Victim, len(eviction.Victims))
	for i, pod := range eviction.Victims {
		victims[i] = evict.Victim{Pod: pod, Why: eviction.Explain(pod), MaxGrace: eviction.MaxGraceOf(pod)}
	}
	v.launch(victims, &eviction)
}

// launch leaves out the victims that another eviction is dealing with.
func (v *evictor) launch(all []evict.Victim, eviction *queue.Eviction) {
	var victims []evict.Victim
	for _, victim := range all {
		if _, already := v.evicting.LoadOrStore(victim.Pod.UID, true); !already {
			victims = append(victims, victim)
		}
	}
	v.active.Add(1)
	go func() {
		defer v.active.Add(-1)
		v.evict(victims, eviction)
	}()
}

func (v *evictor) evict(victims []evict.Victim, eviction *queue.Eviction) {
	recorded := v.awaitRecords(eviction)
	var bound []evict.Victim
	for _, victim := range victims {
		switch {
		case !recorded:
			v.cancel(victim.Pod)
		case v.scheduler.TurnBack(victim.Pod.UID):
			v.count(victim)
			v.tellPod(victim, eviction.Preemptor)
			v.cancel(victim.Pod)
		default:
			bound = append(bound, victim)
		}
	}

	var mu sync.Mutex
	hits := map[workloadHit]int{}
	v.pods.Evict(v.ctx, bound, func(result evict.Result) {
		if result.Outcome == evict.Spared {
			v.cancel(result.Pod)
			return
		}
		v.evicting.Delete(result.Pod.UID)
		if result.Outcome == evict.Deleted {
			v.count(result.Victim)
			v.tellPod(result.Victim, eviction.Preemptor)
			mu.Lock()
			defer mu.Unlock()
			for _, owner := range result.Owners {
				workload := corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: result.Pod.Namespace, Name: owner.Name, UID: owner.UID}
				hits[workloadHit{workload, result.Why}]++
			}
		}
	})
	for hit, pods := range hits {
		v.tellWorkload(hit, pods)
	}
}

func (v *evictor) count(victim evict.Victim) {
	v.deletions.Inc()
	if victim.Why.Reason == string(rights.Reclaimed) {
		namespace := victim.Pod.Namespace
		v.rules.metrics.usage.CountReclaimed(read(v.rules, func(q *queue.Queue) string { return q.Teams.Of(namespace) }), namespace)
	}
}

// awaitRecords reports whether the status of each gang that goes whole shows the eviction, so that the next leader could finish it.
func (v *evictor) awaitRecords(eviction *queue.Eviction) bool {
	gangs := sets.New[gang.Ref]()
	for _, ref := range eviction.Recorded {
		gangs.Insert(ref)
	}
	err := wait.ExponentialBackoffWithContext(v.ctx, evict.DefaultBackoff, func(ctx context.Context) (bool, error) {
		for ref := range gangs {
			if err := v.rules.reports.Flush(ctx, ref); err != nil {
				klog.FromContext(ctx).V(2).Info("Retrying the record of an eviction", "gang", ref, "err", err)
				continue
			}
			gangs.Delete(ref)
		}
		return len(gangs) == 0, nil
	})
	if err != nil {
		klog.FromContext(v.ctx).Error(err, "Giving up on an eviction that cannot be recorded", "gangs", gangs.UnsortedList())
	}
	return err == nil
}

// cancel is for a victim that is not deleted. Its preemptor plans again.
func (v *evictor) cancel(victim *corev1.Pod) {
	v.evicting.Delete(victim.UID)
	v.rules.apply(func(q *queue.Queue, now time.Time) { q.Evictions.Cancel(victim.UID, now) })
}

// tellPod records the Event that kube-scheduler's preemption gives.
func (v *evictor) tellPod(victim evict.Victim, preemptor gang.ID) {
	event := apiwriter.Event{
		Regarding: apiwriter.PodReference(victim.Pod), Profile: v.profile, Type: corev1.EventTypeNormal, Reason: victim.Why.Reason, Action: "Preempting",
		Note: fmt.Sprintf("%s; it was on node %s", victim.Why.Message, victim.Pod.Spec.NodeName),
	}
	// An Event may not refer to an object of another namespace.
	if preemptor.Namespace == victim.Pod.Namespace {
		event.Related = objectReference(preemptor)
	}
	v.rules.writer.Record(event)
}

// workloadHit is a workload that has lost pods for one cause.
type workloadHit struct {
	workload corev1.ObjectReference
	why      gang.Diagnosis
}

func (v *evictor) tellWorkload(hit workloadHit, pods int) {
	subject := fmt.Sprintf("%d pods are", pods)
	if pods == 1 {
		subject = "1 pod is"
	}
	v.rules.writer.Record(apiwriter.Event{
		Regarding: &hit.workload, Profile: v.profile, Type: corev1.EventTypeWarning, Reason: hit.why.Reason, Action: "Preempting",
		Note: subject + " " + hit.why.Message,
	})
}
