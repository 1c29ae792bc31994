package fit

import (
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// judge puts what package backtrack proposes to the plugins.
type judge struct {
	search   *Search
	strategy Strategy
	kinds    []*kind
	// nodes holds the trial's index of each node of the problem, and rooms each shape's room by the trial's index.
	nodes []int
	rooms map[*trial.Shape][]int32
	// marks holds the state before each member that is in the trial.
	marks  []trial.Mark
	checks plan.Allowance
	// refused is set once the plugins have refused a member. Until then the time that a plan has taken is no reason to stop.
	refused bool
}

// ask places a kind's member on the node that it has been given, if the plugins agree.
func (j *judge) ask(k *kind, member int) bool {
	j.checks.Spend(1)
	placed := j.strategy.Picker(k.nodes[member:member+1])(k.Shape, k.Members[member].Candidate, 1)
	j.refused = j.refused || !placed
	return placed
}

// Place implements [backtrack.Judge].
func (j *judge) Place(kind, node int) bool {
	k := j.kinds[kind]
	k.nodes = append(k.nodes, j.nodes[node])
	if k.late {
		return true
	}
	j.marks = append(j.marks, j.search.Trial.Checkpoint())
	placed := j.ask(k, len(k.nodes)-1)
	if !placed {
		j.Undo(kind)
	}
	return placed
}

// Undo implements [backtrack.Judge].
func (j *judge) Undo(kind int) {
	k := j.kinds[kind]
	k.nodes = k.nodes[:len(k.nodes)-1]
	if !k.late {
		j.search.Trial.Rollback(j.marks[len(j.marks)-1])
		j.marks = j.marks[:len(j.marks)-1]
	}
}

// Accept implements [backtrack.Judge]. A member that follows another, or spreads, may pass only once others are in place.
func (j *judge) Accept() bool {
	type member struct {
		kind  *kind
		index int
	}
	var waiting []member
	for _, k := range j.kinds {
		for i := 0; k.late && i < len(k.Members); i++ {
			waiting = append(waiting, member{k, i})
		}
	}
	start := j.search.Trial.Checkpoint()
	for before := len(waiting) + 1; len(waiting) < before && !j.GivesUp(); {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, func(m member) bool { return j.ask(m.kind, m.index) })
	}
	if len(waiting) > 0 {
		j.search.Trial.Rollback(start)
	}
	return len(waiting) == 0
}

// GivesUp implements [backtrack.Judge].
func (j *judge) GivesUp() bool {
	return j.checks.Exceeded() || j.refused && j.search.Request.Budget.TimeIsUp() || j.search.Trial.Err() != nil
}
