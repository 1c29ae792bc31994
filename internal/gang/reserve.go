package gang

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// After a round that came to nothing, a gang stands back for a pause that doubles between these
// bounds, plus up to half as much in jitter.
const (
	firstPause = 5 * time.Second
	lastPause  = 5 * time.Minute
)

// round is one stretch of holding room by plan. It ends when the gang starts or a deadline passes,
// and only then: replanning, losing the room or changing the kind of hold extends nothing.
type round struct {
	// ends is maxHoldSeconds after the first hold. It is zero between rounds.
	ends time.Time
	// gatherEnds is the timeout of a NonStrict gang, while it does nothing but gather.
	gatherEnds time.Time
	victims    []*corev1.Pod
	// offered is set once the gang has had a turn while it was overdue.
	offered bool

	pauses      int
	pausedUntil time.Time
}

func (r *round) deadline() time.Time {
	if r.gatherEnds.IsZero() {
		return r.ends
	}
	return earliest(r.ends, r.gatherEnds)
}

func (r *round) over(now time.Time) bool { return !r.ends.IsZero() && !now.Before(r.deadline()) }

func (e *entry) overdue(now time.Time) bool {
	return e.policy.ReserveAfter >= 0 && e.quorum.Need() > 0 && now.Sub(e.rank.Since) >= e.policy.ReserveAfter
}

// reserve replaces the planned holds of t's gang with those of miss.
func (s *State) reserve(t *Turn, miss Miss, now time.Time) {
	e, kind := t.entry, t.Reserve
	if e.round.victims = miss.Victims; len(miss.Victims) > 0 {
		// This plan has room for every member, and must not lose some when another hold expires.
		kind = HoldPreemption
		s.dropKept(e, anyHold)
	}
	old, planned := e.holds.planned, s.plannedHolds(t, kind, miss.Slots, now)
	s.setPlanned(e, planned)

	// Only a real change wakes other gangs, or two holders would wake each other for ever.
	surplus := map[room]int{}
	if len(old) > 0 && len(planned) > 0 && old[0].Rank == t.Rank && old[0].Kind.firm() == kind.firm() {
		for _, h := range old {
			surplus[h.room()]++
		}
	} else if len(old) > 0 {
		s.announceFree(old[0])
	}
	for _, h := range planned {
		if surplus[h.room()]--; surplus[h.room()] < 0 {
			s.wakePlanners(h.Node(), func(other Hold) bool { return other.Gang != e.key && h.Blocks(other.Rank) })
		}
	}
	if i := slices.IndexFunc(old, func(h Hold) bool { return surplus[h.room()] > 0 }); i >= 0 {
		s.announceFree(old[i])
	}
	s.setAgeing(e, kind == HoldAgeing && len(planned) > 0)
}

// room is what a hold keeps from others.
type room struct {
	node  string
	shape Shape
}

func (h Hold) room() room { return room{h.Node(), h.Shape} }

// plannedHolds turns slots into holds of one kind, and starts the round with the first.
func (s *State) plannedHolds(t *Turn, kind HoldKind, slots []Slot, now time.Time) (holds []Hold) {
	e, kept := t.entry, map[room]int{}
	for h := range e.holds.kept {
		kept[h.room()]++
	}
	for _, slot := range slots {
		if r := (room{slot.Node, slot.Shape}); kept[r] > 0 {
			kept[r]--
		} else if slot.Free || kind != HoldGathering {
			holds = append(holds, Hold{
				Gang: e.key, Kind: kind, Pod: StandIn(slot.Pod, slot.Node), Shape: slot.Shape, Rank: t.Rank,
				Free: slot.Free || kind == HoldPreemption,
			})
		}
	}
	if len(holds) == 0 {
		return nil
	}
	if e.round.ends.IsZero() {
		e.round.ends = now.Add(s.maxHold())
	}
	if kind != HoldGathering {
		e.round.gatherEnds = time.Time{}
	} else if e.round.gatherEnds.IsZero() {
		e.round.gatherEnds = now.Add(e.policy.Timeout)
	}
	for i := range holds {
		holds[i].Until = e.round.deadline()
	}
	return holds
}

// setAgeing keeps to one ageing gang at a time.
func (s *State) setAgeing(e *entry, ages bool) {
	switch previous := s.ageing; {
	case ages && previous != e:
		s.ageing = e
		if previous != nil {
			s.dropPlanned(previous)
			s.wake(previous)
		}
	case !ages && previous == e:
		s.endAgeing()
	}
}

// endAgeing lets the next overdue gang age.
func (s *State) endAgeing() {
	previous := s.ageing
	s.ageing = nil
	for e := range s.waiters {
		if e != previous && e.round.offered {
			s.wake(e)
		}
	}
}

// endRound lets go of what e holds by plan, and makes it stand back. During the pause it still
// starts if all of it fits, but it neither holds nor evicts.
func (s *State) endRound(e *entry, now time.Time) {
	pause := doubled(firstPause, e.round.pauses, lastPause)
	pause += time.Duration(s.jitter.Int64N(int64(pause / 2)))
	e.round = round{pauses: e.round.pauses + 1, pausedUntil: now.Add(pause)}
	s.dropPlanned(e)
	s.wake(e)
}
