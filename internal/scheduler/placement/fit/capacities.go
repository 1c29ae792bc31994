package fit

import (
	"cmp"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
)

// Gauge is a way to count room.
type Gauge interface {
	// Capacity estimates, for each of nodes, how many members of a shape it could take.
	Capacity(sh *trial.Shape, nodes []int) []int
}

// Capacities counts the members that nodes could take, by arithmetic.
type Capacities struct {
	trial    *trial.Trial
	tables   *Tables
	measured map[measuredKey]*measured
}

// measured remembers a gauge's answers for one shape. A gang of many parts looks at all nodes for each part, and changes few.
type measured struct {
	// room is by node, and is unmeasured where it is not known.
	room []int32
	// changes is how many of the trial's changes it has taken in.
	changes int
}

const unmeasured = -1

type measuredKey struct {
	gauge Gauge
	shape *trial.Shape
}

// roomFor returns a gauge's capacity of every node. Those of the given nodes are up to date.
func (c *Capacities) roomFor(gauge Gauge, sh *trial.Shape, nodes []int) []int32 {
	t := c.trial
	key := measuredKey{gauge, sh}
	known := c.measured[key]
	if known == nil || len(t.Changed)-known.changes > len(t.Nodes) {
		known = &measured{room: make([]int32, len(t.Nodes)), changes: len(t.Changed)}
		for i := range known.room {
			known.room[i] = unmeasured
		}
		c.measured[key] = known
	}
	for _, name := range t.Changed[known.changes:] {
		i, _ := t.Index(name)
		known.room[i] = unmeasured
	}
	known.changes = len(t.Changed)
	var stale []int
	for _, i := range nodes {
		if known.room[i] == unmeasured {
			stale = append(stale, i)
		}
	}
	for n, room := range gauge.Capacity(sh, stale) {
		known.room[stale[n]] = int32(room) //nolint:gosec // It is at most gang.MaxMembers.
	}
	return known.room
}

// Room returns how many members of a shape nodes could take in all.
func (c *Capacities) Room(gauge Gauge, sh *trial.Shape, nodes []int) (total int) {
	room := c.roomFor(gauge, sh, nodes)
	for _, i := range nodes {
		total += int(room[i])
	}
	return total
}

// HardestFirst orders batches so that the shapes with the fewest places to go choose first.
func (c *Capacities) HardestFirst(gauge Gauge, batches []*Batch, nodes []int) []*Batch {
	if len(batches) < 2 {
		return batches
	}
	places := map[*Batch]int{}
	for _, b := range batches {
		places[b] = c.estimateRoom(gauge, b.Shape, nodes)
	}
	slices.SortStableFunc(batches, func(a, b *Batch) int {
		return cmp.Or(CompareBool(a.Shape.Follows, b.Shape.Follows), cmp.Compare(places[a], places[b]))
	})
	return batches
}

// lacksRoom reports whether nodes could not take the members of some batch, even without the others.
func (c *Capacities) lacksRoom(gauge Gauge, batches []*Batch, nodes []int) bool {
	return slices.ContainsFunc(batches, func(b *Batch) bool { return c.Room(gauge, b.Shape, nodes) < len(b.Members) })
}
