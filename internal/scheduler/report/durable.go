package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// These are the most that the CRD lets a status have: of holds for one purpose, of loans, and of pauses.
const (
	maxListedHolds = 256
	maxListedLoans = 1024
	maxPauses      = 100
)

// statusOf writes down what the next leader needs. [durableOf] reads it back.
func statusOf(id gang.ID, d *queue.Durable) *schedulingv1alpha1.SchedulerStatus {
	status := &schedulingv1alpha1.SchedulerStatus{
		AgesUntil:       apiTime(d.Period.AgesUntil),
		HoldsUntil:      apiTime(d.Period.HoldsUntil),
		GathersUntil:    apiTime(d.Period.GathersUntil),
		PausedUntil:     apiTime(d.Period.PausedUntil),
		Pauses:          int32(min(d.Period.Pauses, maxPauses)), //nolint:gosec // It is bounded here.
		PatienceSeconds: int32(d.Patience / time.Second),        //nolint:gosec // It is at most maxAgeingSeconds.
		WaitingSince:    apiTime(d.WaitingSince),
		Turn:            apiTime(d.Turn),
		Guarantee:       d.Guarantee,
		MinimumRaised:   d.AsksForMore,
		BindRefusedAt:   apiTime(d.BindRefusedAt),
	}
	if runs := d.RunsAtLimit; runs.Count > 0 {
		status.RunsAtLimit = &schedulingv1alpha1.RunsAtLimit{Owner: runs.Owner, Count: gang.APICount(runs.Count)}
	}
	if record := d.Eviction; record != nil {
		status.Eviction = &schedulingv1alpha1.Eviction{
			Preemptor:    record.Preemptor.ReferenceIn(id.Namespace),
			Reason:       string(record.Cause),
			CreatedUntil: metav1.NewTime(record.CreatedUntil),
			BoundUntil:   apiTime(record.BoundUntil),
		}
	}
	for _, h := range listed(d.Holds, hold.Repair) {
		status.Repairs = append(status.Repairs, schedulingv1alpha1.RepairHold{
			PodGroup: h.Group.Name, Member: h.Pod.UID, Node: h.Node(), Priority: h.Key.Priority, Requests: gang.Requests(h.Pod), Until: *apiTime(h.Until),
		})
	}
	for _, h := range listed(d.Holds, hold.Placeholder) {
		status.Placeholders = append(status.Placeholders, schedulingv1alpha1.PlaceholderHold{PodGroup: h.Group.Name, HeldResources: heldResources(h)})
	}
	for _, h := range listed(d.Holds, hold.MinResources) {
		status.UnusedResources = append(status.UnusedResources, heldResources(h))
	}
	for _, l := range listedLoans(d.Loans) {
		loan := schedulingv1alpha1.Loan{Borrower: l.Borrower.ReferenceIn(id.Namespace), Since: *apiTime(l.Start), Surplus: l.Surplus}
		if l.Length > 0 {
			// A promise is rounded up, so that the next leader evicts nobody early.
			loan.Until = *apiTime(l.Start.Add(l.Length + time.Second - 1))
		}
		status.Loans = append(status.Loans, loan)
	}
	return status
}

func heldResources(h *hold.Hold) schedulingv1alpha1.HeldResources {
	return schedulingv1alpha1.HeldResources{Node: h.Node(), Priority: h.Key.Priority, Resources: gang.Requests(h.Pod), Until: *apiTime(h.Until)}
}

func durableOf(id gang.ID, status *schedulingv1alpha1.SchedulerStatus) queue.Durable {
	d := queue.Durable{
		Period: queue.Period{
			AgesUntil:    gang.TimeOf(status.AgesUntil),
			HoldsUntil:   gang.TimeOf(status.HoldsUntil),
			GathersUntil: gang.TimeOf(status.GathersUntil),
			PausedUntil:  gang.TimeOf(status.PausedUntil),
			Pauses:       int(status.Pauses),
		},
		Patience:      time.Duration(status.PatienceSeconds) * time.Second,
		WaitingSince:  gang.TimeOf(status.WaitingSince),
		Turn:          gang.TimeOf(status.Turn),
		Guarantee:     status.Guarantee,
		HeldRoom:      status.Reason == schedulingv1alpha1.ReasonReserving,
		AsksForMore:   status.MinimumRaised,
		BindRefusedAt: gang.TimeOf(status.BindRefusedAt),
	}
	if runs := status.RunsAtLimit; runs != nil {
		d.RunsAtLimit = queue.RunsAtLimit{Owner: runs.Owner, Count: int(runs.Count)}
	}
	if record := status.Eviction; record != nil {
		d.Eviction = &queue.EvictionRecord{
			Preemptor:    gang.IDOf(record.Preemptor),
			Cause:        cmp.Or(rights.Cause(record.Reason), rights.Preempted),
			CreatedUntil: record.CreatedUntil.Time,
			BoundUntil:   gang.TimeOf(record.BoundUntil),
		}
	}
	for _, s := range status.Repairs {
		pod := gang.Requesting(s.Requests, id.Namespace, s.Member, s.Node, s.Priority)
		d.Holds = append(d.Holds, &hold.Hold{Purpose: hold.Repair, Group: gang.Ref{Name: s.PodGroup}, Pod: pod, Until: s.Until.Time})
	}
	for i, s := range status.Placeholders {
		pod := gang.Requesting(s.Resources, id.Namespace, types.UID(fmt.Sprint(gang.PlaceholderUID(id.UID), "-stored-", i)), s.Node, s.Priority)
		d.Holds = append(d.Holds, &hold.Hold{Purpose: hold.Placeholder, Group: gang.Ref{Name: s.PodGroup}, Pod: pod, Until: s.Until.Time})
	}
	for _, s := range status.UnusedResources {
		pod := hold.UnusedResourcesPod(id, s.Resources, s.Node, s.Priority)
		d.Holds = append(d.Holds, &hold.Hold{Purpose: hold.MinResources, Pod: pod, Until: s.Until.Time})
	}
	for _, s := range status.Loans {
		loan := hold.Loan{Borrower: gang.IDOf(s.Borrower), Granted: s.Since.Time, Start: s.Since.Time, Surplus: s.Surplus}
		if !s.Until.IsZero() {
			loan.Length = max(s.Until.Sub(s.Since.Time), time.Second)
		}
		d.Loans = append(d.Loans, loan)
	}
	return d
}

// listed returns the oldest holds of one purpose.
func listed(holds []*hold.Hold, purpose hold.Purpose) []*hold.Hold {
	holds = slices.DeleteFunc(slices.Clone(holds), func(h *hold.Hold) bool { return h.Purpose != purpose })
	slices.SortFunc(holds, hold.OldestFirst)
	return holds[:min(len(holds), maxListedHolds)]
}

// listedLoans returns the oldest loans first. If they are too many, each gang gets its turn, since one member of its minimum is enough to evict it.
func listedLoans(loans []hold.Loan) []hold.Loan {
	loans = slices.Clone(loans)
	slices.SortFunc(loans, func(a, b hold.Loan) int {
		return cmp.Or(a.Granted.Compare(b.Granted), cmp.Compare(a.Borrower.UID, b.Borrower.UID))
	})
	if len(loans) <= maxListedLoans {
		return loans
	}
	// The members of one attempt have borrowed at the same moment.
	turns := map[types.UID]int{}
	for i, l := range loans[1:] {
		if previous := loans[i]; l.Granted.Equal(previous.Granted) {
			turns[l.Borrower.UID] = turns[previous.Borrower.UID] + 1
		}
	}
	slices.SortStableFunc(loans, func(a, b hold.Loan) int { return turns[a.Borrower.UID] - turns[b.Borrower.UID] })
	return loans[:maxListedLoans]
}

// apiTime rounds t down to the whole seconds that the API keeps. It returns nil for a zero time.
func apiTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}
