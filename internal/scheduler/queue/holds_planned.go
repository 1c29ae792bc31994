package queue

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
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

// holdPeriod is one stretch of holding room by plan. It ends when the gang starts or a deadline passes,
// and only then: neither a new plan nor losing the room extends it.
type holdPeriod struct {
	// kind and precedence are those of the planned holds, while there are any.
	kind       hold.Kind
	precedence gang.Precedence
	// agesUntil is maxAgeingSeconds after the first hold. It is zero between periods.
	agesUntil time.Time
	// until is maxHoldSeconds after the gang began to gather or preempt. It is zero while the gang ages.
	until time.Time
	// gathersUntil is the timeout of a NonStrict gang, while it does nothing but gather.
	gathersUntil time.Time
	// outageEnds is set while the gang keeps its ageing hold for a node that is cordoned or not ready. It is when it lets go.
	outageEnds time.Time
	// victims are the pods that the gang has evicted.
	victims           []*corev1.Pod
	triedWhileOverdue bool
	// takenBy describes a pod that Lockstep did not place and that has come to the room which the victims left.
	takenBy string

	pauses      int
	pausedUntil time.Time
}

// deadline is zero between periods.
func (p *holdPeriod) deadline() time.Time {
	return cmp.Or(gang.Earliest(p.until, p.gathersUntil), p.agesUntil)
}

func (p *holdPeriod) over(now time.Time) bool {
	return !p.deadline().IsZero() && !now.Before(p.deadline())
}

// endPause forgets a pause that has passed, and its cause.
func (p *holdPeriod) endPause() {
	if !p.pausedUntil.IsZero() {
		p.pausedUntil = time.Time{}
		p.takenBy = ""
	}
}

// room is what a hold keeps from others.
type room struct {
	node  string
	shape gang.Shape
}

func roomOf(h *hold.Hold) room { return room{h.Node(), h.Shape} }

// replacePlanned makes the slots of failure the planned holds of e, which has the given precedence.
func (r *holdRules) replacePlanned(e *entry, precedence gang.Precedence, failure *plan.Failure, now time.Time) {
	e.period.victims = failure.Victims
	if len(failure.Victims) > 0 {
		r.dropKeptFor(e, precedence, failure)
	}
	old := r.ledger.Of(e.ref(), hold.Kind.Planned)
	sameRight := e.period.precedence == precedence && e.period.kind == failure.HoldKind
	e.period.kind = failure.HoldKind
	e.period.precedence = precedence
	planned := r.holdsFor(e, failure, now)
	if len(old)+len(planned) == 0 {
		return
	}
	// Only a real change wakes other gangs, or two holders would wake each other for ever.
	unchanged := map[room]int{}
	for _, h := range old {
		r.ledger.Remove(h)
		if sameRight {
			unchanged[roomOf(h)]++
		}
	}
	grown := false
	for _, h := range planned {
		r.ledger.Add(h)
		unchanged[roomOf(h)]--
		if unchanged[roomOf(h)] < 0 {
			grown = true
			r.wakePlannersOn(h.Node(), func(other *hold.Hold) bool { return other.Gang != h.Gang && h.Precedes(other.Precedence) })
		}
	}
	if grown && failure.HoldKind == hold.Ageing {
		r.wakeAgeingAfter(precedence)
	}
	if i := slices.IndexFunc(old, func(h *hold.Hold) bool { return !sameRight || unchanged[roomOf(h)] > 0 || leavesMore(failure, h) }); i >= 0 {
		r.announceFree(old[i])
	}
}

// bridgesOutage reports whether e keeps the holds that it has, although its plan has found no room to hold.
func (r *holdRules) bridgesOutage(e *entry, failure *plan.Failure, now time.Time) bool {
	if failure.Outage {
		e.period.outageEnds = cmp.Or(e.period.outageEnds, now.Add(r.maxOutage))
	}
	if !failure.Outage || !now.Before(e.period.outageEnds) {
		e.period.outageEnds = time.Time{}
	}
	return !e.period.outageEnds.IsZero()
}

// dropKeptFor is for a plan that evicts.
func (r *holdRules) dropKeptFor(e *entry, precedence gang.Precedence, failure *plan.Failure) {
	// This plan has room for every member, and must not lose some of it when another hold expires.
	r.drop(e, hold.Kind.Kept, func(h *hold.Hold) bool {
		if precedence.Standing == gang.Surplus {
			return slices.ContainsFunc(failure.Slots, func(slot plan.Slot) bool { return slot.Pod.UID == h.Pod.UID })
		}
		return h.Kind != hold.MinResources || !e.Running()
	})
}

// leavesMore reports whether failure leaves others more than old did, though it holds the same room.
func leavesMore(failure *plan.Failure, old *hold.Hold) bool {
	return failure.Terms.LendsMore(old.Terms) ||
		slices.ContainsFunc(failure.Awaited[old.Node()], func(pod types.UID) bool { return !slices.Contains(old.Awaited, pod) })
}

// wakeAgeingAfter has the ageing gangs after the given precedence plan again, because they may have to give way.
func (r *holdRules) wakeAgeingAfter(precedence gang.Precedence) {
	for _, other := range r.holders() {
		if other.period.kind == hold.Ageing && precedence.Before(other.period.precedence) {
			r.phases.wake(other)
		}
	}
}

// holdsFor turns the slots of failure into holds of the period's kind, and starts the period with the first.
// It leaves out the room that is kept for the gang already.
func (r *holdRules) holdsFor(e *entry, failure *plan.Failure, now time.Time) (holds []*hold.Hold) {
	period := &e.period
	kept := map[room]int{}
	for _, h := range r.ledger.Of(e.ref(), hold.Kind.Kept) {
		kept[roomOf(h)]++
	}
	for _, slot := range failure.Slots {
		group, _ := source.GroupOf(slot.Pod)
		if key := (room{slot.Node, slot.Shape}); kept[key] > 0 && period.kind != hold.Preemption {
			kept[key]--
		} else if slot.Free || period.kind != hold.Gathering {
			holds = append(holds, &hold.Hold{
				Gang: e.ref(), Group: group, Kind: period.kind, Pod: gang.Assigned(slot.Pod, slot.Node), Shape: slot.Shape, Devices: slot.Devices,
				Precedence: period.precedence, Free: slot.Free || period.kind == hold.Preemption, Terms: failure.Terms, Awaited: failure.Awaited[slot.Node],
			})
		}
	}
	if len(holds) == 0 {
		return nil
	}
	period.agesUntil = gang.Earliest(period.agesUntil, now.Add(r.maxAgeing))
	period.until = gang.Earliest(period.until, now.Add(r.maxHold))
	if period.kind == hold.Ageing {
		period.until = time.Time{}
	}
	if period.kind != hold.Gathering {
		period.gathersUntil = time.Time{}
	} else if period.gathersUntil.IsZero() {
		period.gathersUntil = now.Add(e.Policy.Timeout)
	}
	for _, h := range holds {
		h.Until = period.deadline()
	}
	return holds
}

func (r *holdRules) dropPlanned(e *entry) { r.drop(e, hold.Kind.Planned, always) }

// endPeriod lets go of what e holds by plan, and makes it pause. During the pause it still starts
// if all of it fits, but it neither holds nor evicts.
func (r *holdRules) endPeriod(e *entry, now time.Time) {
	r.pause(e, doubled(firstPause, e.period.pauses, lastPause), now)
}

// noteIntruder is for a pod that has arrived on a node without regard to the holds there.
func (r *holdRules) noteIntruder(pod *corev1.Pod) {
	for h := range r.ledger.On(pod.Spec.NodeName) {
		if h.Kind == hold.Preemption {
			r.gangs[h.Gang].period.takenBy = fmt.Sprintf("%s, of the scheduler %s", gang.PodID(pod).DescribeTo(h.Gang.Namespace), pod.Spec.SchedulerName)
		}
	}
}

// backOff ends the period of a gang that would have to evict again. The other scheduler would fill that room too.
func (r *holdRules) backOff(e *entry, now time.Time) {
	takenBy := e.period.takenBy
	r.pause(e, doubled(firstPauseAfterTheft, e.period.pauses, lastPauseAfterTheft), now)
	e.period.takenBy = takenBy
}

func (r *holdRules) pause(e *entry, pause time.Duration, now time.Time) {
	pause += time.Duration(r.jitter.Int64N(int64(pause / 2)))
	e.period = holdPeriod{pauses: e.period.pauses + 1, pausedUntil: now.Add(pause)}
	r.dropPlanned(e)
	r.phases.wake(e)
}
