package queue

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// After a hold period that came to nothing, a gang pauses for a time that doubles between these
// bounds, plus up to half as much in jitter.
const (
	firstPause = 5 * time.Second
	lastPause  = 5 * time.Minute
	// These are the bounds after another scheduler has taken the room for which the gang had evicted.
	firstPauseAfterTheft = 30 * time.Second
	lastPauseAfterTheft  = time.Hour
)

// Period is the deadlines of one stretch of holding room by plan, or of the pause after it. The stretch ends
// when the gang starts or a deadline passes, and only then: neither a new plan nor losing the room extends it.
type Period struct {
	// AgesUntil is maxAgeingSeconds after the first hold. It is zero between periods.
	AgesUntil time.Time
	// HoldsUntil is maxHoldSeconds after the gang began to gather or preempt. It is zero while the gang ages.
	HoldsUntil time.Time
	// GathersUntil is the timeout of a NonStrict gang, while it does nothing but gather.
	GathersUntil time.Time
	// Pauses counts the periods that have come to nothing.
	Pauses      int
	PausedUntil time.Time
}

type holdPeriod struct {
	Period
	// purpose and key are those of the planned holds, while there are any.
	purpose hold.Purpose
	key     order.Key
	// outageEnds is set while the gang keeps its ageing hold for a node that is cordoned or not ready. It is when it lets go.
	outageEnds time.Time
	// victims are the pods that the gang has evicted.
	victims           []*corev1.Pod
	triedWhileOverdue bool
	// takenBy describes a pod that Lockstep did not place and that has come to the room which the victims left.
	takenBy string
	// added has deadlines of its own, which a pause leaves as they are.
	added addedRoom
}

// deadline is zero between periods.
func (p *holdPeriod) deadline() time.Time {
	return cmp.Or(gang.Earliest(p.HoldsUntil, p.GathersUntil), p.AgesUntil)
}

// underWay is true from the first hold by plan until the gang starts or gives up.
func (p *holdPeriod) underWay() bool { return !p.AgesUntil.IsZero() || !p.added.until.IsZero() }

func (p *holdPeriod) reset() { *p = holdPeriod{} }

func (p *holdPeriod) forgetVictims() { p.victims = nil }

// endPause forgets a pause that has passed, and its cause.
func (p *holdPeriod) endPause(now time.Time) {
	if isDue(p.PausedUntil, now) {
		p.PausedUntil = time.Time{}
		p.takenBy = ""
	}
}

// plannedHolds holds the room that a plan has found for a gang which cannot start yet.
type plannedHolds struct {
	holds  *holdBook
	phases *phases
	order  *holdOrder
	// maxOutage is how long an ageing hold outlasts the loss of a node that it needs.
	maxOutage time.Duration
	jitter    *rand.Rand
}

func newPlannedHolds(config Config, holds *holdBook, phases *phases, order *holdOrder) *plannedHolds {
	return &plannedHolds{
		holds:     holds,
		phases:    phases,
		order:     order,
		maxOutage: seconds(config.Args.ReserveAfterSeconds),
		jitter:    rand.New(rand.NewPCG(config.Seed, 0)), //nolint:gosec // Jitter is no secret.
	}
}

// follow makes the slots of a decision the planned holds of e, which was planned with the given key.
func (p *plannedHolds) follow(e *entry, key order.Key, overdue bool, d *plan.Decision, now time.Time) {
	e.period.triedWhileOverdue = overdue
	if p.bridgesOutage(e, d, now) || d.Obstacle == plan.AwaitsVictims {
		return
	}
	e.period.victims = d.Victims
	e.period.purpose = d.Purpose()
	e.period.key = key
	// Its turn may have moved during the plan.
	e.period.key.Share = e.summary.key.Share
	if d.Action == plan.Evict {
		p.supersedeRetained(e, d)
	}
	if d.Purpose() == hold.Ageing {
		p.supersedePlaceholders(e, d)
	}
	aged := p.holds.of(e, hold.Ageing.Is)
	change := p.holds.ledger.Replace(e.ref(), hold.Purpose.Planned, p.holdsFor(e, d, now))
	// Only a real change wakes other gangs, or two holders would wake each other for ever.
	for _, h := range change.Taken {
		p.wakeOn(h.Node(), func(other *hold.Hold) bool { return other.Owner != h.Owner && !h.YieldsTo(p.phases.ranking, other.Key) })
	}
	// A Team's fence can change the nodes that the gang closes to the ageing of others, while it holds the same room.
	hasOtherPool := len(aged) > 0 && d.Purpose() == hold.Ageing && !aged[0].Terms.Nodes.Equal(d.Ageing.Terms.Nodes)
	if hasOtherPool {
		p.holds.announce(aged)
	}
	if hasOtherPool || (len(change.Taken) > 0 && d.Purpose() == hold.Ageing) {
		p.wakeAgeingAfter(e.period.key)
	}
	p.holds.announce(change.Freed)
}

// bridgesOutage reports whether e keeps the holds that it has, although its plan has found no room to hold.
func (p *plannedHolds) bridgesOutage(e *entry, d *plan.Decision, now time.Time) bool {
	if d.Obstacle == plan.Outage {
		e.period.outageEnds = cmp.Or(e.period.outageEnds, now.Add(p.maxOutage))
	}
	if d.Obstacle != plan.Outage || isDue(e.period.outageEnds, now) {
		e.period.outageEnds = time.Time{}
	}
	return !e.period.outageEnds.IsZero()
}

// supersedeRetained is for a plan that evicts. That has room for every member, and must not lose some of it when another hold expires.
func (p *plannedHolds) supersedeRetained(e *entry, d *plan.Decision) {
	p.holds.endWhere(e, hold.Purpose.Retained, func(h *hold.Hold) bool {
		if e.period.key.Standing == order.Surplus {
			return slices.ContainsFunc(d.Slots, func(slot plan.Slot) bool { return slot.Pod.UID == h.Pod.UID })
		}
		return h.Purpose != hold.MinResources || !e.Running()
	})
}

// supersedePlaceholders is for a plan that ages. It ends the holds of placeholders whose room is not free any more, or is not where the plan
// puts them. The gang then waits for that room as any ageing gang does, and lends what it cannot use yet.
func (p *plannedHolds) supersedePlaceholders(e *entry, d *plan.Decision) {
	free := map[shapeOnNode]int{}
	for _, slot := range d.Slots {
		if slot.Free {
			free[shapeOnNode{slot.Node, slot.Shape}]++
		}
	}
	p.holds.endWhere(e, hold.Placeholder.Is, func(h *hold.Hold) bool {
		room := shapeOnNode{h.Node(), h.Shape}
		free[room]--
		return free[room] < 0
	})
}

// shapeOnNode is room for one pod, whichever pod that is.
type shapeOnNode struct {
	node  string
	shape gang.Shape
}

// holdsFor turns the slots of a decision into holds, and starts the period with the first. It leaves out the room that the gang has retained.
func (p *plannedHolds) holdsFor(e *entry, d *plan.Decision, now time.Time) (holds []*hold.Hold) {
	purpose := d.Purpose()
	retained := map[shapeOnNode]int{}
	for _, h := range p.holds.of(e, hold.Purpose.Retained) {
		retained[shapeOnNode{h.Node(), h.Shape}]++
	}
	for _, slot := range d.Slots {
		room := shapeOnNode{slot.Node, slot.Shape}
		switch {
		case retained[room] > 0 && purpose != hold.Preemption:
			retained[room]--
		case slot.Free || purpose != hold.Gathering:
			holds = append(holds, newPlanned(e, d, slot, now))
		}
	}
	if len(holds) == 0 {
		return nil
	}
	until := p.setDeadlines(e, now)
	p.order.noteHolds(e, purpose, holds, now)
	for _, h := range holds {
		h.Until = until
		h.Key = e.period.key
	}
	return holds
}

func newPlanned(e *entry, d *plan.Decision, slot plan.Slot, now time.Time) *hold.Hold {
	group, _ := source.GroupOf(slot.Pod)
	h := &hold.Hold{
		Owner:   e.id(),
		Group:   group,
		Purpose: d.Purpose(),
		Pod:     gang.Assigned(slot.Pod, slot.Node),
		Shape:   slot.Shape,
		Devices: slot.Devices,
		Free:    slot.Free || d.Action == plan.Evict,
		Created: now,
	}
	if ageing := d.Ageing; ageing != nil {
		h.From = ageing.From
		h.Terms = ageing.Terms
		h.Awaited = ageing.Awaited[slot.Node]
	}
	return h
}

// setDeadlines starts the clocks that the period's purpose calls for, and stops the others. A clock that runs is not set back.
// It returns when the holds end.
func (p *plannedHolds) setDeadlines(e *entry, now time.Time) time.Time {
	period := &e.period
	start := func(until time.Time, purpose hold.Purpose) time.Time {
		return gang.Earliest(until, now.Add(p.holds.limit(e, purpose)))
	}
	if period.purpose == hold.Added {
		period.added.until = start(period.added.until, hold.Added)
		return period.added.until
	}
	period.AgesUntil = start(period.AgesUntil, hold.Ageing)
	period.HoldsUntil = start(period.HoldsUntil, hold.Preemption)
	if period.purpose == hold.Ageing {
		period.HoldsUntil = time.Time{}
	}
	period.GathersUntil = cmp.Or(period.GathersUntil, now.Add(p.holds.limit(e, hold.Gathering)))
	if period.purpose != hold.Gathering {
		period.GathersUntil = time.Time{}
	}
	return period.deadline()
}

// wakeOn has the gangs plan again whose planned holds on node match.
func (p *plannedHolds) wakeOn(node string, match func(*hold.Hold) bool) {
	for _, e := range p.holds.holdersOn(node, func(h *hold.Hold) bool { return h.Purpose.Planned() && match(h) }) {
		p.phases.wake(e)
	}
}

// wakeAgeingAfter has the ageing gangs after the given key plan again, because they may have to give way.
func (p *plannedHolds) wakeAgeingAfter(key order.Key) {
	for other := range p.holds.holders {
		if other.period.purpose == hold.Ageing && p.phases.ranking.Before(key, other.period.key) {
			p.phases.wake(other)
		}
	}
}

// noteIntruder is for a pod that has arrived on a node without regard to the holds there.
func (p *plannedHolds) noteIntruder(pod *corev1.Pod) {
	for _, e := range p.holds.holdersOn(pod.Spec.NodeName, func(h *hold.Hold) bool { return h.Purpose == hold.Preemption }) {
		e.period.takenBy = fmt.Sprintf("%s, of the scheduler %s", gang.PodID(pod).DescribeTo(e.Root.Namespace), pod.Spec.SchedulerName)
	}
}

// endPeriod lets go of what e holds by plan, and makes it pause. During the pause it still starts
// if all of it fits, but it neither holds nor evicts.
func (p *plannedHolds) endPeriod(e *entry, now time.Time) {
	p.pause(e, doubled(firstPause, e.period.Pauses, lastPause), now)
}

// backOff ends the period of a gang that would have to evict again. The other scheduler would fill that room too.
func (p *plannedHolds) backOff(e *entry, now time.Time) {
	takenBy := e.period.takenBy
	p.pause(e, doubled(firstPauseAfterTheft, e.period.Pauses, lastPauseAfterTheft), now)
	e.period.takenBy = takenBy
}

func (p *plannedHolds) pause(e *entry, pause time.Duration, now time.Time) {
	pause += time.Duration(p.jitter.Int64N(int64(pause / 2)))
	e.period = holdPeriod{Period: Period{Pauses: e.period.Pauses + 1, PausedUntil: now.Add(pause)}, added: e.period.added}
	p.holds.endAll(e, hold.Purpose.Planned)
	p.phases.wake(e)
}

// restore takes over the last leader's deadlines. The next plan makes the holds again.
func (p *plannedHolds) restore(e *entry, stored Period, now time.Time) {
	e.period = holdPeriod{Period: Period{
		AgesUntil:    atMost(stored.AgesUntil, now.Add(p.holds.limit(e, hold.Ageing))),
		HoldsUntil:   atMost(stored.HoldsUntil, now.Add(p.holds.limit(e, hold.Preemption))),
		GathersUntil: atMost(stored.GathersUntil, now.Add(p.holds.limit(e, hold.Gathering))),
		PausedUntil:  atMost(stored.PausedUntil, now.Add(2*lastPauseAfterTheft)),
		Pauses:       stored.Pauses,
	}}
}

// atMost bounds a stored time. One that is zero stays so.
func atMost(stored, bound time.Time) time.Time {
	if stored.After(bound) {
		return bound
	}
	return stored
}
