package fit

import (
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
)

// nodeFacts is what a search knows about the nodes, for the members of one shape.
type nodeFacts interface {
	// rows returns a row for every node. Those of the given nodes are up to date.
	rows(nodes []int) []Row
	// freeCapacity returns how many members each of nodes could take now, and emptyCapacity how many without the pods that can leave.
	freeCapacity(nodes []int) []int
	emptyCapacity(nodes []int) []int
	// unusable returns those of nodes that could take no member, however many pods left. It reuses nodes.
	unusable(nodes []int) []int
	// preference returns a function that says how much the members prefer some nodes: the mean over those that have room.
	preference() func(nodes []int) int64
}

// fromTable is the [nodeFacts] of a shape that has a table.
type fromTable struct {
	tables *Tables
	shape  *trial.Shape
}

func (f fromTable) rows(nodes []int) []Row { return f.tables.refresh(f.shape, nodes) }

func (f fromTable) freeCapacity(nodes []int) []int {
	t := f.tables.trial
	rows := f.rows(nodes)
	capacity := make([]int, len(nodes))
	for n, i := range nodes {
		switch {
		case !rows[i].Status.IsSuccess():
		case t.Touched(i):
			capacity[n] = f.shape.Demand.Copies(t.Nodes[i], nil)
		default:
			// The filters may ignore a resource, and then know better.
			capacity[n] = max(rows[i].capacity, 1)
		}
	}
	return capacity
}

func (f fromTable) emptyCapacity(nodes []int) []int {
	rows := f.rows(nodes)
	capacity := make([]int, len(nodes))
	for n, i := range nodes {
		if rows[i].Usable() {
			node := f.tables.trial.Nodes[i]
			capacity[n] = f.shape.Demand.Copies(node, impermanentOn(f.tables.trial, node))
		}
	}
	return capacity
}

func (f fromTable) unusable(nodes []int) []int {
	rows := f.rows(nodes)
	return slices.DeleteFunc(nodes, func(i int) bool { return rows[i].Usable() })
}

func (f fromTable) preference() func(nodes []int) int64 {
	f.tables.normalise(f.shape)
	rows := f.rows(nil)
	return func(nodes []int) int64 {
		var sum, n int64
		for _, i := range nodes {
			if rows[i].capacity > 0 {
				sum += rows[i].preference
				n++
			}
		}
		return sum / max(n, 1)
	}
}
