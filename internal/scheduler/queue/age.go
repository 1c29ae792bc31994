package queue

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const (
	// keepsAgeFor is how long after a run was cut short its next members still take over its place in line.
	keepsAgeFor = time.Hour
	// keepsWaitFor is how long a workload may be suspended and still be credited with the time that it had waited.
	// Kueue suspends one that waits for half an hour, and may admit it again only once others have ended.
	keepsWaitFor = 7 * 24 * time.Hour
)

// age is what a gang's past gives it in the order.
type age struct {
	// since is the time by which the gang waited for its latest run, or waits now.
	since time.Time
	// turn is the one with which that run began. It is zero if that is not known, and counts only for as long as since does.
	turn time.Time
	// interrupted is when that run last lost a member to a failure or an eviction. It is zero while the gang is whole.
	interrupted time.Time
	// devices is how many that run was given. A larger one has not waited that long. It is nil if another leader started the run.
	devices *int64
	// waitsFor, unless nil, is how many devices the gang is in line for. It is nil once the run has begun.
	waitsFor *int64
	// suspended is set, along with interrupted, if its workload was suspended while it waited. It lasts until the gang is in line again.
	suspended bool
}

// forNewRun returns the time by which a gang waits whose members were complete at the given time, and remembers it.
func (a *age) forNewRun(members []*member, completeAt time.Time) time.Time {
	if a.suspended {
		// The time that it has waited still counts, but only the first hour of the suspension does.
		uncounted := max(completeAt.Sub(a.interrupted)-keepsAgeFor, 0)
		*a = age{since: a.since.Add(uncounted), interrupted: completeAt, devices: a.devices}
	}
	asked := devicesOf(members)
	outgrown := a.devices != nil && asked > *a.devices
	if a.interrupted.IsZero() || completeAt.Sub(a.interrupted) > keepsAgeFor || outgrown {
		a.since = completeAt
		a.turn = time.Time{}
	}
	// While a suspension stops the groups one by one, the gang asks for less than it has waited for.
	a.waitsFor = new(max(asked, ptr.Deref(a.waitsFor, 0)))
	a.since = gang.Earliest(a.since, completeAt)
	return a.since
}

func devicesOf(members []*member) (sum int64) {
	byShape := map[gang.Shape]int64{}
	for _, m := range members {
		if _, known := byShape[m.shape]; !known {
			byShape[m.shape] = devicesOrClaims(m.pod)
		}
		sum += byShape[m.shape]
	}
	return sum
}

// noteRelease is for members that are about to bind.
func (a *age) noteRelease(slots []plan.Slot, beginsRun bool, turn time.Time) {
	if beginsRun {
		a.turn = turn
		a.devices = new(int64(0))
		a.waitsFor = nil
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

// formerAges carries a gang's age over the deletion or the stop of its groups: to the next gang of its lineage if it was cut short,
// and to its workload's next if it was suspended while it waited.
type formerAges struct {
	byLineage map[lineage]formerAge
	sweptAt   time.Time
}

type formerAge struct {
	age     age
	expires time.Time
}

type lineage struct{ namespace, name string }

// lineageOf falls back on the gang's name, which its workload's groups keep over a suspension.
func lineageOf(e *entry) lineage { return lineage{e.Root.Namespace, cmp.Or(e.Lineage, e.Root.Name)} }

// remember is for a gang whose groups change, and may be on their way out.
func (f *formerAges) remember(e *entry, now time.Time) {
	if !e.FollowsWorkload {
		return
	}
	f.sweep(now)
	key := lineageOf(e)
	switch a := e.history.age; {
	case a.suspended:
		f.byLineage[key] = formerAge{a, a.interrupted.Add(keepsWaitFor)}
	case a.waitsFor != nil && !e.Running():
		f.byLineage[key] = formerAge{age{since: a.since, interrupted: now, devices: a.waitsFor, suspended: true}, now.Add(keepsWaitFor)}
	case e.Lineage != "":
		f.byLineage[key] = formerAge{a, a.interrupted.Add(keepsAgeFor)}
	default:
		delete(f.byLineage, key)
	}
}

func (f *formerAges) sweep(now time.Time) {
	if f.byLineage == nil {
		f.byLineage = map[lineage]formerAge{}
	}
	if now.Sub(f.sweptAt) > keepsAgeFor {
		f.sweptAt = now
		maps.DeleteFunc(f.byLineage, func(_ lineage, former formerAge) bool { return now.After(former.expires) })
	}
}

// passOn is for a new gang. It leaves the age in place, because each PodGroup is a gang of its own until its GangGroup is seen.
func (f *formerAges) passOn(e *entry) {
	if former, found := f.byLineage[lineageOf(e)]; found && e.FollowsWorkload && e.Root.Created.Before(former.expires) {
		e.history.age = former.age
	}
}
