package coscheduling

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// attempts is the part of the engine that plans, on the scheduling goroutine.
type attempts struct {
	ctx       context.Context
	logger    klog.Logger
	scheduler *host.Scheduler
	rules     *rules
	planner   *placement.Planner
	nodes     corelisters.NodeLister
	metrics   *metrics

	// gaveWay is the gang that has let plain pods go first, and is next.
	gaveWay gang.Ref
	// firstFailure is why kube-scheduler first gave back a member of the current commit. rules.mu guards it.
	firstFailure string
}

// AttemptGang is one attempt, from its start to the commit. The commit ends in [attempts.finishCommit].
func (a *attempts) AttemptGang() *host.Commit {
	// 1. Take the first gang, and a snapshot that matches what the queue knows.
	attempt, err := a.begin()
	if attempt == nil {
		return nil
	}

	// 2. Plan. Nothing is reserved afterwards, so a gang that does not fit wakes nobody.
	var slots []plan.Slot
	var failure *plan.Failure
	if err == nil {
		start := time.Now()
		slots, failure, err = a.planner.Decide(a.ctx, &attempt.Request)
		a.metrics.planning.Observe(time.Since(start).Seconds())
	}

	// 3. If the controller was told that the gang is beyond repair, take that back before acting.
	if err == nil && attempt.Retraction != nil && (failure == nil || len(failure.Slots) > 0) {
		err = a.retract(attempt)
	}
	if err != nil {
		a.logger.Error(err, "Planning failed", "gang", attempt.Gang)
		a.metrics.attempts.WithLabelValues(resultError).Inc()
		a.rules.endPlan(func(now time.Time) bool {
			attempt.Abort("planning failed: "+err.Error(), now)
			return false
		})
		return nil
	}

	// 4. A gang that does not fit holds and evicts as the plan says, and sleeps.
	if failure != nil {
		// Its next attempt follows another event, which plain pods may again be ahead for.
		a.gaveWay = gang.Ref{}
		a.logger.V(2).Info("Gang does not fit", "gang", attempt.Gang, "why", failure.Message, "heldForOthers", len(attempt.Others), "victims", len(failure.Victims))
		a.metrics.attempts.WithLabelValues(resultUnschedulable).Inc()
		a.rules.endPlan(func(now time.Time) bool { return attempt.Fail(failure, now) })
		return nil
	}

	// 5. A gang that fits is committed, unless others go first or a member has changed since the start. A plain pod has cycles of its own.
	if attempt.ForPlainPod() {
		a.rules.endPlan(func(now time.Time) bool {
			attempt.HandOver(slots, now)
			return false
		})
		return nil
	}
	gaveWay := a.giveWay(attempt)
	committed := false
	a.rules.endPlan(func(now time.Time) bool {
		postponed := attempt.Postpone(slots, now)
		a.firstFailure = ""
		committed = !gaveWay && !postponed && attempt.Commit(slots)
		if !committed {
			attempt.Requeue(now)
		}
		return false
	})
	if !committed {
		return nil
	}

	// 6. The scheduler runs each member's real cycle, up to Permit.
	return a.newCommit(attempt)
}

func (a *attempts) begin() (attempt *queue.Attempt, err error) {
	a.scheduler.Pods.WhilePaused(func() { attempt, err = a.rules.beginPlan(a.ctx) })
	return attempt, err
}

// retract waits for one write. It is rare: the gang has lost a member, and its replacement has had no room until now.
func (a *attempts) retract(attempt *queue.Attempt) error {
	a.rules.reports.Add(*attempt.Retraction)
	if err := a.rules.reports.Flush(a.ctx, attempt.Gang); err != nil {
		return err
	}
	a.rules.apply(func(_ *queue.Queue, now time.Time) { attempt.Retracted(now) })
	return nil
}

// giveWay lets plain pods that come before a gang try first. One that the same event woke may still
// be in backoff, which gangs do not pay. A gang gives way once, so failing pods cannot hold it up.
func (a *attempts) giveWay(attempt *queue.Attempt) bool {
	if a.gaveWay == attempt.Gang {
		a.gaveWay = gang.Ref{}
		return false
	}
	activated := a.scheduler.Queue.ActivateAhead(attempt.Precedence)
	if activated {
		a.gaveWay = attempt.Gang
	}
	return activated
}

// Preempt evicts for a plain pod, as for a gang of one.
func (a *attempts) Preempt(ctx context.Context, pod *corev1.Pod, claimant hold.Claimant) (string, error) {
	if !read(a.rules, func(q *queue.Queue) bool { return a.choosesVictims(q, pod) }) {
		return "", nil
	}
	others, _ := read(a.rules, (*queue.Queue).Holds).Against(claimant)
	answer, err := a.planner.Preempt(ctx, &plan.Request{
		Claimant: claimant, Root: &plan.Part{Members: []plan.Candidate{{Pod: pod, Shape: gang.ShapeOf(pod)}}},
		Others: others, MayPreempt: true, Now: time.Now(),
	})
	a.rules.apply(func(q *queue.Queue, now time.Time) {
		q.Evict(gang.PodID(pod), answer.Victims, now)
	})
	if !answer.RetryAt.IsZero() {
		a.scheduler.Queue.ActivateAt(pod, answer.RetryAt)
	}
	return answer.Node, err
}

// choosesVictims reports whether the planner has to look for a plain pod's victims. Only kube-scheduler's own preemption
// asks extenders, so it gets the choice if one of them wants a say and no member or DRA device is involved.
func (a *attempts) choosesVictims(q *queue.Queue, pod *corev1.Pod) bool {
	usesDevices := a.scheduler.Cluster.Devices.UsedBy(pod)
	if usesDevices && q.QuotaRefusesClaimsOf(pod) {
		return false
	}
	if !q.HasPodBelow(gang.Priority(pod)) {
		// A victim that has gone leaves its devices a moment later.
		return usesDevices && pod.Status.NominatedNodeName != ""
	}
	return usesDevices || !a.scheduler.ExtenderPreempts() || q.ChoosesVictims(gang.Priority(pod))
}

func (a *attempts) ChoseVictim(preemptor gang.ID, victim *corev1.Pod) {
	a.rules.apply(func(q *queue.Queue, now time.Time) { q.Evict(preemptor, []*corev1.Pod{victim}, now) })
}
