package queue

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// RestoreRuns works out each gang's current run. It is called once, when all groups and pods have been listed.
func (q *Queue) RestoreRuns(now time.Time) {
	for _, e := range q.gangs {
		e.RestoreRun(q.stored.StoredRun)
		// While the lists came in, a part of the gang may have looked whole.
		e.forgetProgress()
		if slices.ContainsFunc(e.groups, func(g *group) bool { return q.stored.StoredRun(g.ref).Broken }) {
			e.noteWhole()
		}
		q.refresh(e, now)
	}
}

// TakeOver reads back what the last leader has stored. It is called once, before this replica's first attempt.
// The status is only a hint: whatever it says, no hold gets more time than a new one would.
func (q *Queue) TakeOver(now time.Time) {
	q.reporter.leading = true
	gangs := sortByName(slices.Collect(maps.Values(q.gangs)))
	// The loans come first, because a gang that is evicted from borrowed room keeps none of it.
	for _, e := range gangs {
		if status, _ := q.stored.SchedulerStatus(e.ref()); status != nil && !e.idle() {
			q.restoreLoans(e, status.Loans)
		}
	}
	for _, e := range gangs {
		if e.Running() {
			e.inherited = true
			q.refresh(e, now)
		}
		q.restorePlaceholders(e, now)
		status, waiting := q.stored.SchedulerStatus(e.ref())
		if status == nil {
			continue
		}
		q.reporter.publish(e, Report{e.ref(), e.Root.UID, status, waiting}, now)
		if !e.idle() {
			q.holds.restoreWaiting(e, status, now)
		}
		q.holds.restoreRepairs(e, status.Repairs, now)
		q.holds.restoreUnusedResources(e, status.UnusedResources, now)
		if status.Eviction != nil {
			q.resumeEviction(e, status.Eviction, now)
		}
		q.refresh(e, now)
	}
	for _, e := range gangs {
		q.holdForUnseenFailures(e, now)
	}
}

// holdForUnseenFailures holds the room of the members that have failed while no scheduler ran, for what is left of their time.
func (q *Queue) holdForUnseenFailures(e *entry, now time.Time) {
	if e.Policy.Repair == 0 || e.Count(gang.Failed) == 0 {
		return
	}
	for m := range e.all {
		failed := m.counted()
		isRecent := !failed.EndedAt.Before(e.began()) && now.Sub(failed.EndedAt) < q.holds.maxHold
		isLost := failed.State == gang.Failed && !failed.Preempted() && !gang.RanOutOfTime(m.pod)
		if !m.foundEnded || !isLost || !isRecent || failed.Node == "" || q.holds.repairHoldOf(m) != nil {
			continue
		}
		q.holds.keep(hold.Repair, m.group, m.pod, nil, failed.EndedAt, failed.EndedAt.Add(min(e.Policy.Repair, q.holds.maxHold)))
		e.restart.lostAt = gang.Latest(e.restart.lostAt, failed.EndedAt)
	}
	q.expireKept(e, now)
	q.refresh(e, now)
}

// restoreWaiting keeps a gang's deadlines, its place in the order, and what it was told. The next plan makes the holds again.
func (r *holdRules) restoreWaiting(e *entry, status *schedulingv1alpha1.SchedulerStatus, now time.Time) {
	atMost := func(stored *metav1.Time, limit time.Duration) time.Time {
		if stored.IsZero() {
			return time.Time{}
		}
		return gang.Earliest(stored.Time, now.Add(limit))
	}
	e.period = holdPeriod{
		agesUntil: atMost(status.AgesUntil, r.maxAgeing), until: atMost(status.HoldsUntil, r.maxHold), gathersUntil: atMost(status.GathersUntil, e.Policy.Timeout),
		pausedUntil: atMost(status.PausedUntil, 2*lastPauseAfterTheft), pauses: int(status.Pauses),
	}
	e.patience.length = min(time.Duration(status.PatienceSeconds)*time.Second, r.maxAgeing)
	e.report.lastEvent = status.Reason
	if since := status.WaitingSince; !since.IsZero() && !e.Running() {
		e.age = age{since: gang.Latest(since.Time, e.Root.Created), interrupted: now}
	}
	if status.MinimumRaised && !e.minimumRaised() {
		for _, g := range e.groups {
			g.reached = g.counts.Started()
		}
	}
	for m := range e.all {
		if !m.pending() {
			continue
		}
		m.refusedAt = atMost(status.BindRefusedAt, 0)
		if m.lastEvent != "" && status.Reason != "" {
			m.lastEvent = status.Reason
		}
	}
}

// restoreLoans keeps the loans whose pods still run.
func (q *Queue) restoreLoans(lender *entry, stored []schedulingv1alpha1.Loan) {
	for _, s := range stored {
		if pod := q.pods.byUID[s.Borrower.UID]; pod == nil || pod.Spec.NodeName == "" {
			continue
		}
		l := &loan{lender: lender, pod: s.Borrower.UID, since: s.Since.Time, surplus: s.Surplus}
		if !s.Until.IsZero() {
			l.length = max(s.Until.Sub(l.since), time.Second)
		}
		q.loans.add(l)
		q.reconsiderMinimum(l.pod)
	}
}

// restoreRepairs holds the room of the members that were lost before this process started.
func (r *holdRules) restoreRepairs(e *entry, repairs []schedulingv1alpha1.RepairHold, now time.Time) {
	length := min(e.Policy.Repair, r.maxHold)
	for _, repair := range repairs {
		i := slices.IndexFunc(e.groups, func(g *group) bool { return g.ref.Name == repair.PodGroup })
		until := gang.Earliest(repair.Until.Time, now.Add(length))
		if i >= 0 && now.Before(until) && r.ledger.Find(e.ref(), e.groups[i].ref, hold.Repair, repair.Member) == nil {
			pod := gang.Requesting(repair.Requests, e.ref().Namespace, repair.Member, repair.Node, repair.Priority)
			r.keep(hold.Repair, e.groups[i], pod, nil, until.Add(-length), until)
			// With no member running, the last leader held this room for a restart. One that begins now is seen for what it is.
			if !e.Running() {
				e.restart.lostAt = gang.Latest(e.restart.lostAt, until.Add(-length))
			}
		}
	}
}

func (r *holdRules) restoreUnusedResources(e *entry, stored []schedulingv1alpha1.HeldResources, now time.Time) {
	for _, held := range stored {
		if until := gang.Earliest(held.Until.Time, now.Add(min(e.Policy.Timeout, r.maxHold))); now.Before(until) {
			r.keepUnused(e, held.Resources, held.Node, held.Priority, until, now)
		}
	}
}
