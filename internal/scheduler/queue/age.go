package queue

import (
	"maps"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// keepsAgeFor is how long after a run was cut short its next members still take over its place in line.
const keepsAgeFor = time.Hour

// age is what a gang's past gives it in the order.
type age struct {
	// since is the time by which the gang waited for its latest run, or waits now.
	since time.Time
	// interrupted is when that run last lost a member to a failure or an eviction. It is zero while the gang is whole.
	interrupted time.Time
	// devices is how many that run was given. A larger one has not waited that long. It is nil if another leader started the run.
	devices *int64
}

// forNewRun returns the time by which a gang waits whose members were complete at the given time, and remembers it.
func (a *age) forNewRun(members []*member, completeAt time.Time) time.Time {
	if a.interrupted.IsZero() || completeAt.Sub(a.interrupted) > keepsAgeFor || a.isOutgrownBy(members) {
		a.since = completeAt
	}
	a.since = gang.Earliest(a.since, completeAt)
	return a.since
}

func (a *age) isOutgrownBy(members []*member) bool {
	if a.devices == nil {
		return false
	}
	var asked int64
	for _, m := range members {
		asked += devicesOrClaims(m.pod)
	}
	return asked > *a.devices
}

// noteRelease is for members that are about to bind.
func (a *age) noteRelease(slots []plan.Slot, beginsRun bool) {
	if beginsRun {
		a.devices = new(int64(0))
	}
	if a.devices == nil {
		return
	}
	byShape := map[gang.Shape]int64{}
	for _, slot := range slots {
		if _, known := byShape[slot.Shape]; !known {
			byShape[slot.Shape] = devicesOrClaims(slot.Pod)
		}
		*a.devices += byShape[slot.Shape]
	}
}

// noteInterruption is for a member that was on a node and has failed or been evicted, or will be replaced. Its run began at the given time.
func (a *age) noteInterruption(began, now time.Time) {
	// A gang that ran already when this process started has waited since the start of its run, at least.
	a.since = gang.Earliest(a.since, began)
	a.interrupted = now
}

// formerAges carries the age of a gang that was cut short to the next gang of its lineage.
type formerAges map[lineage]age

type lineage struct{ namespace, name string }

// remember is for a gang whose groups change, and may be on their way out.
func (f formerAges) remember(e *entry, now time.Time) {
	if e.Lineage == "" {
		return
	}
	f[lineage{e.Root.Namespace, e.Lineage}] = e.history.age
	maps.DeleteFunc(f, func(_ lineage, a age) bool { return now.Sub(a.interrupted) > keepsAgeFor })
}

// passOn is for a new gang. It leaves the age in place, because each PodGroup is a gang of its own until its GangGroup is seen.
func (f formerAges) passOn(e *entry) {
	if former, found := f[lineage{e.Root.Namespace, e.Lineage}]; found {
		e.history.age = former
	}
}
