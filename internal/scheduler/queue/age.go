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

// membersHideItsAge reports whether the next leader could not tell the gang's age from the creation of its members.
func (e *entry) membersHideItsAge() bool {
	return e.precedence.Since.Before(e.asks.completeAt) || e.asks.mayHaveBeenGated
}

// noteRelease is for members that are about to bind.
func (e *entry) noteRelease(slots []plan.Slot) {
	if !e.Running() && !e.quorum.Continues {
		e.age.devices = new(int64(0))
	}
	if e.age.devices == nil {
		return
	}
	byShape := map[gang.Shape]int64{}
	for _, slot := range slots {
		if _, known := byShape[slot.Shape]; !known {
			byShape[slot.Shape] = devicesOrClaims(slot.Pod)
		}
		*e.age.devices += byShape[slot.Shape]
	}
}

// formerAges carries the age of a gang that was cut short to the next gang of its lineage.
type formerAges map[lineage]age

type lineage struct{ namespace, name string }

// keep is for a gang whose groups change, and may be on their way out.
func (f formerAges) keep(e *entry, now time.Time) {
	if e.Lineage == "" {
		return
	}
	f[lineage{e.Root.Namespace, e.Lineage}] = e.age
	maps.DeleteFunc(f, func(_ lineage, a age) bool { return now.Sub(a.interrupted) > keepsAgeFor })
}

// restore is for a new gang. It leaves the age in place, because each PodGroup is a gang of its own until its GangGroup is seen.
func (f formerAges) restore(e *entry) {
	if former, found := f[lineage{e.Root.Namespace, e.Lineage}]; found {
		e.age = former
	}
}

// noteInterruption is for a member that was on a node and has failed or been evicted, or will be replaced.
func (e *entry) noteInterruption(now time.Time) {
	// A gang that ran already when this process started has waited since the start of its run, at least.
	e.age.since = gang.Earliest(e.age.since, e.began())
	e.age.interrupted = now
}

// noteProgress remembers the minimum that a running gang has had.
func (e *entry) noteProgress() {
	switch {
	case !e.Running():
		e.forgetProgress()
	case e.quorum.Met() && e.quorum.Need() == 0:
		e.age.interrupted = time.Time{}
		e.restart.tornDown = false
		e.restart.outOfTime = false
		e.noteWhole()
	}
}

func (e *entry) noteWhole() {
	for i, g := range e.groups {
		g.reached = max(g.reached, e.Groups[i].MinMember)
		g.had = nil
	}
}

func (e *entry) forgetProgress() {
	e.inherited = false
	for _, g := range e.groups {
		g.reached = 0
		g.heldDevices = nil
		g.had = nil
	}
}

// repairing reports whether the members that the gang needs, if any, replace some that it has had.
func (e *entry) repairing() bool {
	return e.Running() && e.groups[0].reached > 0 && !e.minimumRaised()
}

// minimumRaised reports whether a running gang has been whole, and needs more members now than it did then.
func (e *entry) minimumRaised() bool {
	wasWhole := false
	larger := false
	for i, g := range e.groups {
		wasWhole = wasWhole || g.reached > 0
		larger = larger || e.Groups[i].MinMember > g.reached
	}
	return wasWhole && larger
}
