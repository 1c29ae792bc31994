package fit

import (
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// checker puts what package backtrack proposes to the plugins.
type checker struct {
	search   *Search
	strategy Strategy
	batches  []*tiedBatch
	// nodes holds the trial's index of each node of the problem, and capacities each shape's capacity by the trial's index.
	nodes      []int
	capacities map[*trial.Shape][]int32
	// marks holds the state before each member that is in the trial.
	marks  []trial.Mark
	checks plan.Allowance
	// refused is set once the plugins have refused a member. Until then the time that a plan has taken is no reason to stop.
	refused bool
}

// ask places a batch's member on the node that it has been given, if the plugins agree.
func (c *checker) ask(tb *tiedBatch, member int) bool {
	c.checks.Spend(1)
	placed := c.strategy.Picker(tb.nodes[member:member+1])(tb.Shape, tb.Members[member].Candidate, 1)
	c.refused = c.refused || !placed
	return placed
}

// Place implements [backtrack.Checker].
func (c *checker) Place(batch, node int) bool {
	tb := c.batches[batch]
	tb.nodes = append(tb.nodes, c.nodes[node])
	if tb.late {
		return true
	}
	c.marks = append(c.marks, c.search.Trial.Checkpoint())
	placed := c.ask(tb, len(tb.nodes)-1)
	if !placed {
		c.Undo(batch)
	}
	return placed
}

// Undo implements [backtrack.Checker].
func (c *checker) Undo(batch int) {
	tb := c.batches[batch]
	tb.nodes = tb.nodes[:len(tb.nodes)-1]
	if !tb.late {
		c.search.Trial.Rollback(c.marks[len(c.marks)-1])
		c.marks = c.marks[:len(c.marks)-1]
	}
}

// Accept implements [backtrack.Checker]. A member that follows another, or spreads, may pass only once others are in place.
func (c *checker) Accept() bool {
	type member struct {
		batch *tiedBatch
		index int
	}
	var waiting []member
	for _, tb := range c.batches {
		for i := 0; tb.late && i < len(tb.Members); i++ {
			waiting = append(waiting, member{tb, i})
		}
	}
	start := c.search.Trial.Checkpoint()
	for before := len(waiting) + 1; len(waiting) < before && !c.GivesUp(); {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, func(m member) bool { return c.ask(m.batch, m.index) })
	}
	if len(waiting) > 0 {
		c.search.Trial.Rollback(start)
	}
	return len(waiting) == 0
}

// GivesUp implements [backtrack.Checker].
func (c *checker) GivesUp() bool {
	outOfTime := c.refused && c.search.Request.Budget.TimeIsUp()
	return c.checks.Exceeded() || outOfTime || c.search.Trial.Err() != nil
}
