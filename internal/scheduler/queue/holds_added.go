package queue

import (
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// addedRoom is a gang's claim to the nodes that join the cluster while it waits. An autoscaler adds them one at a time,
// and younger pods would fill each before the last has come.
type addedRoom struct {
	// until is when the gang stops waiting for the other nodes. It is zero until the first is held.
	until time.Time
	// restsUntil is set once the gang has waited in vain. It holds no node that is added before then, so a gang for which
	// enough nodes never come does not idle each one that comes for others.
	restsUntil time.Time
}

// addedAfter returns the time after which a node must have been created for e to hold its room, or zero if e holds no such room.
func addedAfter(e *entry, now time.Time) time.Time {
	restsUntil := e.period.added.restsUntil
	if e.Policy.ReserveAfter < 0 || now.Before(restsUntil) {
		return time.Time{}
	}
	return gang.Latest(e.summary.completeAt, restsUntil)
}

// giveUpAddedRoom is for a gang that the added nodes have not let start in time.
func (p *plannedHolds) giveUpAddedRoom(e *entry, now time.Time) {
	e.period.added = addedRoom{restsUntil: now.Add(p.holds.maxHold)}
	p.holds.endAll(e, hold.Added.Is)
	p.phases.wake(e)
}
