package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// minResourcesOf returns the sum of the minResources of e's groups, or nil.
func minResourcesOf(e *entry) (sum corev1.ResourceList) {
	for _, group := range e.Groups {
		if len(group.MinResources) > 0 {
			sum = quota.Add(sum, group.MinResources)
		}
	}
	return sum
}

// takeUpMinResources holds what a gang that starts leaves of its minResources. Later members take their requests off that.
func (ap *absentPods) takeUpMinResources(a *Attempt, now time.Time) {
	e := a.entry
	var holds []*hold.Hold
	if len(a.MinResources) == 0 {
		holds = ap.minResourcesLeftBy(e, a.members, now)
	}
	for _, slot := range a.slotsHeldAs(hold.MinResources) {
		holds = append(holds, ap.newUnused(e, gang.Requests(slot.Pod), slot.Node, a.Key.Priority, now))
	}
	ap.holds.announce(ap.holds.ledger.Replace(e.ref(), hold.MinResources.Is, holds).Freed)
}

// newUnused returns a hold for a part of e's minResources on one node.
func (ap *absentPods) newUnused(e *entry, resources corev1.ResourceList, node string, priority int32, now time.Time) *hold.Hold {
	pod := hold.UnusedResourcesPod(e.id(), resources, node, priority)
	return ap.holds.newRetained(hold.MinResources, e.groups[0], scopedLike(pod, e), nil, now)
}

// minResourcesLeftBy returns e's holds for minResources, less what members request: on their own nodes first, then on others.
func (ap *absentPods) minResourcesLeftBy(e *entry, members []plan.Slot, now time.Time) (reduced []*hold.Hold) {
	holds := ap.holds.of(e, hold.MinResources.Is)
	if len(holds) == 0 || len(members) == 0 {
		return holds
	}
	slices.SortFunc(holds, hold.OldestFirst)
	left := map[string]corev1.ResourceList{}
	for _, h := range holds {
		left[h.Node()] = gang.Requests(h.Pod)
	}
	for _, slot := range members {
		requests := gang.Requests(slot.Pod)
		offset(requests, left[slot.Node])
		for _, h := range holds {
			offset(requests, left[h.Node()])
		}
	}
	for _, h := range holds {
		if resources := left[h.Node()]; len(resources) > 0 {
			rest := ap.newUnused(e, resources, h.Node(), h.Key.Priority, now)
			rest.Until = h.Until
			reduced = append(reduced, rest)
		}
	}
	return reduced
}

// offset takes off both lists what they have in common.
func offset(a, b corev1.ResourceList) {
	for name, x := range a {
		y, common := b[name]
		if !common {
			continue
		}
		delete(a, name)
		delete(b, name)
		switch x.Sub(y); x.Sign() {
		case 1:
			a[name] = x
		case -1:
			x.Neg()
			b[name] = x
		}
	}
}
