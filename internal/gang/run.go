package gang

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Run is one execution of a gang, as one of its groups has taken part in it.
//
// A run begins when a member gets a node while no other is on one, unless that member is a retry: its
// controller also owns a member that ran in this run, and some member has succeeded. The members that
// have ended by then belong to an earlier run, and never count again.
type Run struct {
	// Began is when the first member was bound. It is zero before that.
	Began time.Time
	// CleanedUp is the number of members that succeeded and were then deleted. They go on counting,
	// or a late retry would wait for ever.
	CleanedUp int
	// Readiness says whether the gang's minimum has ever been ready all at once. It is empty if that is not known.
	Readiness schedulingv1alpha1.RunReadiness
}

// StoredRun is a run as a group's status has it. That can be out of date.
type StoredRun struct {
	Run
	Finished bool
	// Reached is the minimum that the group has had, or 0.
	Reached int
}

// Run returns the current run, or the last one if none is under way.
func (ms *Members) Run() Run {
	run := ms.run
	run.CleanedUp = max(run.CleanedUp, ms.adoptedCleanedUp)
	return run
}

// SetMember records a new member of one of the gang's groups, or a new version of one. It keeps m, which must not be changed afterwards.
func (g Gang) SetMember(m *Member) {
	group := g.group(m.Group)
	members := group.Members
	old := members.Get(m.UID)
	hadNode := old != nil && old.Node != ""
	starts := m.Node != "" && !hadNode
	if starts && !g.Running() && !g.isRetry(m) {
		for _, group := range g.Groups {
			group.Members.reset(Run{Readiness: schedulingv1alpha1.RunNeverReady}, func(*Member) bool { return true })
		}
	}
	// Before the change too, since the minimum may have been lowered to the members that were ready.
	g.noteReadiness()
	members.set(m)
	// The pod that follows one that has completed asks for room anew.
	if group.Life == Batch && old != nil && old.State == Bound && m.State == Succeeded {
		members.reached.members = max(members.reached.members-1, 0)
	}
	g.NoteMinimum()
	g.noteReadiness()
	bindTimeKnown := hadNode && old.BoundAt.Equal(m.BoundAt)
	if m.Node != "" && !bindTimeKnown {
		g.noteBind(m.BoundAt)
	}
}

// noteBind keeps the start of the run at its first bind. Binds can be seen in another order than that of their times.
func (g Gang) noteBind(at time.Time) {
	for _, group := range g.Groups {
		group.Members.run.Began = Earliest(group.Members.run.Began, at)
	}
}

// isRetry is false for a member whose controller has run before if it starts as part of a whole new minimum.
func (g Gang) isRetry(m *Member) bool {
	if !g.retryControllers().Has(m.Controller) {
		return false
	}
	quorum := g.Quorum()
	return quorum.Continues || !quorum.Met()
}

// reset makes run the current one. The ended members that match belong to earlier runs, and no others do.
func (ms *Members) reset(run Run, earlier func(*Member) bool) {
	ms.run = run
	ms.adoptedCleanedUp = 0
	for _, m := range ms.byUID {
		if is := m.ended() && earlier(m.Member); is != m.earlier {
			m.earlier = is
			ms.put(m)
		}
	}
}

func boundBefore(t time.Time) func(*Member) bool {
	return func(m *Member) bool { return Latest(m.Created, m.BoundAt).Before(t) }
}

// outdates reports whether the members show that another run has begun since stored was written.
func (ms *Members) outdates(stored StoredRun) bool { return stored.Finished && ms.Count(Bound) > 0 }

// Supersede reports whether the current run is a later one than stored. A status that says no start
// is taken to be about the current run, unless there are members of an earlier one.
func (ms *Members) Supersede(stored StoredRun) bool {
	takenAsCurrent := stored.Began.IsZero() && ms.earlier == 0
	beganLater := ms.run.Began.After(stored.Began) && !takenAsCurrent
	return ms.outdates(stored) || beganLater
}

// RestoreRun works the current run out for a process that has just listed the members, and so has
// not seen them start. It believes the groups' status unless the members prove a later run.
func (g Gang) RestoreRun(storedOf func(Ref) StoredRun) {
	proven := g.provenRunStart()
	var firstBind time.Time
	reached := map[Ref]int{}
	for _, group := range g.Groups {
		stored := storedOf(group.Ref)
		run := stored.Run
		if proven.After(stored.Began) || group.Members.outdates(stored) {
			run = Run{}
		} else {
			reached[group.Ref] = stored.Reached
		}
		group.Members.reset(run, boundBefore(Latest(stored.Began, proven)))
		for m := range group.Members.Current() {
			firstBind = Earliest(firstBind, m.BoundAt)
		}
	}
	g.noteBind(firstBind)
	g.RestoreMinimum(func(group Group) int { return reached[group.Ref] })
	g.noteReadiness()
}

// provenRunStart returns the latest time at which the members show a run to have begun after another, or zero.
// All members bound before it had ended by then, they share no controller with those bound since, and the
// gang has its minimum without them.
func (g Gang) provenRunStart() (start time.Time) {
	var bound []*Member
	left := map[Ref]int{}
	leftBy := map[types.UID]int{}
	for _, group := range g.Groups {
		left[group.Ref] = group.Members.Len() - group.MinMember
		for _, m := range group.Members.byUID {
			if m.Node != "" {
				bound = append(bound, m.Member)
				leftBy[m.Controller]++
			}
		}
	}
	slices.SortFunc(bound, func(a, b *Member) int { return a.BoundAt.Compare(b.BoundAt) })

	var lastEnd time.Time
	// straddling holds the controllers that have members on both sides of the boundary.
	straddling := map[types.UID]bool{}
	for i := 0; i < len(bound)-1 && bound[i].ended(); i++ {
		m := bound[i]
		next := bound[i+1]
		left[m.Group]--
		if left[m.Group] < 0 {
			break
		}
		leftBy[m.Controller]--
		delete(straddling, m.Controller)
		if m.Controller != "" && leftBy[m.Controller] > 0 {
			straddling[m.Controller] = true
		}
		lastEnd = Latest(lastEnd, m.EndedAt)
		if len(straddling) == 0 && m.BoundAt.Before(next.BoundAt) && !lastEnd.After(next.BoundAt) {
			start = next.BoundAt
		}
	}
	return start
}

// AdoptRun takes in what the other binary has stored, unless that is about an earlier run. It covers what
// happened just before this process started, and reached the status only afterwards. It reports whether
// the run may have changed.
func (ms *Members) AdoptRun(stored StoredRun) bool {
	if stored.Began.IsZero() || stored.Began.Before(ms.run.Began) || ms.outdates(stored) {
		return false
	}
	before := ms.Run()
	later := stored.Began.After(before.Began)
	if later {
		ms.reset(Run{Began: stored.Began, Readiness: before.Readiness}, boundBefore(stored.Began))
	}
	ms.adoptedCleanedUp = stored.CleanedUp
	ms.adoptReadiness(stored.Readiness)
	after := ms.Run()
	return later || after.CleanedUp != before.CleanedUp || after.Readiness != before.Readiness
}
