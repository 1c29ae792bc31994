package queue

import (
	"slices"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Commit gives the members their nodes. From here each is in a cycle, until it is bound or [Binds.Returned].
// It changes nothing and returns false if one of them is no longer pending.
func (a *Attempt) Commit(slots []plan.Slot) bool {
	registry := a.queue.registry
	members := make([]plan.Slot, 0, len(slots))
	var toCome []plan.Slot
	for _, slot := range slots {
		m := registry.members[slot.Pod.UID]
		switch {
		case slot.HeldAs != "":
			toCome = append(toCome, slot)
		case m == nil || m.group.entry != a.entry || !m.pending():
			return false
		default:
			slot.Limit = a.Stay.Limits.For(slot.Pod, a.Now)
			members = append(members, slot)
		}
	}
	a.members = members
	a.toCome = toCome
	a.queue.Binds.committed = len(members)
	for _, slot := range members {
		m := registry.members[slot.Pod.UID]
		m.node = slot.Node
		m.limit = slot.Limit
		registry.transition(m, commit)
	}
	return true
}

// Members returns the committed slots that are for members.
func (a *Attempt) Members() []plan.Slot { return a.members }

// slotsHeldAs returns the committed slots that are for pods to come, and are held for the given purpose.
func (a *Attempt) slotsHeldAs(purpose hold.Purpose) []plan.Slot {
	return slices.DeleteFunc(slices.Clone(a.toCome), func(slot plan.Slot) bool { return slot.HeldAs != purpose })
}

// Release is the point of no return, for when every committed member is reserved. If the gang
// is no longer whole with them, it changes nothing and returns false.
func (a *Attempt) Release(now time.Time) bool {
	q := a.queue
	e := a.entry
	if !a.current() || !a.completesGang() {
		return false
	}
	beginsRun := !e.Running() && !e.quorum.Continues
	e.history.noteRelease(a.members, beginsRun, a.Surplus, a.Key.Turn)
	a.noteGuarantee(a.members)
	q.phases.stopWaiting(e)
	if !a.Replaces && e.quorum.Continues {
		e.history.growth = growth{}
	}
	retriesBind := false
	var newcomers []*member
	for _, slot := range a.members {
		m := q.registry.members[slot.Pod.UID]
		m.releasedAt = now
		retriesBind = retriesBind || !m.refusedAt.IsZero()
		q.registry.transition(m, release)
		// The scheduler's cache counts the member now, so the hold for its retry has done its work.
		if held := q.holds.endFor(m, hold.Bind); held == nil {
			newcomers = append(newcomers, m)
			// Whatever room it had borrowed for an earlier bind has been given back.
			q.loans.endFor(m.pod.UID)
		}
	}
	e.backoff.noteRelease(retriesBind)
	e.earned.noteRelease(q.holds.has(e, hold.Purpose.Planned), now)
	q.holds.endAll(e, hold.Purpose.Planned)
	q.absent.takeUp(a, newcomers, now)
	q.line.noteRelease(e)
	q.loans.borrow(a.Claimant, a.members, a.Lent, a.Surplus || e.Independent, now)
	q.Binds.committed = 0
	e.period.reset()
	e.postponed = 0
	e.summary.dropMembers()
	a.Requeue(now)
	return true
}

// completesGang reports whether the committed members are all still assumed, and are all that their gang needs.
// Replacements need not be.
func (a *Attempt) completesGang() bool {
	registry := a.queue.registry
	e := a.entry
	committed := map[*group]int{}
	for _, slot := range a.members {
		m := registry.members[slot.Pod.UID]
		if m == nil || m.group.entry != e || m.state != assumed || !e.quorum.Admits(m.counted()) {
			return false
		}
		committed[m.group]++
	}
	for _, slot := range a.slotsHeldAs(hold.Placeholder) {
		ref, _ := source.GroupOf(slot.Pod)
		committed[registry.groups[ref]]++
	}
	needsAll := e.lacksRoom() && !e.repairing()
	for i, g := range e.groups {
		if needsAll && committed[g] < e.quorum.Groups[i].Need {
			return false
		}
	}
	return e.quorum.Met()
}
