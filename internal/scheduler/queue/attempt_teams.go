package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// fencedRequestOf is [Queue.requestOf] inside what the gang's Team allows it.
func (q *Queue) fencedRequestOf(e *entry, w *share.Waiter, now time.Time) plan.Request {
	r := q.requestOf(e, claimantOf(e, now), now)
	r.Fence = w.Fence()
	// Only a look ahead shows that a gang cannot start, which must not keep its team's others from what it has been given.
	r.Forecast = r.Forecast || (w.IsInOthersWay() && e.lacksRoom())
	r.HadNoRoomInSight = w.IsStuck()
	if w.Verdict.Short > 0 {
		r.Root = underCeiling(r.Root, w)
	}
	if !r.Fence.ClosesNodes() {
		return r
	}
	claimant := r.Claimant
	if r.Fence.Guaranteed() != 0 {
		claimant = overGuarantee(claimant)
	}
	wider := q.requestOf(e, claimant, now)
	wider.Root = r.Root
	wider.Fence = r.Fence.Wider()
	wider.Forecast = false
	r.Wider = &wider
	return r
}

// overGuarantee returns the right to room that a claimant has on nodes which its guarantee is not about.
func overGuarantee(c hold.Claimant) hold.Claimant {
	c.Key.Guarantee = ""
	c.Key.HoldsSince = time.Time{}
	c.Guaranteed = false
	return c
}

// rightsByGuarantee returns what its guarantee lets a waiter evict, which has been complete since the given time.
func (q *Queue) rightsByGuarantee(w *share.Waiter, completeAt, now time.Time) rights.ByGuarantee {
	r := rights.ByGuarantee{Guarantee: w.Key.Guarantee}
	if after, reclaims := w.ReclaimAfter(); reclaims {
		r.ReclaimsFrom = completeAt.Add(after)
		r.Reclaims = isDue(r.ReclaimsFrom, now)
	}
	if r.Reclaims {
		r.MaxGrace = q.holds.reclaimGrace()
	}
	return r
}

// reclaimsLater returns when the gang will get the right to reclaim, or zero if it has that or never will.
func (a *Attempt) reclaimsLater() time.Time {
	if a.byGuarantee.Reclaims {
		return time.Time{}
	}
	return a.byGuarantee.ReclaimsFrom
}

// guaranteesHaveMoved reports whether the gang's own guarantee, or that of one of its victims, is no longer what the plan took it to be.
func (a *Attempt) guaranteesHaveMoved(victims []*corev1.Pod, now time.Time) bool {
	q := a.queue
	q.Teams.balance(now)
	if w := q.book.Waiter(a.Gang.Ref); w == nil || w.Verdict.Guarantee != a.verdict.Guarantee || w.Verdict.Yields {
		return true
	}
	return slices.ContainsFunc(victims, func(pod *corev1.Pod) bool {
		return q.occupancy.hasGainedGuarantee(pod.UID) || q.occupancy.hasGainedGuarantee(q.registry.gangOf(pod.UID))
	})
}

// isCapped reports whether its Team's ceiling leaves the gang no room that it could start in.
func (a *Attempt) isCapped(d *plan.Decision) bool {
	guaranteed := a.Fence.Guaranteed()
	byFence := a.isFencedOut(d) && (guaranteed == 0 || guaranteed&a.verdict.Full != 0)
	return a.verdict.Capped || d.PastCeiling || byFence
}

// isFencedOut reports whether its fence may be all that keeps the gang from ever starting. A wider plan that was
// itself kept from some nodes does not show otherwise.
func (a *Attempt) isFencedOut(d *plan.Decision) bool {
	return d.Fenced || (d.Hopeless() && a.Wider != nil && a.Wider.Fence.ClosesNodes())
}

// waitsForCeiling is also true of a gang that more nodes would not help, because others of its team would get them.
func (a *Attempt) waitsForCeiling(d *plan.Decision) bool {
	return a.isCapped(d) || a.verdict.Behind || a.verdict.Short > 0
}

// onlyCeilingCanHelp reports whether room that comes free is of no use to the gang, unless its verdict changes with that.
func (a *Attempt) onlyCeilingCanHelp(d *plan.Decision) bool {
	if a.verdict.Capped {
		return !d.Hopeless()
	}
	return d.Fenced && a.Fence.Guaranteed() == 0 && !d.Reserved
}

func ceilingDiagnosis(w *share.Waiter) gang.Diagnosis {
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonExceedsTeamMax, Message: w.DescribeCeiling()}
}

// findingOf returns what a decision shows about the gang's use for its Team's guarantee and ceiling.
func (a *Attempt) findingOf(d *plan.Decision) share.Finding {
	found := share.Finding{Hopeless: d.Hopeless() && !a.isFencedOut(d), Stuck: d.NoRoomInSight, AtCeiling: a.isCapped(d)}
	// Nodes that a ceiling has closed have not been looked at.
	if a.isFencedOut(d) && !found.AtCeiling {
		found.Unfit = a.Fence.Guaranteed()
	}
	if len(d.Slots) > 0 {
		found.HeldOn = d.Slots[0].Node
	}
	found.AwaitsWindow = found.Stuck && d.Reserved
	if d.Ageing != nil {
		found.NotBefore = d.Ageing.NotBefore
	}
	found.Overdue = a.overdue && (found.AtCeiling || len(d.Slots) > 0 || len(d.Holders) > 0)
	return found
}

// noteGuarantee is for room that the gang is about to start in, or has evicted for. Within its guarantee, it stays so.
func (a *Attempt) noteGuarantee(slots []plan.Slot) {
	if !a.Key.Within() {
		return
	}
	for _, slot := range slots {
		a.queue.book.Remember(runOf(a.entry, slot.Pod.UID), a.Gang.Ref, true)
	}
}
