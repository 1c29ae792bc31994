package fit

import (
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const (
	// A gang with more than manyShapes gets no table for a shape that has fewer members than one for each nodesPerMember.
	// Filling the table would cost more than placing those members on samples of the nodes.
	manyShapes, nodesPerMember = 16, 100
	// firstSample is the size of the first sample.
	firstSample = 8
	// roomSample is how many nodes tell how hard a rare shape is to place.
	roomSample = 100
)

// rareShapes returns the shapes under root that get no table.
func rareShapes(root *plan.Part, nodes int) map[gang.Shape]bool {
	if nodes <= nodesPerMember {
		return nil
	}
	counts := map[gang.Shape]int{}
	for _, leaf := range root.Leaves() {
		for _, members := range [][]plan.Candidate{leaf.Members, leaf.Substitutes} {
			for _, member := range members {
				counts[member.Shape]++
			}
		}
	}
	if len(counts) <= manyShapes {
		return nil
	}
	rare := map[gang.Shape]bool{}
	for shape, n := range counts {
		rare[shape] = n*nodesPerMember < nodes
	}
	return rare
}

// PickerOf returns the strategy's picker for nodes, which looks at samples of them for a member of a rare shape.
func (s *Search) PickerOf(strategy Strategy, nodes []int) Picker {
	return s.sampling(strategy, nodes, strategy.Picker(nodes))
}

// sampling leaves all but the rare shapes to pick. Each sample starts where the last member found room.
func (s *Search) sampling(strategy Strategy, nodes []int, pick Picker) Picker {
	if s.Tables.rare == nil {
		return pick
	}
	start := 0
	explained := false
	return func(sh *trial.Shape, member plan.Candidate, left int) bool {
		if !s.Tables.rare[sh.Key] {
			return pick(sh, member, left)
		}
		for _, gauge := range slices.Compact([]Gauge{FreeRoom{s}, strategy}) {
			for next, size := 0, firstSample; next < len(nodes); size *= 4 {
				var sample []int
				first := start
				for ; next < len(nodes) && len(sample) < size; next++ {
					if at := (start + next) % len(nodes); gauge.Capacity(sh, nodes[at:at+1])[0] > 0 {
						if sample = append(sample, nodes[at]); len(sample) == 1 {
							first = at
						}
					}
				}
				if len(sample) == 0 {
					continue
				}
				placed := strategy.Picker(sample)(sh, member, left)
				if placed {
					start = first
					return true
				}
			}
		}
		// Only the first refusal is shown to the user. Where arithmetic is no guide, every one has to be checked.
		if explained && sh.Cycle.Profile.Countable {
			return false
		}
		// What else is said of the gang, and what wakes it, may hang on this shape, so it gets a table after all.
		explained = true
		s.Tables.rare[sh.Key] = false
		return pick(sh, member, left)
	}
}

// estimateRoom is Room, but goes by a sample of the nodes for a rare shape.
func (c *Capacities) estimateRoom(gauge Gauge, sh *trial.Shape, nodes []int) (total int) {
	step := len(nodes) / roomSample
	if !c.tables.rare[sh.Key] || step < 2 {
		return c.Room(gauge, sh, nodes)
	}
	var sample []int
	for n := 0; n < len(nodes); n += step {
		sample = append(sample, nodes[n])
	}
	for _, room := range gauge.Capacity(sh, sample) {
		total += room * step
	}
	return total
}
