package gang

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Life says how a group's minMember follows its workload.
type Life uint8

const (
	// Fixed is for a minMember that is meant for a whole run. Members that have succeeded go on counting towards it.
	Fixed Life = iota
	// Batch is for one that is the number of pods which the workload wants to run now. A member that has succeeded
	// does not count, because either another pod follows it or minMember is lowered.
	Batch
	// Service is for a workload that never completes. Its pods are updated in place, and it keeps the minimum
	// that it has reached also while none of them runs.
	Service
)

// NoIndex is the Index of a member that its workload does not number.
const NoIndex = math.MaxInt64

// reached is the minimum that a group has had. It is zero until its gang has been whole.
type reached struct {
	known   bool
	members int
	// wasWhole is set if the gang has had that minimum since it last started.
	wasWhole bool
	// vacant holds the indexes of the members that it has lost since.
	vacant sets.Set[int64]
}

// Started returns the number of members that count towards the minimum while the run lasts.
func (g Group) Started() int {
	if g.Life == Batch {
		return g.Members.Count(Bound)
	}
	return g.Members.Count(Bound) + g.Members.Completed()
}

// Minimum returns how many members the group needs in order to work. That is less than MinMember while it has yet to grow to that.
func (g Group) Minimum() int {
	if g.Members.reached.known {
		return min(g.Members.reached.members, g.MinMember)
	}
	return g.MinMember
}

// Reached returns the minimum that the group has had, if a process that starts now would need to know it, and otherwise 0.
func (g Group) Reached() int {
	if r := g.Members.reached; r.wasWhole || r.members < g.MinMember {
		return r.members
	}
	return 0
}

// WasWhole reports whether the gang runs, and has had its minimum since it started.
func (g Gang) WasWhole() bool {
	return slices.ContainsFunc(g.Groups, func(group Group) bool { return group.Members.reached.wasWhole })
}

// Growing reports whether some group's MinMember is above the minimum that it has reached.
func (g Gang) Growing() bool {
	return slices.ContainsFunc(g.Groups, func(group Group) bool { return group.Minimum() < group.MinMember })
}

// Intact reports whether the gang runs, and every group has the minimum that it has reached.
func (g Gang) Intact() bool { return g.WasWhole() && g.hasStarted() }

func (g Gang) hasStarted() bool {
	return g.Running() && !slices.ContainsFunc(g.Groups, func(group Group) bool { return group.Started() < group.Minimum() })
}

// NoteMinimum brings the minimum that the gang has reached up to date. It is called after any change of its definition or its members.
func (g Gang) NoteMinimum() {
	hasServed := func(group Group) bool { return group.Life == Service && group.Members.reached.members > 0 }
	goesOn := g.Running() || slices.ContainsFunc(g.Groups, hasServed)
	if g.Root.UID == "" || !goesOn {
		g.ForgetMinimum()
		return
	}
	becomesWhole := g.Obstacle.Reason == "" && g.hasStarted()
	staysWhole := g.Running() && g.WasWhole()
	for _, group := range g.Groups {
		r := &group.Members.reached
		r.wasWhole = becomesWhole || staysWhole
		if r.wasWhole {
			r.known = true
			r.members = max(r.members, group.Started())
		}
		r.members = min(r.members, group.MinMember)
		if !r.wasWhole || group.Started() >= r.members {
			r.vacant = nil
		}
	}
}

// ForgetMinimum has the gang need all of its minMember, as one that has yet to start does.
func (g Gang) ForgetMinimum() {
	for _, group := range g.Groups {
		group.Members.reached = reached{}
	}
}

// RestoreMinimum takes each group to have reached the given minimum. If that is 0 for all, the gang has not been whole.
func (g Gang) RestoreMinimum(reachedBy func(Group) int) {
	for _, group := range g.Groups {
		n := reachedBy(group)
		group.Members.reached = reached{known: n > 0, members: n, wasWhole: n > 0}
	}
	g.NoteMinimum()
}

// Adopt is for a gang whose groups have just been made. A service that has members running already has reached as many.
func (g Gang) Adopt() {
	isService := slices.ContainsFunc(g.Groups, func(group Group) bool { return group.Life == Service })
	if isService && g.Running() && !g.WasWhole() {
		g.RestoreMinimum(Group.Started)
	}
}

// AwaitsIndexes reports whether the gang waits for the very members that it has lost, so that its growth cannot take their place.
func (g Gang) AwaitsIndexes() bool {
	return slices.ContainsFunc(g.Groups, func(group Group) bool { return group.Members.reached.vacant.Len() > 0 })
}

// ForgetIndexes lets any member take the place of one that is lost.
func (g Gang) ForgetIndexes() {
	for _, group := range g.Groups {
		group.Members.reached.vacant = nil
	}
}

// noteChange follows one member from its old version to its new one. Either may be nil.
func (r *reached) noteChange(old, m *Member) {
	wasBound := old != nil && old.State == Bound
	isBound := m != nil && m.State == Bound
	succeeded := m != nil && m.State == Succeeded
	switch {
	case isBound:
		r.vacant.Delete(m.Index)
	case wasBound && !succeeded && r.wasWhole:
		if r.vacant == nil {
			r.vacant = sets.New[int64]()
		}
		r.vacant.Insert(old.Index)
	}
}

// replaces reports whether a pending member takes the place of a lost one, and is no part of the group's growth.
// Any member may if the lost ones had no index, or were lost before this process started.
func (g Group) replaces(m *Member) bool {
	vacant := g.Members.reached.vacant
	return vacant.Has(m.Index) || vacant.Has(NoIndex) || vacant.Len() < g.Minimum()-g.Started()
}
