package queue

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/hold"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
)

// loan is held room that is used on the promise to end in time. It lasts until the borrower ends or the lender
// stops waiting. Room that is lent to a lower priority needs no promise, and has a zero until.
type loan struct {
	lender *entry
	// borrower is a gang that started in the room, or one pod: a plain one, a member that joined a running gang,
	// or one that has left such a gang or is being evicted from it.
	borrower     gang.ID
	since, until time.Time
}

// loans is every loan, by the lender and by the borrower's UID.
type loans struct {
	byLender   multimap.Map[*entry, *loan]
	byBorrower multimap.Map[types.UID, *loan]
}

func newLoans() *loans {
	return &loans{multimap.Map[*entry, *loan]{}, multimap.Map[types.UID, *loan]{}}
}

// add enters l, unless that borrower owes that lender already. A second promise does not replace the first.
func (ls *loans) add(l *loan) {
	for old := range ls.byBorrower[l.borrower.UID] {
		if old.lender == l.lender {
			return
		}
	}
	ls.byLender.Insert(l.lender, l)
	ls.byBorrower.Insert(l.borrower.UID, l)
}

func (ls *loans) remove(l *loan) {
	ls.byLender.Delete(l.lender, l)
	ls.byBorrower.Delete(l.borrower.UID, l)
}

// forgive ends the loans of a lender that has stopped waiting.
func (ls *loans) forgive(lender *entry) {
	for l := range ls.byLender[lender] {
		ls.remove(l)
	}
}

// nextDue returns the first end that is promised to lender and is still to come, or zero.
func (ls *loans) nextDue(lender *entry, now time.Time) (due time.Time) {
	for l := range ls.byLender[lender] {
		if l.until.After(now) {
			due = gang.Earliest(due, l.until)
		}
	}
	return due
}

// endLoans is for a gang or a pod that no longer takes any room.
func (q *Queue) endLoans(borrower types.UID, now time.Time) {
	for l := range q.loans.byBorrower[borrower] {
		q.loans.remove(l)
		q.reporter.schedule(l.lender, now)
	}
}

// endLoansOfLastRun ends the loans of a gang that has neither a member on a node nor room held for the retry of a bind.
func (q *Queue) endLoansOfLastRun(e *entry, now time.Time) {
	if !e.Running() && q.holds.ledger.Count(e.ref(), hold.Bind.Is) == 0 {
		q.endLoans(e.Root.UID, now)
	}
}

// passLoansOn is for a member that is about to stop counting in its gang. If it is on a node, it goes on owing what the gang does.
func (q *Queue) passLoansOn(m *member, now time.Time) {
	if !m.onNode() {
		return
	}
	for l := range q.loans.byBorrower[m.group.entry.Root.UID] {
		q.loans.add(&loan{lender: l.lender, borrower: gang.PodID(m.pod), since: l.since, until: l.until})
		q.reporter.schedule(l.lender, now)
	}
}

// Lend records that a plain pod gets a node only thanks to the room of these holds.
func (q *Queue) Lend(pod *corev1.Pod, pledge hold.Pledge, lent []*hold.Hold, now time.Time) {
	if _, exists := q.pods.byUID[pod.UID]; exists {
		borrower := gang.PodID(pod)
		q.lend(borrower, pledge, lent, now)
		q.announceLoan(borrower, pledge, lent)
	}
}

// CancelLoans takes back the loans of a plain pod that is not bound after all.
func (q *Queue) CancelLoans(pod types.UID, now time.Time) { q.endLoans(pod, now) }

func (q *Queue) lend(borrower gang.ID, pledge hold.Pledge, lent []*hold.Hold, now time.Time) {
	for _, h := range lent {
		lender := q.gangs[h.Gang]
		// The lender may have gone or started since the borrower's plan began.
		if lender == nil || lender.Root.UID != h.Precedence.UID || !lender.lacksRoom() {
			continue
		}
		l := &loan{lender: lender, borrower: borrower, since: now}
		if h.EndsInTime(pledge) {
			l.until = pledge.EndsBy
		}
		q.loans.add(l)
		// The lender has to know when the promise is due, and its status has to list it.
		q.phases.wake(lender)
	}
}

// borrow records the loans of an attempt that is released. joins is set if its members join a running gang,
// which then has promised nothing for the members that it had before.
func (a *Attempt) borrow(joins bool, now time.Time) {
	lentOn, whole := hold.ByNode(a.Lent), a.entry.id()
	var used []*hold.Hold
	for _, slot := range a.slots {
		if !slot.Borrowed {
			continue
		}
		borrower := whole
		if joins {
			borrower = gang.PodID(slot.Pod)
		}
		a.queue.lend(borrower, a.Pledge, lentOn[slot.Node], now)
		used = append(used, lentOn[slot.Node]...)
	}
	if len(used) > 0 {
		a.queue.announceLoan(whole, a.Pledge, used)
	}
}

func (q *Queue) announceLoan(borrower gang.ID, pledge hold.Pledge, lent []*hold.Hold) {
	h := hold.First(lent)
	terms := "has a lower priority, and is evicted as soon as that lets the holder start"
	if h.EndsInTime(pledge) {
		terms = fmt.Sprintf("has promised to end by %s; after that it is evicted if it keeps the holder waiting", pledge.EndsBy.UTC().Format(time.RFC3339))
	}
	q.effects.record(borrower, corev1.EventTypeNormal, ReasonBorrowing, fmt.Sprintf("starts in room that is held for %s; it %s", h.Holder().DescribeTo(borrower.Namespace), terms))
}

// podsOf returns the pods that run on a loan.
func (q *Queue) podsOf(l *loan) (pods []*corev1.Pod) {
	e := q.gangs[l.borrower.Ref]
	if e == nil {
		return []*corev1.Pod{q.pods.byUID[l.borrower.UID]}
	}
	for m := range e.all {
		if m.onNode() {
			pods = append(pods, m.pod)
		}
	}
	return pods
}

// borrowersOf returns the pods that have promised lender to end, and when.
func (q *Queue) borrowersOf(lender *entry) (ends map[types.UID]time.Time) {
	for l := range q.loans.byLender[lender] {
		if l.until.IsZero() {
			continue
		}
		if ends == nil {
			ends = map[types.UID]time.Time{}
		}
		for _, pod := range q.podsOf(l) {
			ends[pod.UID] = gang.Earliest(ends[pod.UID], l.until)
		}
	}
	return ends
}

// Borrowers returns the pods that run on some loan.
func (q *Queue) Borrowers() []*corev1.Pod {
	pods := sets.New[*corev1.Pod]()
	for _, loans := range q.loans.byLender {
		for l := range loans {
			pods.Insert(q.podsOf(l)...)
		}
	}
	return pods.UnsortedList()
}
