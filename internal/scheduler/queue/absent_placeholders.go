package queue

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	quota "k8s.io/apiserver/pkg/quota/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// awaitedMembers is a started gang's wait for the members that its placeholders stand for.
// They are planned again with each member that comes, so that it cannot take the room of another.
type awaitedMembers struct {
	// until is when their room is no longer held. It is zero while none is awaited.
	until time.Time
	// recheck is set if the gang needs a plan, with or without a pending member, because it may not have that room.
	recheck bool
	// planned has each group's placeholder as it was when its room was planned. It is nil if this wait has had no plan.
	planned map[gang.Ref]*gang.Placeholder
}

// followMembers gives up a recheck for which the gang has no member to plan with. If the gang has stopped, that ends its wait
// at once, even during an attempt, so that [absentPods.followAwaited] resumes it if the gang turns out to run after all.
func (a *awaitedMembers) followMembers(e *entry) {
	if !a.recheck || len(placedByUs(e)) > 0 {
		return
	}
	a.recheck = false
	if !e.Running() {
		*a = awaitedMembers{}
	}
}

// followAwaited ends the wait of a gang that is whole or has stopped.
//
// It reports whether the placeholders have to be planned again. They do if one has changed, or if their room has been held while nothing watched over it:
// by the last leader, or for a gang that runs after all, because a bind that seemed to have failed has happened.
func (ap *absentPods) followAwaited(e *entry) (recheck bool) {
	if !e.Running() || e.quorum.Need() == 0 {
		e.awaited = awaitedMembers{}
		return false
	}
	changed := ap.followDefinition(e)
	if !ap.holds.has(e, hold.Placeholder.Is) {
		return false
	}
	unwatched := e.awaited.planned == nil
	if unwatched {
		e.awaited.until = ap.holds.of(e, hold.Placeholder.Is)[0].Until
		e.awaited.planned = map[gang.Ref]*gang.Placeholder{}
	}
	recheck = changed || unwatched
	e.awaited.recheck = e.awaited.recheck || recheck
	return recheck
}

// followDefinition reports whether a placeholder has changed since its room was planned. It frees the room of one that has been removed.
func (ap *absentPods) followDefinition(e *entry) (changed bool) {
	for i, g := range e.groups {
		planned := e.awaited.planned[g.ref]
		current := e.Groups[i].Placeholder
		if planned == nil || planned == current {
			continue
		}
		e.awaited.planned[g.ref] = current
		if current == nil {
			ap.limit(g, hold.Placeholder, 0)
		} else if !equality.Semantic.DeepEqual(planned, current) {
			changed = true
		}
	}
	return changed
}

// placedByUs returns the members that speak for a gang which asks for placeholders only. One of another scheduler has no profile to plan with.
func placedByUs(e *entry) []*member {
	return slices.DeleteFunc(slices.Collect(e.all), func(m *member) bool { return !m.onNode() || !m.counted().Ours })
}

// takeUpPlaceholders replaces the room of the gang's placeholders by what its attempt has planned for those that are left.
func (ap *absentPods) takeUpPlaceholders(a *Attempt, now time.Time) {
	e := a.entry
	e.awaited.recheck = false
	e.awaited.planned = map[gang.Ref]*gang.Placeholder{}
	for _, leaf := range a.Root.Leaves() {
		if leaf.Placeholders.Count > 0 {
			e.awaited.planned[leaf.Group] = leaf.Placeholders.Definition
		}
	}
	var holds []*hold.Hold
	for _, slot := range a.slotsHeldAs(hold.Placeholder) {
		e.awaited.until = cmp.Or(e.awaited.until, now.Add(ap.holds.limit(e, hold.Placeholder)))
		// The group may have left the gang since the plan.
		g := groupNamed(e, slot.Pod.Labels[schedulingv1alpha1.PodGroupLabel])
		if g == nil || isDue(e.awaited.until, now) {
			continue
		}
		h := ap.holds.newRetained(hold.Placeholder, g, gang.Assigned(slot.Pod, slot.Node), slot.Devices, now)
		h.Until = e.awaited.until
		holds = append(holds, h)
		g.heldDevices = new(devicesOrClaims(slot.Pod))
		// The plan has not seen what happened during the attempt.
		if a.nodesChanged || slices.Contains(a.disturbed, slot.Node) {
			e.awaited.recheck = true
		}
	}
	change := ap.holds.ledger.Replace(e.ref(), hold.Placeholder.Is, holds)
	// While members come one by one, others are woken only if room has come free.
	if len(holds) == 0 || leavesRoom(change, a.members) {
		ap.holds.announce(change.Freed)
	}
}

// leavesRoom reports whether a change of holds frees more of something, on some node, than it and the members take.
func leavesRoom(change hold.Change, members []plan.Slot) bool {
	if len(change.Freed) == 0 {
		return false
	}
	taken := map[string]corev1.ResourceList{}
	for _, h := range change.Taken {
		taken[h.Node()] = quota.Add(taken[h.Node()], gang.Requests(h.Pod))
	}
	for _, slot := range members {
		taken[slot.Node] = quota.Add(taken[slot.Node], gang.Requests(slot.Pod))
	}
	for _, h := range change.Freed {
		freed := gang.Requests(h.Pod)
		if firstExceeded(freed, taken[h.Node()]) != "" {
			return true
		}
		taken[h.Node()] = quota.Subtract(taken[h.Node()], freed)
	}
	return false
}

// placeholderWatch has the room of a gang's placeholders planned again when that may have been lost.
type placeholderWatch struct {
	registry *registry
	phases   *phases
	holds    *holdBook
	settler  *settler
}

// recheck has the gang planned again, with its placeholders if it awaits any.
func (w *placeholderWatch) recheck(e *entry, now time.Time) {
	if !e.awaited.recheck && now.Before(e.awaited.until) {
		e.awaited.recheck = true
		w.settler.refresh(e, now)
	}
	w.phases.wake(e)
}

// noteArrival is for a pod that has arrived on a node. It may have taken a placeholder's room, by its rank or through another scheduler.
func (w *placeholderWatch) noteArrival(pod *corev1.Pod, now time.Time) {
	ignores := func(holder gang.ID, key order.Key) bool {
		// The guarantee with which the pod was placed is not known here, so it is taken to be the best that it could be.
		best := order.KeyOf(pod, now)
		switch book := w.phases.book; {
		case w.registry.gangOf(pod.UID) == holder.UID:
			best.Guarantee = key.Guarantee
		case book.HasGuarantees():
			best.Guarantee = book.TeamOf(pod.Namespace)
		}
		return w.phases.ranking.Outranks(best, key) || !w.registry.isOurs(pod)
	}
	if a := w.phases.attempt; a != nil && ignores(a.Gang, a.Key) {
		a.disturbed = append(a.disturbed, pod.Spec.NodeName)
	}
	for _, e := range w.holds.holdersOn(pod.Spec.NodeName, func(h *hold.Hold) bool { return h.Purpose == hold.Placeholder && ignores(h.Owner, h.Key) }) {
		w.recheck(e, now)
	}
}

// recheckEndsAt returns when a gang stops looking for its placeholders' room, because that would no longer be held. It is zero if it does not look.
func recheckEndsAt(e *entry) time.Time {
	if !e.awaited.recheck {
		return time.Time{}
	}
	return e.awaited.until
}

func (w *placeholderWatch) giveUp(e *entry, now time.Time) {
	e.awaited.recheck = false
	w.settler.refresh(e, now)
}

// restore has a new leader plan the placeholders again. Their time counts from the start of the run. Those of a gang that
// has grown since have more, which their stored holds say.
func (w *placeholderWatch) restore(e *entry, now time.Time) {
	if !e.Running() || e.repairing() || e.quorum.Expected() == 0 {
		return
	}
	if until := e.began().Add(w.holds.limit(e, hold.Placeholder)); now.Before(until) {
		e.awaited.until = until
	}
	w.recheck(e, now)
}
