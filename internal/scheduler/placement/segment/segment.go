// Package segment turns the segments of a request into parts that each require one domain. The planner then needs
// to know nothing else about them.
package segment

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// Cut returns the tree with a part for each segment that has members. It does not change part.
// An error is a message for the user.
func Cut(part *plan.Part) (*plan.Part, error) {
	segments := part.Topology.Segments
	if segments == (gang.Segments{}) && len(part.Children) == 0 {
		return part, nil
	}
	cut := *part
	cut.Topology.Segments = gang.Segments{}
	cut.Children = nil
	if len(part.Children) == 0 {
		parts, err := cutTogether([]*plan.Part{&cut}, segments)
		if err != nil {
			return nil, err
		}
		return parts[0], nil
	}
	// A child's own segments take the place of its parent's.
	var inheriting []*plan.Part
	for _, child := range part.Children {
		if segments != (gang.Segments{}) && child.Topology.Segments == (gang.Segments{}) && len(child.Children) == 0 {
			inheriting = append(inheriting, child)
			continue
		}
		own, err := Cut(child)
		if err != nil {
			return nil, err
		}
		cut.Children = append(cut.Children, own)
	}
	inherited, err := cutTogether(inheriting, segments)
	cut.Children = append(cut.Children, inherited...)
	return &cut, err
}

// piece is what one leaf has of a segment.
type piece struct {
	leaf int
	*plan.Part
}

// cutTogether numbers the members of leaves as one. It returns each leaf, with the segments that lie within it
// as its children, and then the segments that span several leaves.
func cutTogether(leaves []*plan.Part, segments gang.Segments) ([]*plan.Part, error) {
	ranks, err := ranksOf(leaves)
	if err != nil {
		return nil, err
	}
	// A segment is known by its first rank.
	pieces := map[workload.Rank][]piece{}
	parts := make([]*plan.Part, len(leaves))
	for i, leaf := range leaves {
		parts[i] = sortInto(leaf, ranks, func(rank workload.Rank) *plan.Part {
			rank.Number = max(rank.Number, 0) / segments.Size * segments.Size
			if known := pieces[rank]; len(known) == 0 || known[len(known)-1].leaf != i {
				pieces[rank] = append(known, piece{i, &plan.Part{Group: leaf.Group}})
			}
			return pieces[rank][len(pieces[rank])-1].Part
		})
	}
	within := make([][]*plan.Part, len(leaves))
	for _, first := range slices.SortedFunc(maps.Keys(pieces), workload.Rank.Compare) {
		its := pieces[first]
		name := describe(first, segments.Size)
		if len(its) == 1 {
			its[0].Segment = name
			its[0].Topology.Required = segments.Required
			within[its[0].leaf] = append(within[its[0].leaf], its[0].Part)
			continue
		}
		spanning := &plan.Part{Segment: name, Topology: gang.Topology{Required: segments.Required}}
		for _, p := range its {
			if leaves[p.leaf].Topology.Required != "" {
				return nil, fmt.Errorf("%s spans several PodGroups, so PodGroup %s cannot have a topology.required of its own", name, p.Group.Name)
			}
			spanning.Children = append(spanning.Children, p.Part)
		}
		parts = append(parts, spanning)
	}
	for i, own := range within {
		if len(own) > 0 {
			rest := parts[i]
			parts[i] = &plan.Part{Group: rest.Group, Topology: rest.Topology, Children: append(own, rest)}
			rest.Topology = gang.Topology{}
		}
	}
	return parts, nil
}

// sortInto adds each of leaf's members that has a rank to the part for that rank. It returns leaf with the others only.
func sortInto(leaf *plan.Part, ranks ranks, partFor func(workload.Rank) *plan.Part) *plan.Part {
	rest := &plan.Part{Group: leaf.Group, Topology: leaf.Topology}
	partOf := func(rank workload.Rank, ranked bool) *plan.Part {
		if ranked {
			return partFor(rank)
		}
		return rest
	}
	for _, member := range leaf.Bound {
		part := partOf(ranks.of(member.Pod))
		part.Bound = append(part.Bound, member)
	}
	for _, member := range leaf.Members {
		part := partOf(ranks.of(member.Pod))
		part.Members = append(part.Members, member)
	}
	// A substitute whose rank is wrong waits until it is surplus, and is told then.
	for _, member := range leaf.Substitutes {
		if rank, ranked := ranks.of(member.Pod); ranked {
			part := partFor(rank)
			part.Substitutes = append(part.Substitutes, member)
		}
	}
	return rest
}

func describe(first workload.Rank, size int) string {
	name := fmt.Sprint("segment ", first.Number/size)
	if first.Series != "" {
		name += " of " + first.Series
	}
	return name
}
