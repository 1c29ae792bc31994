package queue

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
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
		return gang.StartOf(pod, now).Add(gang.LongestRun(pod) + limitSlack)
	}
	if pod.Spec.NodeName == "" {
		return now.Add(l.length)
	}
	return l.start(pod).Add(l.length)
}

// loans is every loan, by the lender and by the pod.
type loans struct {
	registry *registry
	phases   *phases
	effects  *Effects
	byLender multimap.Map[*entry, *loan]
	byPod    multimap.Map[types.UID, *loan]
}

func newLoans(registry *registry, phases *phases, effects *Effects) *loans {
	return &loans{
		registry: registry,
		phases:   phases,
		effects:  effects,
		byLender: multimap.Map[*entry, *loan]{},
		byPod:    multimap.Map[types.UID, *loan]{},
	}
}

// podOf returns the pod that owes l. A loan ends with its pod, so there is one.
func (ls *loans) podOf(l *loan) *corev1.Pod { return ls.registry.pods.byUID[l.pod] }

// add enters l, unless its pod owes that lender already. A second promise does not replace the first.
func (ls *loans) add(l *loan) {
	for old := range ls.byPod[l.pod] {
		if old.lender == l.lender {
			return
		}
	}
	ls.byLender.Insert(l.lender, l)
	ls.byPod.Insert(l.pod, l)
	ls.touchGangOf(l.pod)
}

func (ls *loans) remove(l *loan) {
	ls.byLender.Delete(l.lender, l)
	ls.byPod.Delete(l.pod, l)
	ls.touchGangOf(l.pod)
}

// touchGangOf is for a pod whose loans have changed. They decide whether it is surplus, and whether a guarantee may cover it.
func (ls *loans) touchGangOf(pod types.UID) {
	ls.registry.pods.changed.Insert(pod)
	// A group is in no gang for a moment while gangs are defined anew.
	if m := ls.registry.members[pod]; m != nil && m.group.entry != nil {
		ls.registry.touch(m.group.entry)
	}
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
		due[l.pod] = l.due(ls.podOf(l), now)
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

// borrowersOutOfReach returns the UIDs of the gangs that need a member which has borrowed lender's room by its lower priority,
// and that have since got a priority which would keep lender from preempting them.
func (ls *loans) borrowersOutOfReach(lender *entry, right rights.ByPriority, occupants *rights.Occupants) (gangs []types.UID) {
	for l := range ls.byLender[lender] {
		running := occupants.Gangs[l.pod]
		isByPriority := l.length == 0 && right.Covers(gang.Priority(ls.podOf(l)))
		if isByPriority && running.Needs(l.pod) && !right.Covers(running.Priority) && running.Gang != lender.id() {
			gangs = append(gangs, running.Gang.UID)
		}
	}
	return gangs
}

// forgive ends the loans of a lender that has stopped waiting.
func (ls *loans) forgive(lender *entry) {
	for l := range ls.byLender[lender] {
		ls.remove(l)
	}
}

// endFor is for a pod that no longer takes the room that it had borrowed.
func (ls *loans) endFor(pod types.UID) {
	for l := range ls.byPod[pod] {
		ls.remove(l)
		ls.effects.tell(l.lender, Updated)
	}
}

// borrow records the loans of a claimant that starts in slots. lent are the holds whose room it may use.
func (ls *loans) borrow(borrower hold.Claimant, slots []plan.Slot, lent []*hold.Hold, surplus bool, now time.Time) {
	lentOn := hold.GroupByNode(lent)
	var used []*hold.Hold
	for _, slot := range slots {
		if !slot.Borrowed {
			continue
		}
		for _, h := range lentOn[slot.Node] {
			ls.lend(h, &loan{pod: slot.Pod.UID, since: now, surplus: surplus}, borrower.Pledge)
			used = append(used, h)
		}
	}
	if len(used) > 0 {
		ls.announce(borrower, hold.First(ls.phases.ranking, used))
	}
}

// lend completes l as a loan of h's room, and enters it.
func (ls *loans) lend(h *hold.Hold, l *loan, pledge hold.Pledge) {
	l.lender = ls.registry.gangs[h.Owner.Ref]
	// The lender may have gone or started since the borrower's plan began.
	if l.lender == nil || l.lender.id() != h.Owner || !l.lender.lacksRoom() {
		return
	}
	if h.EndsInTime(pledge) {
		l.length = max(pledge.EndsBy.Sub(pledge.MadeAt), time.Second)
	}
	ls.add(l)
	// The lender has to know when the promise is due, and the next leader that there is one.
	ls.phases.wake(l.lender)
	ls.effects.tell(l.lender, Lent)
}

func (ls *loans) announce(borrower hold.Claimant, h *hold.Hold) {
	terms := "has a lower priority, and is evicted as soon as that lets the holder start"
	if h.EndsInTime(borrower.Pledge) {
		terms = fmt.Sprintf("has promised to end within %s; after that it is evicted if it keeps the holder waiting", borrower.EndsBy.Sub(borrower.MadeAt).Round(time.Second))
	}
	holder := h.Owner.DescribeTo(borrower.Gang.Namespace)
	ls.effects.record(borrower.Gang, corev1.EventTypeNormal, ReasonBorrowing, fmt.Sprintf("starts in room that is held for %s; it %s", holder, terms))
}

// borrowers returns the pods that run on some loan.
func (ls *loans) borrowers() (pods []*corev1.Pod) {
	for uid := range ls.byPod {
		if m := ls.registry.members[uid]; m == nil || !m.pending() {
			pods = append(pods, ls.registry.pods.byUID[uid])
		}
	}
	return pods
}

// of describes a lender's loans, in no order.
func (ls *loans) of(lender *entry) (described []hold.Loan) {
	for l := range ls.byLender[lender] {
		pod := ls.podOf(l)
		described = append(described, hold.Loan{Borrower: gang.PodID(pod), Granted: l.since, Start: l.start(pod), Length: l.length, Surplus: l.surplus})
	}
	return described
}

// restore takes over those of the last leader's loans whose pods still run.
func (ls *loans) restore(lender *entry, stored []hold.Loan) {
	for _, s := range stored {
		if pod := ls.registry.pods.byUID[s.Borrower.UID]; pod != nil && pod.Spec.NodeName != "" {
			ls.add(&loan{lender: lender, pod: pod.UID, since: s.Start, length: s.Length, surplus: s.Surplus})
		}
	}
}
