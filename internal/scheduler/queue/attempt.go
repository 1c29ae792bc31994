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

// Attempt is one try to start a gang, or its surplus: a plan and, if that fits, its commit. Only one is
// under way at a time. It ends with Refuse, Requeue or Abort, or with Commit and then Release or Abort.
type Attempt struct {
	plan.Request
	// Surplus is set if the gang has its minimum, and Replaces if the members that it needs replace lost ones.
	Surplus, Replaces bool
	// CompleteAt is when the gang's members began to wait. Its key may be older.
	CompleteAt time.Time

	queue *Queue
	entry *entry
	// version is the gang's at the start.
	version int
	overdue bool
	// verdict is what its Team meant to the gang at the start, and byGuarantee what that lets it evict.
	verdict     share.Verdict
	byGuarantee rights.ByGuarantee
	// mayHold is false during a pause, and while a quota keeps it from that.
	mayHold bool
	// shortfall is set if a quota keeps the gang from holding room and from evicting.
	shortfall shortfall
	// barred is set if its Team's run limit keeps the gang from starting.
	barred gang.Diagnosis
	// woken is set if something has happened since the start that would wake the gang.
	woken bool
	// disturbed are the nodes where a pod that need not respect the gang's holds has arrived since the start.
	// nodesChanged is set if some node has gone or changed since then.
	disturbed    []string
	nodesChanged bool
	// Commit sets the slots of the members, and those for pods to come.
	members, toCome []plan.Slot
}

// Begin starts the attempt of the first gang in the order. It returns nil if none is due, and also if that gang
// has gone back to sleep, because a plain pod may come before the next. The planner's snapshot must be up to date.
func (q *Queue) Begin(now time.Time) *Attempt {
	e := q.first(now)
	passed := q.phases.passOver(q.Holds(), q.holds.holders, now)
	if e == nil || passed {
		return nil
	}
	w := q.book.Waiter(e.ref())
	e.plannedWith = w.Verdict
	a := &Attempt{
		Request:     q.fencedRequestOf(e, w, now),
		verdict:     w.Verdict,
		byGuarantee: q.rightsByGuarantee(w, e.summary.completeAt, now),
		Surplus:     !e.lacksRoom(),
		Replaces:    e.repairing(),
		CompleteAt:  e.summary.completeAt,
		queue:       q,
		entry:       e,
		version:     e.version,
		overdue:     isDue(e.agesAt(), now),
	}
	q.phases.begin(a)
	if a.barred = limitObstacle(e, now); a.barred.Reason != "" {
		a.refuseUnplanned(now)
		return nil
	}
	if !a.Surplus {
		a.shortfall = q.Quotas.refuses(e)
	}
	switch {
	case a.shortfall.forMinimum && startsWhole(e):
		// It would start in part and stay so.
		a.refuseUnplanned(now)
		return nil
	case a.shortfall.message == "" && !now.Before(gang.Latest(e.period.PausedUntil, e.earned.pausedUntil)):
		e.period.endPause(now)
		a.mayHold = true
		a.grantRights()
	}
	return a
}

// refuseUnplanned ends the attempt of a gang that no room would help. It holds nothing, and has no place in the line.
func (a *Attempt) refuseUnplanned(now time.Time) {
	a.Refuse(&plan.Decision{Refusal: plan.Refusal{Obstacle: plan.NeverFits, Outlook: &plan.Outlook{}}}, now)
}

// startsWhole is true of a gang that does not run, and of growth of which no member has started.
func startsWhole(e *entry) bool {
	growthBegins := e.growing() && e.awaited.until.IsZero()
	return !e.Running() || growthBegins
}

// first returns the gang that is tried next, or nil.
func (q *Queue) first(now time.Time) (e *entry) {
	q.Reservations.advance(now)
	q.phases.sortQueued()
	q.Teams.balance(now)
	// Tick passes over a gang during its attempt, and a busy gang may be in one at every tick, so its
	// deadlines are looked at here too. The end of its holds can queue a gang that goes before it.
	for q.phases.head() != e {
		e = q.phases.head()
		if e == nil {
			break
		}
		q.tickFor(e, now)
		q.phases.sortQueued()
		q.Teams.balance(now)
	}
	return e
}

// requestOf returns what a gang asks for if it may neither hold room nor evict.
func (q *Queue) requestOf(e *entry, claimant hold.Claimant, now time.Time) plan.Request {
	holds := q.Holds()
	r := plan.Request{
		Claimant:  claimant,
		Root:      e.summary.root,
		Options:   e.summary.options,
		Min:       minimumOf(e),
		Stay:      q.Reservations.stayOf(e, e.summary.limits, now),
		Avoid:     e.history.failures.avoided(now),
		Own:       q.holds.of(e, hold.Any),
		Ranking:   holds.Ranking,
		Occupants: q.Occupants(),
		Forecast:  q.line.wantsForecast(e, now),
		Victims:   e.period.victims,
		Now:       now,
	}
	r.Others, r.Lent = holds.Against(r.Claimant)
	r.Overridden = holds.Overridden(r.Claimant, r.Own)
	if r.Min == plan.AnyMember {
		// Surplus members respect the room that their own gang holds for its minimum.
		r.Others = append(r.Others, q.holds.of(e, hold.Placeholder.Is)...)
		r.Own = slices.DeleteFunc(r.Own, func(h *hold.Hold) bool { return h.Purpose == hold.Placeholder })
	}
	if !e.quorum.Continues && !q.holds.has(e, hold.Bind.Is) {
		r.MinResources = minResourcesOf(e)
	}
	return r
}

// grantRights lets the gang hold room and evict, as far as its policy, its age, its priority and its Team allow.
func (a *Attempt) grantRights() {
	q := a.queue
	e := a.entry
	// Until a plain pod ages or reclaims, its own cycles do all that could be done for it.
	leftToOwnCycle := e.isPlainPod() && !a.overdue && !a.byGuarantee.Reclaims
	if a.verdict.Yields || leftToOwnCycle {
		return
	}
	a.Rights = q.registry.pods.rightsAt(a.Key.Priority, e.summary.preempts)
	a.Rights.ByGuarantee = a.byGuarantee
	for pod, due := range q.loans.promisesTo(e, a.Now) {
		a.Rights.AddBorrower(pod, a.Occupants.Gangs[pod], due, a.Now)
	}
	if a.Surplus {
		return
	}
	a.Rights.Forfeits = q.idlers.forfeitsTo(e, a.Now)
	for _, borrower := range q.loans.borrowersOutOfReach(e, a.Rights.ByPriority, a.Occupants) {
		if a.Occupants.Guarantees[borrower] == "" {
			a.Rights.Forfeits[borrower] = rights.Preempted
		}
	}
	a.Ages = a.overdue
	a.Gathers = e.Policy.Mode == schedulingv1alpha1.ModeNonStrict
	a.AddedAfter = addedAfter(e, a.Now)
	a.Endless = q.patience.review(e, a.Now)
	a.Broken = q.idlers.brokenBesides(e)
	// Only a look ahead shows a deadlock.
	a.Forecast = a.Forecast || len(a.Broken) > 0
	atBest := q.registry.pods.rightsAt(e.summary.bestPriority, e.summary.preempts)
	if atBest.Priority > a.Key.Priority && atBest.PreemptsNow() {
		a.Weakest = e.summary.weakest
		a.BestPriority = atBest.Priority
	}
}

// current is false once the attempt has ended, or its gang is gone.
func (a *Attempt) current() bool { return a.queue.phases.attempt == a }

func (a *Attempt) gangHasChanged() bool { return a.entry.version != a.version }

// Requeue ends an attempt that was not used. The gang keeps its place.
func (a *Attempt) Requeue(now time.Time) {
	if a.current() {
		a.queue.settler.recount(a.entry)
		a.queue.settler.settle(a.entry, true, now)
	}
}

// Abort ends an attempt that failed before its release. The gang is tried again after a backoff, once
// its members have returned. cause is what to tell the user.
func (a *Attempt) Abort(cause string, now time.Time) {
	a.queue.Binds.committed = 0
	if !a.current() {
		return
	}
	e := a.entry
	e.backoff.extend(now)
	a.Requeue(now)
	if e.hasMembersToPlace() {
		a.queue.line.explain(e, gang.Diagnosis{Reason: corev1.PodReasonSchedulerError, Message: cause})
	}
}
