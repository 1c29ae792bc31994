package queue

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// limitSlack is how long after its limit and its grace period the kubelet is given to show that it has ended a pod.
const limitSlack = 10 * time.Second

// loan is held room that one pod uses, on the promise to end in time or because it has a lower priority.
// It lasts until that pod ends or the lender stops waiting, whatever becomes of the pod's gang or node.
type loan struct {
	lender *entry
	pod    types.UID
	// since is when the room was lent.
	since time.Time
	// length is how long the pod has promised to run, from its bind. It is 0 for room that is lent to a lower priority.
	length time.Duration
	// surplus is set if the pod's gang had its minimum without it.
	surplus bool
}

// start returns the time from which the promise counts: the bind, which a volume can delay by minutes.
func (l *loan) start(pod *corev1.Pod) time.Time {
	if boundAt := gang.BoundAt(pod); pod.Spec.NodeName != "" && boundAt.After(l.since) {
		// The API rounds times down to the second.
		return boundAt.Add(time.Second)
	}
	return l.since
}

// due returns the time from which pod has overstayed. A pod whose limit is its promise is left for the kubelet to end,
// since that is its job's failure and an eviction would not be.
func (l *loan) due(pod *corev1.Pod, now time.Time) time.Time {
	if limit := gang.Limit(pod); limit > 0 && limit <= l.length {
		return gang.StartOf(pod, now).Add(limit + gang.GracePeriod(pod) + limitSlack)
	}
	if pod.Spec.NodeName == "" {
		return now.Add(l.length)
	}
	return l.start(pod).Add(l.length)
}

// loans is every loan, by the lender and by the pod.
type loans struct {
	// pods has every pod that owes a loan.
	pods     map[types.UID]*corev1.Pod
	byLender multimap.Map[*entry, *loan]
	byPod    multimap.Map[types.UID, *loan]
}

func newLoans(pods map[types.UID]*corev1.Pod) *loans {
	return &loans{pods: pods, byLender: multimap.Map[*entry, *loan]{}, byPod: multimap.Map[types.UID, *loan]{}}
}

// add enters l, unless its pod owes that lender already. A second promise does not replace the first.
func (ls *loans) add(l *loan) {
	for old := range ls.byPod[l.pod] {
		if old.lender == l.lender {
			return
		}
	}
	ls.byLender.Insert(l.lender, l)
	ls.byPod.Insert(l.pod, l)
}

func (ls *loans) remove(l *loan) {
	ls.byLender.Delete(l.lender, l)
	ls.byPod.Delete(l.pod, l)
}

// owes reports whether the pod runs in borrowed room.
func (ls *loans) owes(pod types.UID) bool { return len(ls.byPod[pod]) > 0 }

// owesAsSurplus reports whether the pod has borrowed room for a gang that did not need it.
func (ls *loans) owesAsSurplus(pod types.UID) bool {
	for l := range ls.byPod[pod] {
		if l.surplus {
			return true
		}
	}
	return false
}

// promisesTo returns the pods that have promised lender to end, with the times from which they have overstayed.
func (ls *loans) promisesTo(lender *entry, now time.Time) (due map[types.UID]time.Time) {
	for l := range ls.byLender[lender] {
		if l.length == 0 {
			continue
		}
		if due == nil {
			due = map[types.UID]time.Time{}
		}
		due[l.pod] = l.due(ls.pods[l.pod], now)
	}
	return due
}

// nextDue returns the first time after now from which some borrower of lender's has overstayed, or zero.
func (ls *loans) nextDue(lender *entry, now time.Time) (next time.Time) {
	for _, due := range ls.promisesTo(lender, now) {
		if due.After(now) {
			next = gang.Earliest(next, due)
		}
	}
	return next
}

// shieldingBorrowers returns the gangs that need a member which has borrowed lender's room by its lower priority,
// and that have since got a priority which would keep lender from preempting them.
func (q *Queue) shieldingBorrowers(lender *entry) (gangs []*entry) {
	priority := lender.precedence.Priority
	for l := range q.loans.byLender[lender] {
		m := q.members[l.pod]
		if l.length > 0 || m == nil || !lender.asks.preempts || gang.Priority(m.pod) >= priority {
			continue
		}
		running := m.group.entry.asVictim(q.loans)
		if running != nil && running.Priority >= priority && !running.Surplus.Has(l.pod) && m.group.entry != lender {
			gangs = append(gangs, m.group.entry)
		}
	}
	return gangs
}

// forgiveLoans ends the loans of a lender that has stopped waiting.
func (q *Queue) forgiveLoans(lender *entry) {
	for l := range q.loans.byLender[lender] {
		q.loans.remove(l)
		q.reconsiderMinimum(l.pod)
	}
}

// reconsiderMinimum is for a pod whose loans have changed. They decide whether it is surplus.
func (q *Queue) reconsiderMinimum(pod types.UID) {
	// A group is in no gang for a moment while gangs are defined anew.
	if m := q.members[pod]; m != nil && m.group.entry != nil {
		m.group.entry.victim = nil
	}
}

// endLoans is for a pod that no longer takes the room that it had borrowed.
func (q *Queue) endLoans(pod types.UID, now time.Time) {
	for l := range q.loans.byPod[pod] {
		q.loans.remove(l)
		q.reporter.schedule(l.lender, now)
	}
}

// lend records that pod uses the room of these holds.
func (q *Queue) lend(pod types.UID, pledge hold.Pledge, lent []*hold.Hold, surplus bool, now time.Time) {
	for _, h := range lent {
		lender := q.gangs[h.Gang]
		// The lender may have gone or started since the borrower's plan began.
		if lender == nil || lender.Root.UID != h.Precedence.UID || !lender.lacksRoom() {
			continue
		}
		l := &loan{lender: lender, pod: pod, since: now, surplus: surplus}
		if h.EndsInTime(pledge) {
			l.length = max(pledge.EndsBy.Sub(pledge.MadeAt), time.Second)
		}
		q.loans.add(l)
		// The lender has to know when the promise is due, and the next leader that there is one.
		q.phases.wake(lender)
		q.reporter.scheduleAtOnce(lender, now)
	}
}

// borrow records the loans of an attempt that is released.
func (a *Attempt) borrow(now time.Time) {
	lentOn := hold.ByNode(a.Lent)
	var used []*hold.Hold
	for _, slot := range a.slots {
		if slot.Borrowed {
			a.queue.lend(slot.Pod.UID, a.Pledge, lentOn[slot.Node], a.Surplus, now)
			used = append(used, lentOn[slot.Node]...)
		}
	}
	if len(used) > 0 {
		a.queue.announceLoan(a.entry.id(), a.Pledge, used)
	}
}

func (q *Queue) announceLoan(borrower gang.ID, pledge hold.Pledge, lent []*hold.Hold) {
	h := hold.First(lent)
	terms := "has a lower priority, and is evicted as soon as that lets the holder start"
	if h.EndsInTime(pledge) {
		terms = fmt.Sprintf("has promised to end within %s; after that it is evicted if it keeps the holder waiting", pledge.EndsBy.Sub(pledge.MadeAt).Round(time.Second))
	}
	holder := h.Holder().DescribeTo(borrower.Namespace)
	q.effects.record(borrower, corev1.EventTypeNormal, ReasonBorrowing, fmt.Sprintf("starts in room that is held for %s; it %s", holder, terms))
}

// Borrowers returns the pods that run on some loan.
func (q *Queue) Borrowers() (pods []*corev1.Pod) {
	for uid := range q.loans.byPod {
		if m := q.members[uid]; m == nil || !m.pending() {
			pods = append(pods, q.pods.byUID[uid])
		}
	}
	return pods
}
