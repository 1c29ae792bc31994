package queue

import (
	"maps"
	"slices"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// SetGangs takes in all the changes that one event has made to the gangs' definitions.
func (q *Queue) SetGangs(changes []gang.Change, now time.Time) {
	var detached []*group
	for _, change := range changes {
		if e := q.gangs[change.Gang]; e != nil {
			detached = append(detached, e.groups...)
			q.formerAges.keep(e, now)
			q.detach(e, change.Definition)
		}
	}
	for _, change := range changes {
		if hasGroups(change.Definition) {
			q.define(change.Definition, now)
		}
	}
	for _, g := range detached {
		switch {
		case g.entry != nil:
		case len(g.members) > 0:
			q.define(source.Undefined(g.ref, slices.MinFunc(slices.Collect(maps.Values(g.members)), byAge).pod), now)
		default:
			delete(q.groups, g.ref)
		}
	}
}

func hasGroups(definition *gang.Definition) bool {
	return definition != nil && len(definition.Root.Leaves()) > 0
}

// detach parts a gang from its groups. Unless next is a new version of the same object, the gang is forgotten.
func (q *Queue) detach(e *entry, next *gang.Definition) {
	if e.Running() {
		q.phases.wakeAll(blockerGangs, e.ref())
	}
	for _, g := range e.groups {
		g.entry = nil
	}
	if !hasGroups(next) || next.Root.UID != e.Root.UID {
		q.forget(e)
	}
}

func (q *Queue) forget(e *entry) {
	q.forgiveLoans(e)
	q.followBroken(e, false)
	delete(q.idlers.neverRan, e)
	q.quotas.short.Delete(e.Root.Namespace, e)
	q.holds.dropPlanned(e)
	q.holds.drop(e, hold.Kind.Kept, always)
	q.phases.forget(e)
	q.reporter.forget(e)
	delete(q.gangs, e.ref())
}

// define adds a gang, or gives one its new definition.
func (q *Queue) define(definition *gang.Definition, now time.Time) {
	e := q.gangs[definition.Root.Ref]
	isNew := e == nil
	if isNew {
		e = &entry{}
		q.gangs[definition.Root.Ref] = e
	}
	e.groups = nil
	e.Gang = gang.New(definition, func(ref gang.Ref) *gang.Members {
		g := q.group(ref)
		g.entry, e.groups = e, append(e.groups, g)
		return &g.counts
	})
	if isNew {
		q.formerAges.restore(e)
		q.reporter.inherit(e, now)
	}
	// What was kept for a group that has left would be in the way of its own members.
	q.holds.drop(e, hold.Kind.Kept, func(h *hold.Hold) bool {
		return !slices.ContainsFunc(e.groups, func(g *group) bool { return g.ref == h.Group })
	})
	q.refresh(e, now)
}

// FollowRun takes in the run that a group's status records now.
func (q *Queue) FollowRun(ref gang.Ref, now time.Time) {
	g := q.groups[ref]
	if g == nil {
		return
	}
	changed := g.counts.AdoptRun(q.stored.StoredRun(ref))
	q.noteTrouble(g.entry)
	if changed {
		q.refresh(g.entry, now)
	}
}
