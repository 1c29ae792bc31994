package queue

import (
	"maps"
	"slices"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// TakeOver restores what the last leader has stored, by gang. It is called once, before this replica's first attempt.
// That is only a hint: whatever it says, no hold gets more time than a new one would.
func (q *Queue) TakeOver(stored map[gang.Ref]Durable, now time.Time) {
	q.line.open = true
	gangs := sortByName(slices.Collect(maps.Values(q.registry.gangs)))
	// The loans come first, because a gang that is evicted from borrowed room keeps none of it.
	for _, e := range gangs {
		if !e.idle() {
			q.loans.restore(e, stored[e.ref()].Loans)
		}
	}
	for _, e := range gangs {
		if e.Running() {
			e.history.inherited = true
			if !stored[e.ref()].AsksForMore && growthHasBegun(e) {
				e.ForgetMinimum()
			}
			q.settler.refresh(e, now)
		}
		q.placeholders.restore(e, now)
		if durable, found := stored[e.ref()]; found {
			q.restore(e, &durable, now)
		}
	}
	for _, e := range gangs {
		if e.Policy.Repair > 0 && e.Count(gang.Failed) > 0 {
			q.absent.holdForUnseenFailures(e, now)
			q.settler.expireRetained(e, now)
			q.settler.refresh(e, now)
		}
	}
	// The keys that the gangs got while the lists came in would let plain pods pass them.
	q.PlainPods.restore(now)
	q.book.Forget()
	q.Teams.restore(stored)
	q.phases.sortQueued()
	for _, e := range gangs {
		if stored[e.ref()].HeldRoom {
			q.holdOrder.restore(e, now)
		}
	}
	q.Teams.balance(now)
}

func (q *Queue) restore(e *entry, stored *Durable, now time.Time) {
	if !e.idle() {
		q.planned.restore(e, stored.Period, now)
		q.patience.restore(e, stored.Patience)
		restorePlace(e, stored, now)
	}
	e.history.runsAtLimit = stored.RunsAtLimit
	q.absent.restore(e, stored.Holds, now)
	if stored.Eviction != nil {
		q.Evictions.resume(e, stored.Eviction, now)
	}
	q.settler.refresh(e, now)
}

// growthHasBegun reports whether a gang that grows has had a member bound since all that it waits for were there. The last leader
// may then have stopped halfway through their binds.
func growthHasBegun(e *entry) bool {
	if !e.growing() || !e.Growing() || e.quorum.Present() < e.quorum.Need() {
		return false
	}
	var lastBind, lastCreation time.Time
	for m := range e.all {
		if m.onNode() {
			lastBind = gang.Latest(lastBind, m.counted().BoundAt)
		} else if m.pending() {
			lastCreation = gang.Latest(lastCreation, m.counted().Created)
		}
	}
	return !lastBind.Before(lastCreation)
}

// restorePlace gives a waiting gang its place in the order back.
func restorePlace(e *entry, stored *Durable, now time.Time) {
	if !stored.WaitingSince.IsZero() && !e.Running() {
		e.history.age = age{since: gang.Latest(stored.WaitingSince, e.Root.Created), interrupted: now}
		if !stored.Turn.IsZero() {
			e.history.age.turn = gang.Latest(stored.Turn, e.history.age.since)
		}
	}
	// Without the controller, nothing has stored the minimum that the gang has reached.
	if stored.AsksForMore && e.Running() && !e.Growing() {
		e.RestoreMinimum(gang.Group.Started)
	}
	if !stored.WaitingSince.IsZero() && e.Growing() {
		e.history.growth = growth{since: gang.Latest(stored.WaitingSince, e.Root.Created), size: sizeOf(e)}
	}
	for m := range e.all {
		if m.pending() {
			m.refusedAt = atMost(stored.BindRefusedAt, now)
		}
	}
}
