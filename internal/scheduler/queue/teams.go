package queue

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Teams takes in the Teams, and carries what the book of shares works out over to the gangs: their keys, the keys
// of their holds, and who may be reclaimed. All of that changes in one step, so both sides of a conflict are judged alike.
type Teams struct {
	book      *share.Book
	charges   *charges
	registry  *registry
	phases    *phases
	line      *line
	holds     *holdBook
	holdOrder *holdOrder
	occupancy *occupancy
	settler   *settler
	pods      *Pods
}

// guarantee is where a gang's devices stand against its Team's guarantee.
type guarantee struct {
	// runs is set if it has devices, or holds some firmly.
	runs bool
	// team is empty unless all of its minimum is within that Team's guarantee.
	team string
}

// Set records the named Team as it is now, with nil if it is gone.
func (t *Teams) Set(name string, team *share.Team, now time.Time) {
	if namespaces := t.book.SetTeam(name, team); len(namespaces) > 0 {
		t.followLimits(namespaces, now)
	}
}

// followLimits is for the namespaces whose run limits have changed. What waits there has another length now.
func (t *Teams) followLimits(namespaces sets.Set[string], now time.Time) {
	plainPods := t.registry.plainPodsIn(t.book, func(pod *corev1.Pod) bool { return namespaces.Has(pod.Namespace) })
	for _, pod := range plainPods {
		t.pods.followPlainPod(pod, now)
	}
	t.line.effects.Activate = append(t.line.effects.Activate, plainPods...)
	for _, e := range sortByName(t.phases.waiting.UnsortedList()) {
		if namespaces.Has(e.Root.Namespace) {
			t.settler.refresh(e, now)
		}
	}
}

// Usage returns what the teams and the namespaces use and wait for.
func (t *Teams) Usage() share.Usage { return t.book.Usage() }

// Of returns the name of the Team that has a namespace, or "".
func (t *Teams) Of(namespace string) string { return t.book.TeamOf(namespace) }

// balance brings the order, the guarantees and the ceilings up to date. Nothing is decided without it.
func (t *Teams) balance(now time.Time) {
	t.holdOrder.review()
	recharged := t.charges.update(now)
	hadGuarantees := t.book.HasGuarantees()
	changes := t.book.Balance(now)
	t.followRuns(changes.Runs)
	for _, uid := range recharged {
		t.checkMark(uid)
	}
	for _, w := range changes.Waiters {
		t.line.changed = true
		if e := t.registry.gangs[w.Owner]; e != nil {
			t.followWaiter(e, w)
		}
	}
	if changes.Teams {
		t.followEdit(hadGuarantees)
	}
	if changes.Nodes {
		t.followNodes()
	}
}

// followRuns is for the runs that are new, gone, or have come within a guarantee or left it.
func (t *Teams) followRuns(runs []*share.Run) {
	owners := sets.New[*entry]()
	var wentOverOn string
	for _, r := range runs {
		t.checkMark(r.ID)
		wasWithin := t.occupancy.setGuarantee(r.ID, r.Guarantee)
		if wasWithin && r.Guarantee == "" {
			wentOverOn = cmp.Or(wentOverOn, r.SomeNode())
		}
		if e := t.registry.gangs[r.Owner]; e != nil {
			owners.Insert(e)
		}
	}
	for _, e := range sortByName(owners.UnsortedList()) {
		current := t.guaranteeOf(e)
		if current == e.guarantee {
			continue
		}
		e.guarantee = current
		t.holds.rekey(e)
		if t.book.HasGuarantees() {
			t.line.effects.tell(e, Updated)
		}
	}
	if wentOverOn != "" {
		t.phases.wakeRefusedBy(refusedByGangs, gang.Ref{})
		// A plain pod may now be able to preempt.
		t.line.effects.Freed = gang.Requesting(nil, "", "", wentOverOn, 0)
	}
}

func (t *Teams) guaranteeOf(e *entry) (found guarantee) {
	if r := t.book.Run(e.Root.UID); r != nil {
		return guarantee{runs: true, team: r.Guarantee}
	}
	if !e.Independent || !t.book.HasGuarantees() {
		return found
	}
	for m := range e.all {
		r := t.book.Run(m.pod.UID)
		switch {
		case r == nil, !m.onNode():
		case r.Guarantee == "":
			return guarantee{runs: true}
		default:
			found = guarantee{runs: true, team: r.Guarantee}
		}
	}
	return found
}

// followWaiter is for a gang whose key or verdict has changed. A new turn wakes nobody, because no turn passes a gang that holds room.
func (t *Teams) followWaiter(e *entry, w *share.Waiter) {
	t.holdOrder.rekey(e, w)
	planned := e.plannedWith
	if e.isPlainPod() && meansOtherCycle(planned, w.Verdict) {
		t.line.effects.Activate = append(t.line.effects.Activate, e.summary.weakest)
	}
	switch current := w.Verdict; {
	case e.sleep.atCeiling:
		// When the ceiling gets room for one more, the first gang takes it, and the others go back to sleep without a plan.
		if current != planned {
			t.phases.urge(e, plan.InTurn)
		}
	case current.Capped && planned.Yields:
		// It is told the same either way, and holds nothing.
	case current != planned:
		t.phases.wake(e)
	}
}

// meansOtherCycle reports whether a plain pod's own cycle would tell it something else, or may evict others, under a new verdict.
func meansOtherCycle(old, current share.Verdict) bool {
	hasOtherNodes := old.Full != current.Full && !current.Behind
	return old.Guarantee != current.Guarantee || old.Behind != current.Behind || hasOtherNodes
}

// followEdit is for a change of the Teams. A verdict that reads the same may mean other nodes, or another time to reclaim.
func (t *Teams) followEdit(hadGuarantees bool) {
	for _, e := range sortByName(slices.Collect(maps.Values(t.registry.gangs))) {
		if e.plannedWith != (share.Verdict{}) {
			t.phases.wake(e)
		}
		if hadGuarantees != t.book.HasGuarantees() {
			e.guarantee = t.guaranteeOf(e)
			t.line.effects.tell(e, Updated)
		}
	}
}

// followNodes wakes the gangs that could start only on nodes whose ceiling is full. There may be others now.
func (t *Teams) followNodes() {
	for e := range t.phases.waiting {
		if e.sleep.atCeiling && !e.plannedWith.Capped {
			t.phases.wake(e)
		}
	}
}

// statusOf returns what a gang's status says about its guarantee.
func (t *Teams) statusOf(e *entry) schedulingv1alpha1.Guarantee {
	g := e.guarantee
	if w := t.book.Waiter(e.ref()); !g.runs && w != nil && w.Amounts.HasDevices() {
		g = guarantee{runs: true, team: w.Key.Guarantee}
	}
	switch {
	case !g.runs, !t.book.HasGuarantees():
		return ""
	case g.team != "":
		return schedulingv1alpha1.GuaranteeWithin
	}
	return schedulingv1alpha1.GuaranteeOver
}

// restore takes over which gangs and pods the last leader had within their guarantee. That only decides between equals.
func (t *Teams) restore(stored map[gang.Ref]Durable) {
	for ref, durable := range stored {
		if e := t.registry.gangs[ref]; e != nil && durable.Guarantee == schedulingv1alpha1.GuaranteeWithin && !e.Independent {
			t.book.Remember(e.Root.UID, ref, true)
		}
	}
	for uid, pod := range t.registry.pods.byUID {
		// Each is charged again, so that its mark is looked at.
		t.registry.pods.changed.Insert(uid)
		if share.IsMarkedWithin(pod) {
			t.book.Remember(uid, gang.PodRef(pod), true)
		}
	}
}

// checkMark has the condition of a pod written if it does not say whether the pod, by itself, is within a guarantee.
func (t *Teams) checkMark(uid types.UID) {
	pod := t.registry.pods.byUID[uid]
	if !t.line.open || pod == nil || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || t.registry.pods.evicted.Has(uid) {
		return
	}
	if within := t.book.IsWithin(uid); within != share.IsMarkedWithin(pod) {
		t.line.effects.Marks = append(t.line.effects.Marks, share.Mark{Pod: pod, Within: within})
	}
}
