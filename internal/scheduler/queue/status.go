package queue

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// These are the most holds of one kind, and the most loans, that the CRD lets a status list.
const (
	maxListed      = 256
	maxListedLoans = 1024
)

// current returns what the scheduler's part of e's status should say now. [Queue.TakeOver] reads it back.
func (r *reporter) current(e *entry) Report {
	report := Report{Gang: e.ref(), UID: e.Root.UID}
	status := &schedulingv1alpha1.SchedulerStatus{
		AgesUntil: apiTime(e.period.agesUntil), HoldsUntil: apiTime(e.period.until), GathersUntil: apiTime(e.period.gathersUntil),
		PausedUntil: apiTime(e.period.pausedUntil), Pauses: int32(min(e.period.pauses, 100)), //nolint:gosec // It is bounded here.
		Loans: r.loans.stored(e), PatienceSeconds: int32(e.patience.length / time.Second), //nolint:gosec // It is at most maxAgeingSeconds.
	}
	if e.lacksRoom() && e.report.diagnosis.Reason != "" {
		status.Reason = e.report.diagnosis.Reason
		status.MinimumRaised = e.asks.forMore
		status.Message, report.Waiting = r.waitingStatus(e)
		status.Message = gang.Truncate(status.Message)
		if e.membersHideItsAge() {
			status.WaitingSince = apiTime(e.precedence.Since)
		}
	}
	var firstRefusal time.Time
	var oldest *member
	evicting := false
	for m := range e.all {
		if m.pending() {
			firstRefusal = gang.Earliest(firstRefusal, m.refusedAt)
			if oldest == nil || byAge(m, oldest) < 0 {
				oldest = m
			}
		}
		evicting = evicting || m.awaitsDeletion()
	}
	status.BindRefusedAt = apiTime(firstRefusal)
	if status.Reason == schedulingv1alpha1.ReasonUnschedulable && oldest != nil && e.Running() && e.Policy.MemberLossPolicy == schedulingv1alpha1.MemberLossDeleteGroup {
		status.UnplaceableMember = oldest.pod.UID
	}
	if !evicting {
		e.report.eviction = nil
	}
	status.Eviction = e.report.eviction
	status.Repairs = storedRepairs(r.ledger.Of(e.ref(), hold.Repair.Is))
	status.UnusedResources = storedResources(r.ledger.Of(e.ref(), hold.MinResources.Is))
	if !equality.Semantic.DeepEqual(status, &schedulingv1alpha1.SchedulerStatus{}) {
		report.Status = status
	}
	return report
}

// awaitsDeletion is true of a member that counts as terminating while its pod does not.
func (m *member) awaitsDeletion() bool {
	return m.counted().State == gang.Terminating && m.pod.DeletionTimestamp == nil && !m.stranded
}

// stored lists a lender's loans. If they are too many, each gang gets its turn, since one member of its minimum is enough to evict it.
func (ls *loans) stored(lender *entry) (stored []schedulingv1alpha1.Loan) {
	loans := ls.byLender[lender].UnsortedList()
	slices.SortFunc(loans, func(a, b *loan) int { return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.pod, b.pod)) })
	if len(loans) > maxListedLoans {
		// The members of one attempt have borrowed at the same moment.
		turns := map[*loan]int{}
		for i, l := range loans[1:] {
			if l.since.Equal(loans[i].since) {
				turns[l] = turns[loans[i]] + 1
			}
		}
		slices.SortStableFunc(loans, func(a, b *loan) int { return turns[a] - turns[b] })
		loans = loans[:maxListedLoans]
	}
	for _, l := range loans {
		pod := ls.pods[l.pod]
		entry := schedulingv1alpha1.Loan{Borrower: gang.PodID(pod).ReferenceIn(lender.Root.Namespace), Since: *apiTime(l.start(pod)), Surplus: l.surplus}
		if l.length > 0 {
			// A promise is rounded up, so that the next leader evicts nobody early.
			entry.Until = *apiTime(l.start(pod).Add(l.length + time.Second - 1))
		}
		stored = append(stored, entry)
	}
	return stored
}

func storedRepairs(holds []*hold.Hold) (repairs []schedulingv1alpha1.RepairHold) {
	slices.SortFunc(holds, oldestHold)
	for _, h := range holds[:min(len(holds), maxListed)] {
		repairs = append(repairs, schedulingv1alpha1.RepairHold{
			PodGroup: h.Group.Name, Member: h.Pod.UID, Node: h.Node(), Priority: h.Precedence.Priority, Until: *apiTime(h.Until),
			Requests: gang.Requests(h.Pod),
		})
	}
	return repairs
}

func storedResources(holds []*hold.Hold) (stored []schedulingv1alpha1.HeldResources) {
	slices.SortFunc(holds, oldestHold)
	for _, h := range holds[:min(len(holds), maxListed)] {
		stored = append(stored, schedulingv1alpha1.HeldResources{Node: h.Node(), Priority: h.Precedence.Priority, Resources: gang.Requests(h.Pod), Until: *apiTime(h.Until)})
	}
	return stored
}

// isStored is true of the kinds of hold that a status lists, because no plan would make them again.
func isStored(kind hold.Kind) bool { return kind == hold.Repair || kind == hold.MinResources }

// apiTime rounds t down to the whole seconds that the API keeps. It returns nil for a zero time.
func apiTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}
