// Package segment turns the sets of members that are of use only together into parts of a request: each segment into one that
// requires a domain, and each set that joins a running gang into one that is placed whole. The planner then needs to know nothing else about them.
package segment

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// Cut returns the request's tree with its placeholders as members, and a part for each set that has members. It does not change the request.
// An error is a message for the user.
func Cut(request *plan.Request) (*plan.Part, Incomplete, error) {
	c := &cutter{request: request, groups: map[gang.Ref]*plan.Part{}}
	for _, leaf := range request.Root.Leaves() {
		c.groups[leaf.Group] = new(*leaf)
	}
	root, err := c.cut(request.Root.WithPlaceholdersAsMembers())
	if err == nil && request.Min == plan.AllOrElseAny {
		c.moveLostDomains(root)
	}
	return root, c.incomplete, err
}

// cutter is the work on one request. The tree that it works on is its own.
type cutter struct {
	request *plan.Request
	// groups has a copy of each leaf as it came. Missing counts down as replacements are made up, and madeUp counts those.
	groups     map[gang.Ref]*plan.Part
	madeUp     int
	incomplete Incomplete
}

func (c *cutter) cut(part *plan.Part) (*plan.Part, error) {
	if c.hasSteps(part) {
		part = c.cutSteps(part)
	}
	segments := part.Topology.Segments
	if segments == (gang.Segments{}) && len(part.Children) == 0 {
		return part, nil
	}
	cut := *part
	cut.Topology.Segments = gang.Segments{}
	cut.Children = nil
	if len(part.Children) == 0 {
		parts, err := c.cutTogether([]*plan.Part{&cut}, segments)
		if err != nil {
			return nil, err
		}
		return parts[0], nil
	}
	// A child's own segments take the place of its parent's.
	var inheriting []*plan.Part
	for _, child := range part.Children {
		inherits := segments != (gang.Segments{}) && child.Topology.Segments == (gang.Segments{}) && len(child.Children) == 0
		if inherits && !c.hasSteps(child) {
			inheriting = append(inheriting, child)
			continue
		}
		if inherits {
			child.Topology.Segments = segments
		}
		own, err := c.cut(child)
		if err != nil {
			return nil, err
		}
		cut.Children = append(cut.Children, own)
	}
	inherited, err := c.cutTogether(inheriting, segments)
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
func (c *cutter) cutTogether(leaves []*plan.Part, segments gang.Segments) ([]*plan.Part, error) {
	ranks, err := ranksOf(leaves)
	if err != nil {
		return nil, err
	}
	// A segment is known by its first rank.
	pieces := map[workload.Rank][]piece{}
	parts := make([]*plan.Part, len(leaves))
	census := newCensus(segments.Size)
	for i, leaf := range leaves {
		parts[i] = sortInto(leaf, ranks, func(rank workload.Rank) *plan.Part {
			rank = census.count(rank, leaf.FirstRank)
			if known := pieces[rank]; len(known) == 0 || known[len(known)-1].leaf != i {
				pieces[rank] = append(known, piece{i, &plan.Part{Group: leaf.Group}})
			}
			return pieces[rank][len(pieces[rank])-1].Part
		})
	}
	minimum, hasSteps := c.sizeOf(leaves)
	within := make([][]*plan.Part, len(leaves))
	for _, first := range slices.SortedFunc(maps.Keys(pieces), workload.Rank.Compare) {
		its := pieces[first]
		name := describe(first, segments.Size)
		segment := its[0].Part
		if len(its) == 1 {
			within[its[0].leaf] = append(within[its[0].leaf], segment)
		} else {
			if segment, err = span(name, its, leaves); err != nil {
				return nil, err
			}
			parts = append(parts, segment)
		}
		segment.Segment = name
		segment.Topology.Required = segments.Required
		set := census.setOf(first, segment, minimum)
		if hasSteps {
			// The steps say how many members come together, and have been seen to.
			set.lacks = 0
		}
		c.keepWhole(set)
	}
	for i, own := range within {
		if len(own) > 0 {
			rest := parts[i]
			parts[i] = &plan.Part{Group: rest.Group, Topology: rest.Topology, Whole: rest.Whole, Children: append(own, rest)}
			rest.Topology = gang.Topology{}
		}
	}
	return parts, nil
}

// sizeOf returns the minimum of leaves if the request is for replacements in it, and otherwise 0. It also says whether one of them has steps.
func (c *cutter) sizeOf(leaves []*plan.Part) (minimum int, hasSteps bool) {
	for _, leaf := range leaves {
		hasSteps = hasSteps || c.groups[leaf.Group].SurplusStep > 1
		if c.request.Min == plan.AllOrElseAny {
			minimum += leaf.MinMember
		}
	}
	return minimum, hasSteps
}

// span returns the part for a segment that has pieces in several of leaves.
func span(name string, pieces []piece, leaves []*plan.Part) (*plan.Part, error) {
	spanning := &plan.Part{}
	for _, p := range pieces {
		if leaves[p.leaf].Topology.Required != "" {
			return nil, fmt.Errorf("%s spans several PodGroups, so PodGroup %s cannot have a topology.required of its own", name, p.Group.Name)
		}
		spanning.Children = append(spanning.Children, p.Part)
	}
	return spanning, nil
}

// sortInto adds each of leaf's members that has a rank to the part for that rank. It returns leaf with the others only.
func sortInto(leaf *plan.Part, ranks ranks, partFor func(workload.Rank) *plan.Part) *plan.Part {
	rest := &plan.Part{Group: leaf.Group, Topology: leaf.Topology, Whole: leaf.Whole}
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
