package queue

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Attempt is one try to start a gang, or its surplus: a plan and, if that fits, its commit. Only one is
// under way at a time. It ends with Fail, Requeue or Abort, or with Commit and then Release or Abort.
type Attempt struct {
	plan.Request
	// Retraction, unless nil, must be stored before the attempt commits, holds or evicts. It takes back the
	// report that a replacement has no room, on which the controller may be about to delete the gang.
	Retraction *Report
	// CompleteAt is when the gang's members began to wait. Its precedence may be older.
	CompleteAt time.Time

	queue *Queue
	entry *entry
	// version is the gang's at the start.
	version int
	overdue bool
	// forfeits has the cause for each of the request's Forfeits.
	forfeits map[*entry]Cause
	// shortfall is set if a quota keeps the gang from holding room and from evicting.
	shortfall shortfall
	// woken is set if something has happened since the start that would wake the gang.
	woken bool
	// disturbed are the nodes where a pod that need not respect the gang's holds has arrived since the start.
	// nodesChanged is set if some node has gone or changed since then.
	disturbed    []string
	nodesChanged bool
	// Commit sets the slots of the members, and those that are only held.
	slots, anticipated []plan.Slot
}

// Begin starts the attempt of the first gang in the order. It returns nil if none is due, and also if that gang
// has gone back to sleep, because a plain pod may come before the next. The planner's snapshot must be up to date.
func (q *Queue) Begin(now time.Time) *Attempt {
	e := q.first(now)
	passed := q.phases.passOver(now)
	if e == nil || passed {
		return nil
	}
	a := &Attempt{
		Retraction: e.retraction(), CompleteAt: e.asks.completeAt, queue: q, entry: e, version: e.version, overdue: e.overdue(now),
		Request: plan.Request{
			Claimant: e.claimant(now), Root: e.root, Surplus: !e.lacksRoom(), Victims: e.period.victims, Now: now,
			Own: q.holds.ledger.Of(e.ref(), hold.Any), Forecast: q.reporter.wantsForecast(e, now),
			Replaces: e.repairing(), Avoid: e.failures.avoided(now),
		},
	}
	a.Others, a.Lent = q.Holds().Against(a.Claimant)
	a.Overridden = q.Holds().Overridden(a.Claimant, a.Own)
	if a.Surplus {
		a.keepOffPlaceholders()
	}
	q.phases.set(e, Attempting)
	q.phases.attempt = a
	q.phases.countTurn()
	if !e.quorum.Continues && q.holds.ledger.Count(e.ref(), hold.Bind.Is) == 0 {
		a.MinResources = e.minResources()
	}
	if !a.Surplus {
		a.shortfall = q.quotaShortfall(e)
	}
	switch {
	case a.shortfall.message != "":
		q.quotas.short.Insert(e.Root.Namespace, e)
		// It would start in part and stay so.
		if a.shortfall.forPlaceholders && !e.Running() {
			a.Fail(&plan.Failure{NeverFits: true, Outlook: &plan.Outlook{}}, now)
			return nil
		}
	case !now.Before(e.period.pausedUntil):
		e.period.endPause()
		a.grantRights(now)
	}
	return a
}

// grantRights lets the gang hold room and evict, as far as its policy, its age and its priority allow.
func (a *Attempt) grantRights(now time.Time) {
	q := a.queue
	e := a.entry
	a.Preempts = e.asks.preempts
	a.MayPreempt = e.asks.preempts && q.pods.hasBelow(e.precedence.Priority)
	a.Borrowers = q.loans.promisesTo(e, now)
	if a.Surplus {
		return
	}
	a.Ages = a.overdue
	a.Gathers = e.Policy.Mode == schedulingv1alpha1.ModeNonStrict
	a.Endless = q.reviewPatience(e, now)
	a.Broken = q.brokenBesides(e)
	// Only a look ahead shows a deadlock.
	a.Forecast = a.Forecast || len(a.Broken) > 0
	a.forfeits = q.forfeitsTo(e, now)
	a.Forfeits = sets.New[types.UID]()
	for other := range a.forfeits {
		a.Forfeits.Insert(other.Root.UID)
	}
	if best := e.asks.bestPriority; e.asks.preempts && best > e.precedence.Priority && q.pods.hasBelow(best) {
		a.Weakest = e.asks.weakest
		a.BestPriority = best
	}
}

// first returns the gang that is tried next, or nil.
func (q *Queue) first(now time.Time) (e *entry) {
	q.phases.sortQueued()
	// Tick passes over a gang during its attempt, and a busy gang may be in one at every tick, so its
	// deadlines are looked at here too. The end of its holds can queue a gang that goes before it.
	for q.phases.head() != e {
		if e = q.phases.head(); e == nil {
			break
		}
		q.expireKept(e, now)
		q.giveUpPlaceholders(e, now)
		if e.period.over(now) {
			q.holds.endPeriod(e, now)
		}
		q.phases.sortQueued()
	}
	return e
}

// current is false once the attempt has ended, or its gang is gone.
func (a *Attempt) current() bool { return a.queue.phases.attempt == a }

// Retracted records that the attempt's Retraction has been stored.
func (a *Attempt) Retracted(now time.Time) {
	if a.current() {
		a.queue.reporter.retracted(a.entry, a.Retraction, now)
	}
}

// Requeue ends an attempt that was not used. The gang keeps its place.
func (a *Attempt) Requeue(now time.Time) {
	if a.current() {
		a.entry.changed()
		a.queue.settle(a.entry, true, now)
	}
}

// Fail ends an attempt in which the gang did not fit. It holds room and evicts as failure says, unless the
// gang has changed in a way that voids the plan. It reports whether the plan stood.
func (a *Attempt) Fail(failure *plan.Failure, now time.Time) bool {
	q := a.queue
	e := a.entry
	if !a.current() {
		return false
	}
	changed := e.version != a.version
	if changed && (len(failure.Victims) > 0 || !e.hasMembersToPlace()) {
		a.Requeue(now)
		return false
	}
	if len(failure.Victims) > 0 && e.period.takenBy != "" {
		q.holds.backOff(e, now)
		a.Requeue(now)
		return false
	}
	e.period.triedWhileOverdue = a.overdue
	e.postponed = 0
	q.holds.markBindHoldsOccupied(e)
	if !q.holds.bridgesOutage(e, failure, now) && !failure.AwaitsVictims {
		q.holds.replacePlanned(e, a.Precedence, failure, now)
	}
	retryAt := gang.Earliest(q.startPatience(e, failure, now), q.noteDeadlock(e, failure.Deadlocked, now))
	q.reporter.explainFailure(e, a.diagnose(failure), failure, now)
	switch {
	case changed:
		a.Requeue(now)
	case a.woken:
		q.phases.set(e, Queued)
	default:
		for _, at := range []time.Time{q.loans.nextDue(e, a.Now), e.report.nextForecast(), e.period.outageEnds} {
			retryAt = gang.Earliest(retryAt, at)
		}
		q.phases.putToSleep(e, a.wakeup(failure), retryAt, now)
	}
	a.evict(failure.Victims, now)
	return true
}

// wakeup adds to the plugins' blockers those that only the queue can tell the end of.
func (a *Attempt) wakeup(failure *plan.Failure) plan.Wakeup {
	wakeup := failure.Wakeup
	wakeup.Blockers = slices.Clip(wakeup.Blockers)
	if len(a.Others)+len(a.Lent)+len(a.Overridden) > 0 {
		wakeup.Blockers = append(wakeup.Blockers, blockerHolds)
	}
	if a.MayPreempt || a.Ages || len(a.Forfeits) > 0 {
		wakeup.Blockers = append(wakeup.Blockers, blockerGangs)
	}
	return wakeup
}

func (a *Attempt) diagnose(failure *plan.Failure) gang.Diagnosis {
	e := a.entry
	message := failure.Message
	held := a.queue.holds.ledger.Count(e.ref(), hold.Kind.Planned)
	var why string
	switch {
	case a.shortfall.message != "" && message == "":
		return gang.Diagnosis{Reason: ReasonExceedsQuota, Message: "the gang neither starts nor holds room, because " + a.shortfall.message}
	case a.shortfall.message != "":
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonUnschedulable, Message: message + "; it neither holds room nor evicts, because " + a.shortfall.message}
	case e.period.takenBy != "" && a.Now.Before(e.period.pausedUntil):
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonUnschedulable, Message: fmt.Sprintf("%s; the room that it had freed was taken by %s, so it evicts no more until %s",
			message, e.period.takenBy, e.period.pausedUntil.UTC().Format(time.RFC3339))}
	case held == 0:
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonUnschedulable, Message: message}
	case e.period.kind == hold.Preemption:
		why = "while it waits for " + gang.Counted(len(e.period.victims), "evicted pod") + " to leave"
	case !e.period.outageEnds.IsZero():
		why = "until " + e.period.outageEnds.UTC().Format(time.RFC3339)
	case e.period.kind == hold.Ageing:
		why = "as it comes free, because the gang has waited past reserveAfterSeconds"
	default:
		why = "while the gang gathers"
	}
	what := gang.Counted(min(held, a.Root.Size()), "member")
	if held > a.Root.Size() {
		what += " and minResources"
	}
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonReserving, Message: fmt.Sprintf("holding room for %s %s; %s", what, why, message)}
}

// Commit gives the members their nodes. From here each is in a cycle, until it is bound or [Queue.Returned].
// It changes nothing and returns false if one of them is no longer pending.
func (a *Attempt) Commit(slots []plan.Slot) bool {
	q := a.queue
	if slices.ContainsFunc(slots, isAnticipated) {
		a.anticipated = slices.DeleteFunc(slices.Clone(slots), func(slot plan.Slot) bool { return !isAnticipated(slot) })
		slots = slices.DeleteFunc(slices.Clone(slots), isAnticipated)
	}
	for _, slot := range slots {
		if m := q.members[slot.Pod.UID]; m == nil || m.group.entry != a.entry || !m.pending() {
			return false
		}
	}
	a.slots = slots
	q.committed = len(slots)
	for _, slot := range slots {
		m := q.members[slot.Pod.UID]
		m.node = slot.Node
		q.transition(m, commit)
	}
	return true
}

// Members returns the committed slots that are for members.
func (a *Attempt) Members() []plan.Slot { return a.slots }

// Release is the point of no return, for when every committed member waits in Permit. If the gang
// is no longer whole with them, it changes nothing and returns false.
func (a *Attempt) Release(now time.Time) bool {
	q := a.queue
	e := a.entry
	if !a.current() || !a.completesGang() {
		return false
	}
	e.noteRelease(a.slots)
	retry := e.backoff.gaveUp
	e.backoff.gaveUp = false
	for _, slot := range a.slots {
		m := q.members[slot.Pod.UID]
		m.releasedAt = now
		retry = retry || !m.refusedAt.IsZero()
		q.transition(m, release)
		// The scheduler's cache counts the member now, so its hold has done its work.
		if q.holds.dropBind(m) == nil {
			q.holds.useRepair(m)
			// Whatever room it had borrowed for an earlier bind has been given back.
			q.endLoans(m.pod.UID, now)
		}
	}
	if !retry {
		e.backoff.failures = 0
	}
	q.holds.dropPlanned(e)
	q.holds.anticipate(a, now)
	if !a.Surplus {
		e.restart = restart{goneAt: e.restart.goneAt}
		e.failures.followOn = false
	}
	q.reporter.noteStart(e, now)
	a.borrow(now)
	q.committed = 0
	e.period = holdPeriod{}
	e.postponed = 0
	a.Requeue(now)
	return true
}

// completesGang reports whether the committed members are all still assumed, and are all that their gang needs.
// Replacements need not be.
func (a *Attempt) completesGang() bool {
	e := a.entry
	committed := map[*group]int{}
	for _, slot := range a.slots {
		m := a.queue.members[slot.Pod.UID]
		if m == nil || m.group.entry != e || m.state != assumed || !e.quorum.Admits(m.counted()) {
			return false
		}
		committed[m.group]++
	}
	for _, slot := range a.anticipated {
		if slot.HeldAs == hold.Placeholder {
			ref, _ := source.GroupOf(slot.Pod)
			committed[a.queue.groups[ref]]++
		}
	}
	for i, g := range e.groups {
		if e.lacksRoom() && !e.repairing() && committed[g] < e.quorum.Groups[i].Need {
			return false
		}
	}
	return e.quorum.Met()
}

// Abort ends an attempt that failed before its release. The gang is tried again after a backoff, once
// its members have returned. cause is what to tell the user.
func (a *Attempt) Abort(cause string, now time.Time) {
	a.queue.committed = 0
	if !a.current() {
		return
	}
	e := a.entry
	e.backoff.extend(now)
	a.Requeue(now)
	if e.hasMembersToPlace() {
		a.queue.reporter.explain(e, gang.Diagnosis{Reason: corev1.PodReasonSchedulerError, Message: cause}, now)
	}
}
