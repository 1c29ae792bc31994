package queue

import (
	"fmt"
	"slices"
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Refuse ends an attempt in which the gang did not fit. It holds room and evicts as the decision says, unless the
// gang has changed in a way that voids the plan. It reports whether the plan stood.
func (a *Attempt) Refuse(d *plan.Decision, now time.Time) bool {
	q := a.queue
	e := a.entry
	if !a.current() {
		return false
	}
	evicts := len(d.Victims) > 0
	changed := a.gangHasChanged() || (evicts && a.mayEvictInVain(d, now))
	if changed && (evicts || !e.hasMembersToPlace()) {
		a.Requeue(now)
		return false
	}
	if evicts && e.period.takenBy != "" {
		q.planned.backOff(e, now)
		a.Requeue(now)
		return false
	}
	e.postponed = 0
	e.reclaimsLater = !a.reclaimsLater().IsZero() && a.Rights.Preempts
	q.retries.markOccupied(e)
	q.planned.follow(e, a.Key, a.overdue, d, now)
	patienceEnds := q.patience.start(e, d, now)
	mayEvictAt := q.idlers.noteDeadlock(e, d.Deadlocked, now)
	q.book.Note(q.book.Waiter(e.ref()), a.findingOf(d))
	q.line.explainRefusal(e, a.diagnose(d), d, now)
	if evicts {
		a.noteGuarantee(d.Slots)
	}
	switch {
	case changed:
		a.Requeue(now)
	case len(d.StaleClaims) > 0:
		q.Binds.releaseClaims(d.StaleClaims, a.Root.Pods())
		a.Requeue(now)
	case a.woken:
		q.phases.set(e, Queued)
	case a.onlyCeilingCanHelp(d):
		q.phases.putToSleepAtCeiling(e, now)
	default:
		wakeup := a.wakeup(d, patienceEnds, mayEvictAt, a.reclaimsLater(), q.loans.nextDue(e, a.Now),
			e.place.nextForecast(), e.period.outageEnds, e.earned.pauseEnds(a.Now))
		q.phases.putToSleep(e, wakeup, q.holds.has(e, hold.Any), now)
	}
	q.Evictions.evict(Eviction{Preemptor: a.Gang, Victims: d.Victims, Causes: a.Rights.CausesOf(d.Victims, q.registry.gangOf), MaxGrace: a.Rights.MaxGrace}, now)
	return true
}

// mayEvictInVain reports whether a guarantee or a reservation is no longer what a plan that evicts took it to be.
func (a *Attempt) mayEvictInVain(d *plan.Decision, now time.Time) bool {
	return a.guaranteesHaveMoved(d.Victims, now) || a.calendarHasChanged()
}

// wakeup adds to the planner's wakeup what only the queue knows. The gang is tried again at the first of the deadlines that is set.
func (a *Attempt) wakeup(d *plan.Decision, deadlines ...time.Time) plan.Wakeup {
	wakeup := d.Wakeup
	for _, deadline := range deadlines {
		wakeup.RetryAt = gang.Earliest(wakeup.RetryAt, deadline)
	}
	wakeup.RefusedBy = slices.Clip(wakeup.RefusedBy)
	if meetsHolds(&a.Request) || meetsHolds(a.Wider) {
		wakeup.RefusedBy = append(wakeup.RefusedBy, refusedByHolds)
	}
	if d.Reserved {
		wakeup.RefusedBy = append(wakeup.RefusedBy, refusedByReservations)
	}
	if a.Ages || a.Rights.PreemptsNow() || a.Rights.ReclaimsNow() || len(a.Rights.Forfeits) > 0 {
		wakeup.RefusedBy = append(wakeup.RefusedBy, refusedByGangs)
	}
	return wakeup
}

// meetsHolds reports whether a request, which may be nil, is planned around the holds of others.
func meetsHolds(r *plan.Request) bool {
	return r != nil && len(r.Others)+len(r.Lent)+len(r.Overridden) > 0
}

// diagnose adds to the planner's message what the gang does about its wait.
func (a *Attempt) diagnose(d *plan.Decision) gang.Diagnosis {
	if a.barred.Reason != "" {
		return a.barred
	}
	if a.waitsForCeiling(d) {
		return ceilingDiagnosis(a.queue.book.Waiter(a.Gang.Ref))
	}
	message := d.Message
	if a.entry.reclaimsLater {
		message += "; it may reclaim from " + gang.Timestamp(a.reclaimsLater())
	}
	period := &a.entry.period
	held := a.queue.holds.ledger.Count(a.entry.ref(), hold.Purpose.Planned)
	switch {
	case a.shortfall.message != "" && message == "":
		return gang.Diagnosis{Reason: ReasonExceedsQuota, Message: "the gang neither starts nor holds room, because " + a.shortfall.message}
	case a.shortfall.message != "":
		message += "; it neither holds room nor evicts, because " + a.shortfall.message
	case period.takenBy != "" && a.Now.Before(period.PausedUntil):
		message += fmt.Sprintf("; the room that it had freed was taken by %s, so it evicts no more until %s", period.takenBy, gang.Timestamp(period.PausedUntil))
	case a.Now.Before(a.entry.earned.pausedUntil):
		message += "; it could not start in the room that was held for it, so it neither holds room nor evicts until " + gang.Timestamp(a.entry.earned.pausedUntil)
	case held > 0:
		what := gang.Counted(min(held, a.Root.Size()), "member")
		if held > a.Root.Size() && len(a.MinResources) > 0 {
			what += " and minResources"
		}
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonReserving, Message: fmt.Sprintf("holding room for %s %s; %s", what, whyHeld(period, a.entry.summary.key.Promoted != 0), message)}
	}
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonUnschedulable, Message: message}
}

func whyHeld(period *holdPeriod, isPromoted bool) string {
	switch {
	case period.purpose == hold.Preemption:
		return "while it waits for " + gang.Counted(len(period.victims), "evicted pod") + " to leave"
	case !period.outageEnds.IsZero():
		return "until " + gang.Timestamp(period.outageEnds)
	case period.purpose == hold.Added:
		return "on nodes that were added while it waited"
	case period.purpose == hold.Ageing && isPromoted:
		return "as it comes free, because the gang has been promoted"
	case period.purpose == hold.Ageing:
		return "as it comes free, because the gang has waited past reserveAfterSeconds"
	}
	return "while the gang gathers"
}
