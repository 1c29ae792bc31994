package runs

import (
	"cmp"
	"slices"
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Past is what there is to know about a gang that this process has not followed so far.
type Past struct {
	Root *gang.Spec
	// Runs are those that its status has.
	Runs    []schedulingv1alpha1.Run
	Members []Member
	// CleanedUp is the number of members that succeeded in the last of the runs, and have been deleted.
	CleanedUp int
	// Loss is what the status says about members of that run that have gone, or zero.
	Loss Ending
}

// Restore returns the journal of a gang: its stored runs, and what its pods show to have happened since.
func Restore(past Past, claims *Claims, terms Terms, now time.Time) *Journal {
	j := newJournal(past.Root.Namespace, claims)
	for _, run := range past.Runs {
		j.runs = append(j.runs, *run.DeepCopy())
	}
	// Up to this time the last run is known to have gone on, though the members that show it may have gone.
	var known time.Time
	if last := j.last(); last != nil && last.StartTime != nil {
		known = gang.Latest(last.StartTime.Time, gang.TimeOf(last.LastBindTime))
		j.succeeded = past.CleanedUp
	}
	var steps []step
	var later []Member
	for _, m := range past.Members {
		switch {
		case m.is(gang.Pending) && terms.stop() != nil, j.predates(m, past.Root):
			later = append(later, m)
		case m.is(gang.Pending), m.hasNode():
			steps = append(steps, stepsOf(m, now)...)
		}
	}
	j.recall(past, later, known)
	if j.open() == nil {
		known = time.Time{}
	}

	// The workload has stopped after all of this.
	running := terms
	if terms.stop() != nil {
		running.Workload = &schedulingv1alpha1.Workload{}
	}
	slices.SortFunc(steps, step.compare)
	recalled := j.recalled
	for _, s := range steps {
		isNews := s.at.After(known)
		if isNews && s.is.is(gang.Bound) {
			j.Settle(running, s.at)
		}
		j.apply(s.was, s.is, running, s.at)
		if isNews {
			j.Settle(running, s.at)
		} else {
			// The status is more recent than this step.
			j.recalled = recalled
		}
	}
	for _, m := range later {
		j.Join(m, terms, now)
	}
	j.Settle(terms, now)
	return j
}

// predates is true of a member that has left, and was not in the open run or in one that has yet to be recorded.
func (j *Journal) predates(m Member, root *gang.Spec) bool {
	if !m.hasNode() || m.is(gang.Bound) {
		return false
	}
	if run := j.open(); run != nil && run.StartTime != nil {
		return m.BoundAt.Before(run.StartTime.Time)
	}
	return !m.BoundAt.After(j.previousEnd()) || m.leftAtOr(root.Created).Before(root.Created)
}

// recall takes up the course of the last stored run. earlier has the members that are not played back.
func (j *Journal) recall(past Past, earlier []Member, known time.Time) {
	last := j.last()
	switch {
	case last == nil, last.StartTime == nil:
	case last.EndTime == nil:
		survives := func(m Member) bool { return m.is(gang.Bound) && !m.BoundAt.After(known) }
		if past.Loss != Unexplained || !slices.ContainsFunc(past.Members, survives) {
			j.recalled = past.Loss
		}
	default:
		if last.Reason != schedulingv1alpha1.RunSucceeded {
			j.cause = endingIn(last)
		}
		j.lastEnd = last.EndTime.Time
		for _, m := range earlier {
			if m.hasNode() && !m.BoundAt.Before(last.StartTime.Time) {
				j.noteController(m)
				if m.is(gang.Succeeded) {
					j.succeeded++
				}
			}
		}
	}
}

// step is a change that a member has gone through.
type step struct {
	was, is Member
	at      time.Time
	order   order
}

// order arranges the steps of one second, which is as exact as the pods' times are.
type order int

const (
	leaves order = iota
	comes
	binds
	leavesAtOnce
)

func (s step) compare(other step) int {
	return cmp.Or(s.at.Compare(other.at), cmp.Compare(s.order, other.order), cmp.Compare(s.is.Name, other.is.Name))
}

// stepsOf is for a member that waits, or has had a node.
func stepsOf(m Member, now time.Time) []step {
	pending := m.whileIn(gang.Pending)
	steps := []step{{is: pending, at: m.Created, order: comes}}
	if !m.hasNode() {
		return steps
	}
	bound := m.whileIn(gang.Bound)
	boundAt := gang.Latest(m.BoundAt, m.Created)
	steps = append(steps, step{was: pending, is: bound, at: boundAt, order: binds})
	if m.is(gang.Bound) {
		return steps
	}
	if left := m.leftAtOr(now); m.leftAt != 0 && left.After(boundAt) {
		return append(steps, step{was: bound, is: m, at: left, order: leaves})
	}
	return append(steps, step{was: bound, is: m, at: boundAt, order: leavesAtOnce})
}
