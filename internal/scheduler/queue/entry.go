package queue

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// entry is one gang in the queue. Each of its parts has one owner, which is named here. Others may read it.
type entry struct {
	// Gangs sets these. groups has an element for each of Gang.Groups.
	gang.Gang
	groups []*group
	// promotedAt is the definition's, but no later than when this process learned of it.
	promotedAt time.Time

	// The settler works these out from the members. version counts the changes to those and to the definition.
	quorum  gang.Quorum
	version int

	// These belong to phases, which also has the summary made when it is needed.
	schedule
	summary summary

	// These belong to the line.
	diagnosis gang.Diagnosis
	place     place
	start     start

	// These belong to plannedHolds, Binds, patienceRules, absentPods, occupancy and Evictions.
	period   holdPeriod
	earned   earnedRoom
	patience patience
	awaited  awaitedMembers
	occupant occupant
	eviction *EvictionRecord

	// These belong to Teams and to charges. plannedWith is the verdict of its last attempt, and reclaimsLater is set
	// if that was too early to reclaim.
	guarantee     guarantee
	plannedWith   share.Verdict
	reclaimsLater bool
	surplus       sets.Set[types.UID]

	// history is what the gang's runs have left behind.
	history history
}

func (e *entry) ref() gang.Ref { return e.Root.Ref }

func (e *entry) id() gang.ID { return gang.ID{Ref: e.ref(), UID: e.Root.UID} }

// exists reports whether the gang has a group in the API server. Members may name one that does not exist, and a plain pod has none.
func (e *entry) exists() bool { return e.Root.UID != "" && !e.isPlainPod() }

func (e *entry) isPlainPod() bool { return e.Root.Kind == gang.KindPod }

// idle is true of a gang that needs no plan: it has no pending member, and no placeholder that needs room.
func (e *entry) idle() bool { return e.Count(gang.Pending) == 0 && !e.lacksRoom() }

// hasMembersToPlace is also true of a gang that runs and has surplus members pending.
func (e *entry) hasMembersToPlace() bool { return e.quorum.Met() && !e.idle() }

// lacksRoom is true of a gang that has the members for its minimum, and not yet the nodes.
func (e *entry) lacksRoom() bool {
	placeholdersNeedRoom := e.awaited.recheck && e.quorum.Expected() > 0
	return e.quorum.Met() && (e.quorum.Present() > 0 || placeholdersNeedRoom)
}

// repairing reports whether the members that the gang needs replace some that it has had.
func (e *entry) repairing() bool { return e.quorum.Step == gang.Repair }

// growing reports whether they come on top of the minimum that it has reached.
func (e *entry) growing() bool { return e.quorum.Step == gang.Grow }

// began returns when the current run did, or zero.
func (e *entry) began() time.Time { return e.groups[0].counts.Run().Began }

// promisedEnd returns when the current run has promised to end, or zero.
func (e *entry) promisedEnd() time.Time {
	switch {
	case e.began().IsZero():
		return time.Time{}
	case e.Policy.ExpectedRun == 0:
		return e.Policy.ExpectedEnd
	}
	return gang.Earliest(e.began().Add(e.Policy.ExpectedRun), e.Policy.ExpectedEnd)
}

// agesAt returns when the gang has waited long enough to age, or zero if it does not age. A promoted gang need not wait.
func (e *entry) agesAt() time.Time {
	if e.Policy.ReserveAfter < 0 || !e.lacksRoom() {
		return time.Time{}
	}
	if e.summary.key.Promoted != 0 {
		return e.summary.waitingSince
	}
	return e.summary.waitingSince.Add(e.Policy.ReserveAfter)
}

// all yields the gang's members, in no order.
func (e *entry) all(yield func(*member) bool) {
	for _, g := range e.groups {
		for _, m := range g.members {
			if !yield(m) {
				return
			}
		}
	}
}

// groupNamed returns one of the gang's groups, or nil.
func groupNamed(e *entry, name string) *group {
	if i := slices.IndexFunc(e.groups, func(g *group) bool { return g.ref.Name == name }); i >= 0 {
		return e.groups[i]
	}
	return nil
}

func sortByName(entries []*entry) []*entry {
	slices.SortFunc(entries, func(a, b *entry) int { return a.ref().Compare(b.ref()) })
	return entries
}

// isDue reports whether a deadline has come. A zero time is none.
func isDue(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }
