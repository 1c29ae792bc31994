package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// Reservations takes in the NodeReservations, and has those planned again to whom a change of the calendar matters.
type Reservations struct {
	calendar     *calendar.Calendar
	phases       *phases
	holds        *holdBook
	placeholders *placeholderWatch
	settler      *settler
	effects      *Effects
	// inUse are the reservations for namespaces that have begun, and not ended.
	inUse []calendar.Window
	// version counts the changes to the reservations and to their nodes.
	version uint64
}

// Set records the named reservation as it is now, with nil if it is gone.
func (rs *Reservations) Set(name string, reservation *calendar.Reservation, now time.Time) {
	rs.version++
	if changed := rs.calendar.Set(name, reservation, now); changed {
		rs.announce(now)
	}
}

// Windows returns all reservations with their nodes, the first to start first.
func (rs *Reservations) Windows() []calendar.Window { return rs.calendar.Windows() }

// advance takes in the starts and the ends that have come.
func (rs *Reservations) advance(now time.Time) {
	if changed := rs.calendar.Advance(now); changed {
		rs.announce(now)
	}
}

// announce is for nodes that may have opened or closed.
func (rs *Reservations) announce(now time.Time) {
	rs.version++
	rs.inUse = slices.DeleteFunc(rs.calendar.Windows(), func(w calendar.Window) bool {
		return w.IsMaintenance() || !w.HasBegun(now) || w.HasEnded(now)
	})
	rs.phases.book.ForgetWindows()
	rs.phases.wakeAll(refusedByReservations)
	for _, e := range sortByName(slices.Collect(rs.holds.holders)) {
		if rs.holds.has(e, hold.Purpose.Planned) {
			rs.phases.wake(e)
		}
		if rs.closesRoomOfPlaceholder(e, now) {
			rs.placeholders.recheck(e, now)
		}
	}
	// An expected start may count on nodes that are closed now.
	for e := range rs.phases.waiting {
		if !e.place.Outlook.Start.IsZero() {
			rs.phases.wake(e)
		}
	}
	rs.effects.Freed = gang.Requesting(nil, "", "", "", 0)
	// That wakes the plain pods which a fence has refused, but not one that has spared victims because they would stop too late.
	registry := rs.holds.registry
	rs.effects.Activate = append(rs.effects.Activate, registry.plainPodsIn(rs.phases.book, func(pod *corev1.Pod) bool {
		return gang.MayPreempt(pod) && registry.pods.rightsAt(gang.Priority(pod), true).SomeAreLower
	})...)
}

func (rs *Reservations) closesRoomOfPlaceholder(e *entry, now time.Time) bool {
	stay := rs.stayOf(e, runlimit.Run{}, now)
	return slices.ContainsFunc(rs.holds.of(e, hold.Placeholder.Is), func(h *hold.Hold) bool { return stay.Blocker(h.Pod)(h.Node()) != nil })
}

// obstructedSince returns the start of a reservation whose namespaces h keeps from one of their nodes, or zero.
func (rs *Reservations) obstructedSince(h *hold.Hold) time.Time {
	for _, w := range rs.inUse {
		if w.Nodes.Has(h.Node()) && !w.Namespaces.Has(h.Owner.Namespace) && !gang.Permanent(h.Pod) {
			return w.Start
		}
	}
	return time.Time{}
}

// makesWayAt is due for a gang that holds room on a node which is reserved for others now. It is zero for any other.
func (rs *Reservations) makesWayAt(e *entry) (at time.Time) {
	if len(rs.inUse) == 0 {
		return time.Time{}
	}
	for _, h := range rs.holds.of(e, hold.Any) {
		at = gang.Earliest(at, rs.obstructedSince(h))
	}
	return at
}

// makeWay ends those holds. The gang could not start in their room.
func (rs *Reservations) makeWay(e *entry, now time.Time) {
	obstructs := func(h *hold.Hold) bool { return !rs.obstructedSince(h).IsZero() }
	if slices.ContainsFunc(rs.holds.of(e, hold.Placeholder.Is), obstructs) {
		rs.placeholders.recheck(e, now)
	}
	rs.settler.giveUp(e, hold.Any, obstructs)
}

// stayIn returns the stay of pods that start now in a namespace.
func (rs *Reservations) stayIn(namespace string, limits runlimit.Run, now time.Time) calendar.Stay {
	return calendar.Stay{View: rs.calendar.View(), Namespace: namespace, From: now, By: now, Limits: limits}
}

// stayOf returns the stay of the members that a gang asks for. While it runs, those of its minimum may take the room that it has retained.
// A gang that restarts whole has no work there to save.
func (rs *Reservations) stayOf(e *entry, limits runlimit.Run, now time.Time) calendar.Stay {
	stay := rs.stayIn(e.Root.Namespace, limits, now)
	isForMinimum := e.lacksRoom() || e.idle()
	if stay.View == nil || !isForMinimum || !e.Running() {
		return stay
	}
	var pods []*corev1.Pod
	for _, h := range rs.holds.of(e, hold.Purpose.Retained) {
		pods = append(pods, h.Pod)
	}
	return stay.Retain(pods)
}

func (a *Attempt) calendarHasChanged() bool {
	return a.Stay.View != a.queue.Reservations.calendar.View()
}

// Closes describes a reservation that has closed one of the attempt's slots since its plan, or returns "". That can be a new one,
// or one that the members would no longer end before, because their volumes or devices have taken so long.
func (a *Attempt) Closes(now time.Time) string {
	stay := a.Stay.At(now)
	stay.View = a.queue.Reservations.calendar.View()
	if stay.View == nil {
		return ""
	}
	if r := plan.BlockerOf(stay, a.members); r != nil {
		return describeClosure(r)
	}
	// A member that joins a run has got the time that was left at the plan, however late it starts.
	stay.Limits = runlimit.Run{}
	return describeClosure(plan.BlockerOf(stay, withFixedLimits(a.members)))
}

// withFixedLimits returns the slots whose pods get a limit from their Team, as if they had asked for that.
func withFixedLimits(slots []plan.Slot) (fixed []plan.Slot) {
	for _, slot := range slots {
		if slot.Limit.Length > 0 {
			slot.Pod = slot.Limit.Applied(slot.Pod)
			slot.Pod.Annotations = nil
			fixed = append(fixed, slot)
		}
	}
	return fixed
}

func describeClosure(r *calendar.Reservation) string {
	if r == nil {
		return ""
	}
	return "it would be in the way of " + r.String()
}
