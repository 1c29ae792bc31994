package queue_test

// The room of members that are still to come: placeholders, and unused minResources.

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// amountIn returns how much a list has of the history's one resource.
func amountIn(list corev1.ResourceList) (n int) {
	for _, quantity := range list {
		n += int(quantity.Value())
	}
	return n
}

// placeholder returns the member that a PodGroup's placeholder stands for, or nil.
func (w *world) placeholder(group int) *seenPod {
	if pg := w.seen.podGroups[group]; pg != nil && pg.Spec.Placeholder != nil {
		return &seenPod{toyPod: toyPod{group: group, node: none, size: amountIn(pg.Spec.Placeholder.Resources)}}
	}
	return nil
}

// minResources counts only for the start of a run.
func (w *world) minResources(g *modelGang, d demand) int {
	if d.runs || d.retries || w.hasBindHold(g) {
		return 0
	}
	return w.allMinResources(g)
}

func (w *world) allMinResources(g *modelGang) (sum int) {
	for _, i := range g.groups {
		sum += amountIn(w.seen.podGroups[i].Spec.MinResources)
	}
	return sum
}

func isPlaceholder(h *hold.Hold) bool { return h.Purpose == hold.Placeholder }

func heldAs(slots []plan.Slot, kind hold.Purpose) []plan.Slot {
	return slices.DeleteFunc(slices.Clone(slots), func(slot plan.Slot) bool { return slot.HeldAs != kind })
}

func sizeOfSlots(slots []plan.Slot) (sum int) {
	for _, slot := range slots {
		sum += sizeOf(slot.Pod)
	}
	return sum
}

func sizeOfHolds(holds []*hold.Hold, g *modelGang, kind hold.Purpose) (sum int) {
	for _, h := range holds {
		if h.Owner.Ref == g.key && h.Purpose == kind {
			sum += sizeOf(h.Pod)
		}
	}
	return sum
}

// checkRoomForPodsToCome is for after a release. before are the holds as they were.
func (w *world) checkRoomForPodsToCome(t *toyAttempt, before []*hold.Hold) {
	g := w.gang(t.Gang.Ref)
	after := w.holds(always)
	unused := max(sizeOfHolds(before, g, hold.MinResources)-sizeOfSlots(t.slots), 0)
	if len(t.MinResources) > 0 {
		unused = max(amountIn(t.MinResources)-sizeOfSlots(t.slots)-sizeOfSlots(heldAs(t.plan, hold.Placeholder)), 0)
		g.unusedSince = w.now
	}
	got := sizeOfHolds(after, g, hold.MinResources)
	// Nothing is held for minResources on a node with lent room, since that would be kept from its lender.
	mayHoldLess := !t.unchanged(w) || len(t.MinResources) > 0 && len(t.Lent) > 0
	w.require(got == unused || mayHoldLess && got < unused, "minResources: %v holds %d, want %d", g.key, got, unused)

	planned := heldAs(t.plan, hold.Placeholder)
	if len(planned) == 0 {
		return
	}
	if g.awaitsSince.IsZero() {
		g.awaitsSince = w.now
	}
	if len(t.slots) == 0 {
		w.reached[replannedPlaceholders]++
	}
	inTime := !g.inherited && w.now.Sub(g.awaitsSince) < maxHold
	w.require(!inTime || !t.unchanged(w) || sizeOfHolds(after, g, hold.Placeholder) == sizeOfSlots(planned), "placeholders: %v starts without their room", g.key)
}

// checkHoldForPodToCome is for a gang that is not in its attempt.
func (w *world) checkHoldForPodToCome(g *modelGang, h *hold.Hold) {
	d := w.demand(g)
	w.require(d.runs || w.hasBindHold(g), "bounded holds: %v keeps its %s hold, though it does not run", g.key, h.Purpose)
	if !isPlaceholder(h) {
		w.require(g.unusedSince.IsZero() || !h.Until.After(g.unusedSince.Add(maxHold)), "bounded holds: a member has extended the minResources of %v", g.key)
		return
	}
	if !d.runs {
		return
	}
	group := slices.Index(podGroupNames[:], h.Group.Name)
	w.require(len(w.holds(func(other *hold.Hold) bool { return isPlaceholder(other) && other.Group == h.Group })) <= max(w.minMember(group)-w.started(group), 0),
		"placeholders: %v holds more than it lacks", g.key)
	w.require(g.awaitsSince.IsZero() || !h.Until.After(g.awaitsSince.Add(maxHold)), "bounded holds: a member has extended the placeholders of %v", g.key)
}

// checkRechecks is for just after a tick. A gang looks for its placeholders' room while that is gone, and no longer than it would be held.
func (w *world) checkRechecks(g *modelGang) {
	// A gang without its quorum is not planned. Its rechecks end before its next attempt.
	w.require(!w.state.Rechecks(g.key) || w.isIdle(g) || w.now.Sub(g.awaitsSince) < maxHold, "bounded holds: %v still plans for its placeholders", g.key)
	lost := w.holds(func(h *hold.Hold) bool {
		return isPlaceholder(h) && h.Owner.Ref == g.key && w.seen.capacity[nodeIndex(h.Node())] == 0 && !h.Until.After(g.awaitsSince.Add(maxHold))
	})
	if len(lost) > 0 {
		w.checkPlansAgain(g, "is gone")
	}
}

// checkPlansAgain is for a gang whose placeholders may have lost their room. It takes a member that Lockstep has placed to plan for them.
func (w *world) checkPlansAgain(g *modelGang, why string) {
	canPlan := w.has(g, func(p *seenPod) bool { return p.occupies() && !p.foreign })
	w.require(w.state.Rechecks(g.key) || !canPlan || w.hasBindHold(g), "placeholders: %v counts on room that %s", g.key, why)
}

// observeAbsent ends the wait of a gang that is whole or has stopped.
// It goes on if the gang runs again without a new start, as after a bind whose reply was lost.
func (w *world) observeAbsent(g *modelGang, d demand) {
	if !d.runs || d.needs == [podGroups]int{} {
		g.awaitsSince = time.Time{}
		g.inherited = false
	} else if held := w.holds(func(h *hold.Hold) bool { return isPlaceholder(h) && h.Owner.Ref == g.key }); g.awaitsSince.IsZero() && len(held) > 0 {
		g.awaitsSince = gang.Earliest(held[0].Until.Add(-maxHold), w.now)
	} else if g.awaitsSince.IsZero() && d.grows && w.state.Rechecks(g.key) {
		// A gang whose surplus has become a part of its minimum begins to wait for the rest before it holds any room.
		g.awaitsSince = w.now
	}
}
