package fit

import (
	"cmp"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
)

// Estimator is a way to count room.
type Estimator interface {
	// Capacity estimates, for each of nodes, how many members of a shape it could take.
	Capacity(sh *trial.Shape, nodes []int) []int
}

// Capacities counts the members that nodes could take, by arithmetic.
type Capacities struct {
	trial    *trial.Trial
	tables   *Tables
	measured map[measuredKey]*measured
}

// measured remembers an estimator's answers for one shape. A gang of many parts looks at all nodes for each part, and changes few.
// Without it, a gang of 256 segments takes about 50% more CPU time (BenchmarkSegments).
type measured struct {
	// capacity is by node, and is unmeasured where it is not known.
	capacity []int32
	// changes is how many of the trial's changes it has taken in.
	changes int
}

const unmeasured = -1

type measuredKey struct {
	estimator Estimator
	shape     *trial.Shape
}

// byNode returns an estimator's capacity of every node. Those of the given nodes are up to date.
func (c *Capacities) byNode(estimator Estimator, sh *trial.Shape, nodes []int) []int32 {
	t := c.trial
	key := measuredKey{estimator, sh}
	known := c.measured[key]
	if known == nil || len(t.Changed)-known.changes > len(t.Nodes) {
		known = &measured{capacity: make([]int32, len(t.Nodes)), changes: len(t.Changed)}
		for i := range known.capacity {
			known.capacity[i] = unmeasured
		}
		c.measured[key] = known
	}
	for _, name := range t.Changed[known.changes:] {
		i, _ := t.Index(name)
		known.capacity[i] = unmeasured
	}
	known.changes = len(t.Changed)
	var stale []int
	for _, i := range nodes {
		if known.capacity[i] == unmeasured {
			stale = append(stale, i)
		}
	}
	for n, capacity := range estimator.Capacity(sh, stale) {
		known.capacity[stale[n]] = int32(capacity) //nolint:gosec // It is at most gang.MaxMembers.
	}
	return known.capacity
}

// Total returns how many members of a shape nodes could take in all.
func (c *Capacities) Total(estimator Estimator, sh *trial.Shape, nodes []int) (total int) {
	capacity := c.byNode(estimator, sh, nodes)
	for _, i := range nodes {
		total += int(capacity[i])
	}
	return total
}

// HardestFirst orders batches so that the shapes with the fewest places to go choose first.
func (c *Capacities) HardestFirst(estimator Estimator, batches []*Batch, nodes []int) []*Batch {
	if len(batches) < 2 {
		return batches
	}
	places := map[*Batch]int{}
	for _, b := range batches {
		places[b] = c.estimateTotal(estimator, b.Shape, nodes)
	}
	slices.SortStableFunc(batches, func(a, b *Batch) int {
		return cmp.Or(CompareBool(a.Shape.Follows, b.Shape.Follows), cmp.Compare(places[a], places[b]))
	})
	return batches
}

// lacksCapacity reports whether nodes could not take the members of some batch, even without the others.
func (c *Capacities) lacksCapacity(estimator Estimator, batches []*Batch, nodes []int) bool {
	return slices.ContainsFunc(batches, func(b *Batch) bool { return c.Total(estimator, b.Shape, nodes) < len(b.Members) })
}
