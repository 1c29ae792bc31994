package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
	effects      *Effects
}

// Set records the named reservation as it is now, with nil if it is gone.
func (rs *Reservations) Set(name string, reservation *calendar.Reservation, now time.Time) {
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

// stayIn returns the stay of pods that start now in a namespace.
func (rs *Reservations) stayIn(namespace string, limits runlimit.Run, now time.Time) calendar.Stay {
	return calendar.Stay{View: rs.calendar.View(), Namespace: namespace, From: now, By: now, Limits: limits}
}

// stayOf returns the stay of the members that a gang asks for. Those of its minimum may take the room that it has retained.
func (rs *Reservations) stayOf(e *entry, limits runlimit.Run, now time.Time) calendar.Stay {
	stay := rs.stayIn(e.Root.Namespace, limits, now)
	isForMinimum := e.lacksRoom() || e.idle()
	if stay.View != nil && isForMinimum && rs.holds.has(e, hold.Purpose.Retained) {
		stay.Retained = sets.KeySet(hold.GroupByNode(rs.holds.of(e, hold.Purpose.Retained)))
	}
	return stay
}

func (a *Attempt) calendarHasChanged() bool {
	return a.Stay.View != a.queue.Reservations.calendar.View()
}

// Closes describes a reservation that has closed one of the attempt's slots since its plan, or returns "". That can be a new one,
// or one that the members would no longer end before, because their volumes or devices have taken so long.
func (a *Attempt) Closes(now time.Time) string {
	stay := a.Stay.At(now)
	stay.View = a.queue.Reservations.calendar.View()
	return describeClosure(plan.BlockerOf(stay, a.members))
}

func describeClosure(r *calendar.Reservation) string {
	if r == nil {
		return ""
	}
	return "it would be in the way of " + r.String()
}
