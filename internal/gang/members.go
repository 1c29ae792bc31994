package gang

import (
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Members holds the members of one group, and counts those of the current run. The zero value is empty.
// Members are added and changed through [Gang.SetMember], because that can begin a run.
type Members struct {
	byUID map[types.UID]runMember
	run   Run
	// adoptedCleanedUp is the other binary's count of this run's cleaned-up members.
	adoptedCleanedUp int
	reached          reached

	counts  [podStates]int
	earlier int
	// pendingBy and endedBy count, by controller, the members that are pending and those that ran and ended.
	pendingBy, endedBy map[types.UID]int
	// revisions counts the members that are pending or bound, by their revision if they have one.
	revisions map[string]int
	// ready counts the members that are so. troubled holds the bound members that have a [Trouble], and stopping the lost ones that are being deleted.
	ready              int
	troubled, stopping sets.Set[types.UID]
	backoffs           jobBackoffs
}

type runMember struct {
	*Member
	// earlier is set for a member that had ended when the current run began.
	earlier bool
	// succeeded stays set while a member that has succeeded is cleaned up.
	succeeded bool
	// readyUnseen is set for a member that has been ready while this process was not watching.
	// The others may have been ready at the same time, so it counts as ready from then on.
	readyUnseen bool
	outcome     jobOutcome
}

// Get returns the member with that UID, of any run, or nil. It must not be changed.
func (ms *Members) Get(uid types.UID) *Member { return ms.byUID[uid].Member }

// Len returns the number of members, of any run and in any state.
func (ms *Members) Len() int { return len(ms.byUID) }

// Count returns the number of members of the current run that are in any of the states.
func (ms *Members) Count(states ...PodState) (n int) {
	for _, state := range states {
		n += ms.counts[state]
	}
	return n
}

// Earlier returns the number of members of earlier runs that still exist and are not being deleted.
func (ms *Members) Earlier() int { return ms.earlier }

// Completed returns the number of members that have succeeded in this run, whether or not they still exist.
func (ms *Members) Completed() int { return ms.Count(Succeeded) + ms.Run().CleanedUp }

// Current yields the members of the current run, in no order. They must not be changed.
func (ms *Members) Current() iter.Seq[*Member] {
	return func(yield func(*Member) bool) {
		for _, m := range ms.byUID {
			if !m.earlier && !yield(m.Member) {
				return
			}
		}
	}
}

// Delete forgets a member that is gone, or has left the group.
func (ms *Members) Delete(uid types.UID) {
	old, found := ms.byUID[uid]
	if !found {
		return
	}
	ms.noteUnseenEnd(old)
	ms.reached.noteChange(old.Member, nil)
	ms.tally(old, -1)
	delete(ms.byUID, uid)
	if old.State == Succeeded && !old.earlier {
		ms.run.CleanedUp++
	}
}

// Clone returns a copy that later changes do not reach.
func (ms *Members) Clone() *Members {
	clone := *ms
	clone.byUID = maps.Clone(ms.byUID)
	clone.reached.vacant = maps.Clone(ms.reached.vacant)
	clone.pendingBy = maps.Clone(ms.pendingBy)
	clone.endedBy = maps.Clone(ms.endedBy)
	clone.revisions = maps.Clone(ms.revisions)
	clone.troubled = maps.Clone(ms.troubled)
	clone.stopping = maps.Clone(ms.stopping)
	clone.backoffs.byJob = maps.Clone(ms.backoffs.byJob)
	return &clone
}

func (ms *Members) set(m *Member) {
	old, found := ms.byUID[m.UID]
	cleanedUp := found && old.State == Succeeded && m.State != Succeeded
	completesLate := found && !old.succeeded && m.CompletedWhileDeleted()
	if !old.earlier && (cleanedUp || completesLate) {
		ms.run.CleanedUp++
	}
	ms.reached.noteChange(old.Member, m)
	seenReady := found && old.HasBeenReady
	wasReadyUnseen := m.HasBeenReady && !m.Ready && !seenReady
	ms.put(runMember{
		Member:      m,
		earlier:     old.earlier,
		succeeded:   old.succeeded || m.State == Succeeded || completesLate,
		readyUnseen: old.readyUnseen || wasReadyUnseen,
		outcome:     ms.noteJobOutcome(old, m),
	})
}

func (ms *Members) put(m runMember) {
	if ms.byUID == nil {
		ms.byUID = map[types.UID]runMember{}
		ms.pendingBy = map[types.UID]int{}
		ms.endedBy = map[types.UID]int{}
		ms.revisions = map[string]int{}
		ms.troubled = sets.New[types.UID]()
		ms.stopping = sets.New[types.UID]()
	}
	if old, found := ms.byUID[m.UID]; found {
		ms.tally(old, -1)
	}
	ms.byUID[m.UID] = m
	ms.tally(m, 1)
}

func (ms *Members) tally(m runMember, delta int) {
	if m.earlier {
		if m.State != Terminating {
			ms.earlier += delta
		}
		return
	}
	ms.counts[m.State] += delta
	ms.tallyHealth(m, delta)
	active := m.State == Pending || m.State == Bound
	if m.Revision != "" && active {
		addCount(ms.revisions, m.Revision, delta)
	}
	switch {
	case m.Controller == "":
	case m.State == Pending:
		addCount(ms.pendingBy, m.Controller, delta)
	case m.State == Succeeded, m.State == Failed && m.Node != "":
		addCount(ms.endedBy, m.Controller, delta)
	}
}

func (ms *Members) tallyHealth(m runMember, delta int) {
	if m.ready() {
		ms.ready += delta
	}
	if delta < 0 {
		ms.troubled.Delete(m.UID)
		ms.stopping.Delete(m.UID)
		return
	}
	if m.State == Bound && m.Trouble.Category != NoTrouble {
		ms.troubled.Insert(m.UID)
	}
	if m.stopping() {
		ms.stopping.Insert(m.UID)
	}
}

func addCount[K comparable](counts map[K]int, key K, delta int) {
	counts[key] += delta
	if counts[key] == 0 {
		delete(counts, key)
	}
}
