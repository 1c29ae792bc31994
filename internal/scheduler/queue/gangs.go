package queue

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// Gangs takes in the definitions of gangs, and the runs that their groups' status records.
type Gangs struct {
	registry   *registry
	phases     *phases
	holds      *holdBook
	idlers     *idlers
	settler    *settler
	effects    *Effects
	storedRun  func(group gang.Ref) gang.StoredRun
	formerAges formerAges
}

// Set takes in all the changes that one new version of an object has made to the gangs' definitions.
func (gs *Gangs) Set(changes []gang.Change, now time.Time) {
	var detached []*group
	for _, change := range changes {
		if e := gs.registry.gangs[change.Gang]; e != nil {
			detached = append(detached, e.groups...)
			gs.formerAges.remember(e, now)
			gs.detach(e, change.Definition)
		}
	}
	for _, change := range changes {
		if hasGroups(change.Definition) {
			gs.define(change.Definition, now)
		}
	}
	for _, g := range detached {
		switch {
		case g.entry != nil:
		case len(g.members) > 0:
			oldest := slices.MinFunc(slices.Collect(maps.Values(g.members)), byAge)
			gs.define(source.Undefined(g.ref, oldest.pod), now)
		default:
			delete(gs.registry.groups, g.ref)
		}
	}
}

func hasGroups(definition *gang.Definition) bool {
	return definition != nil && len(definition.Root.Leaves()) > 0
}

// detach parts a gang from its groups. Unless next is a new version of the same object, the gang is forgotten.
// A group that has been resumed counts as another object, whether or not its stop was seen. One that has only lost its resumeTime does not.
func (gs *Gangs) detach(e *entry, next *gang.Definition) {
	if e.Running() {
		gs.phases.wakeRefusedBy(refusedByGangs, e.ref())
	}
	for _, g := range e.groups {
		g.entry = nil
	}
	if !hasGroups(next) || next.Root.UID != e.Root.UID || next.Root.Created.After(e.Root.Created) {
		gs.settler.forget(e)
	}
}

// define adds a gang, or gives one its new definition.
func (gs *Gangs) define(definition *gang.Definition, now time.Time) {
	e := gs.registry.gangs[definition.Root.Ref]
	isNew := e == nil
	if isNew {
		e = &entry{}
		gs.registry.gangs[definition.Root.Ref] = e
	}
	hadSurplus := slices.ContainsFunc(e.Groups, func(group gang.Group) bool { return group.Members.Count(gang.Bound) > group.MinMember })
	if isNew || !definition.PromotedAt.Equal(e.PromotedAt) {
		e.promotedAt = atMost(definition.PromotedAt, now)
		if !isNew && !e.promotedAt.IsZero() {
			gs.effects.record(e.id(), corev1.EventTypeNormal, ReasonPromoted, "an administrator has given it the first turn of its priority")
		}
	}
	e.groups = nil
	e.Gang = gang.New(definition, func(ref gang.Ref) *gang.Members {
		g := gs.registry.group(ref)
		g.entry = e
		e.groups = append(e.groups, g)
		return &g.counts
	})
	if isNew {
		e.Adopt()
		gs.formerAges.passOn(e)
		gs.effects.tell(e, Added)
	}
	// The definition says which of the members are within a guarantee together.
	for m := range e.all {
		gs.registry.pods.changed.Insert(m.pod.UID)
	}
	// What was retained for a group that has left would be in the way of its own members.
	gs.holds.endWhere(e, hold.Purpose.Retained, func(h *hold.Hold) bool { return groupNamed(e, h.Group.Name) == nil })
	gs.settler.refresh(e, now)
	// A member of the growth may have come before the new minMember, and started as surplus. The others get their room all the same.
	if hadSurplus && e.growing() && e.quorum.Expected() > 0 && e.awaited.until.IsZero() {
		e.awaited = awaitedMembers{until: now.Add(gs.holds.limit(e, hold.Placeholder)), recheck: true}
		gs.settler.refresh(e, now)
	}
}

// FollowRun takes in the run that a group's status records now.
func (gs *Gangs) FollowRun(ref gang.Ref, now time.Time) {
	g := gs.registry.groups[ref]
	if g == nil {
		return
	}
	changed := g.counts.AdoptRun(gs.storedRun(ref))
	gs.idlers.noteTrouble(g.entry)
	if changed {
		gs.settler.refresh(g.entry, now)
	}
}

// RestoreRuns works out each gang's current run. It is called once, when all groups and pods have been listed.
func (gs *Gangs) RestoreRuns(now time.Time) {
	for _, e := range gs.registry.gangs {
		e.RestoreRun(gs.storedRun)
		// While the lists came in, a part of the gang may have looked whole.
		forgetProgress(e)
		gs.settler.refresh(e, now)
	}
}
