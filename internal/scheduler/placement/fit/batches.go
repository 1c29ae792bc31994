package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Batch is the members of one shape that are to be placed.
type Batch struct {
	Shape   *trial.Shape
	Members []Member
}

// Member is a member to place, with the part that it is in.
type Member struct {
	plan.Candidate
	part *plan.Part
}

// Picker places one member if it can. left is how many of its shape are still to place.
type Picker func(sh *trial.Shape, member plan.Candidate, left int) bool

// Batches sorts the members of leaves by shape, in the order of first appearance.
func (s *surveyor) Batches(leaves []*plan.Part) (batches []*Batch) {
	byShape := map[gang.Shape]*Batch{}
	for _, part := range leaves {
		for _, member := range part.Members {
			b := byShape[member.Shape]
			if b == nil {
				b = &Batch{Shape: s.Trial.Shape(member)}
				byShape[member.Shape] = b
				batches = append(batches, b)
			}
			b.Members = append(b.Members, Member{member, part})
		}
	}
	return batches
}

// HardestFirst orders batches so that the shapes with the fewest places to go choose first.
func (s *surveyor) HardestFirst(gauge Gauge, batches []*Batch, nodes []int) []*Batch {
	if len(batches) < 2 {
		return batches
	}
	places := map[*Batch]int{}
	for _, b := range batches {
		places[b] = s.estimateRoom(gauge, b.Shape, nodes)
	}
	slices.SortStableFunc(batches, func(a, b *Batch) int {
		return cmp.Or(CompareBool(a.Shape.Follows, b.Shape.Follows), cmp.Compare(places[a], places[b]))
	})
	return batches
}

// lacksRoom reports whether nodes could not take the members of some batch, even without the others.
func (s *surveyor) lacksRoom(gauge Gauge, batches []*Batch, nodes []int) bool {
	return slices.ContainsFunc(batches, func(b *Batch) bool { return s.Room(gauge, b.Shape, nodes) < len(b.Members) })
}

// CompareBool puts false first.
func CompareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// PlaceBatches places members one at a time, and substitutes for those that do not fit.
// If it fails, it records how far it got and changes nothing.
func (p *placer) PlaceBatches(batches []*Batch, pick Picker) bool {
	t := p.Trial
	start := t.Checkpoint()
	before := len(t.Slots)
	var first refusal
	for again := true; again; {
		placed := len(t.Slots)
		batches, first = p.placeOnce(batches, pick)
		// Only an affinity or a spread can turn a refusal into a pass as members of other shapes arrive.
		again = len(t.Slots) > placed && len(t.Shapes()) > 1 && slices.ContainsFunc(batches, func(b *Batch) bool { return !b.Shape.Cycle.Local })
	}
	all := false
	if t.Err() == nil {
		all = p.substitute(batches, pick)
	}
	enough := all || p.placedSomeSince(before)
	if enough && t.Err() == nil {
		return true
	}
	p.recordShortfall(first)
	t.Rollback(start)
	return false
}

// placeOnce tries each member once. It returns those that are left, and the first refusal.
func (p *placer) placeOnce(batches []*Batch, pick Picker) (rest []*Batch, first refusal) {
	for _, b := range batches {
		tries := 1
		if hasClaims(b.Shape.Cycle.Pod) {
			tries = p.Request.Budget.Limits().ClaimTries
		}
		var left []Member
		for n, member := range b.Members {
			if tries == 0 || p.Trial.Err() != nil {
				left = append(left, b.Members[n:]...)
				break
			}
			placed := pick(b.Shape, member.Candidate, len(b.Members)-n)
			if placed {
				continue
			}
			tries--
			left = append(left, member)
			p.Explanation.refused = append(p.Explanation.refused, member.Pod)
			if first.pod == nil {
				first = p.Explanation.latest
			}
		}
		if left != nil {
			rest = append(rest, &Batch{b.Shape, left})
		}
	}
	return rest, first
}

func hasClaims(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	})
}

// substitute places a surplus member of the same group for each member of missing, and reports whether it could.
func (p *placer) substitute(missing []*Batch, pick Picker) bool {
	refusals := map[gang.Shape]int{}
	next := map[*plan.Part]int{}
	for _, b := range missing {
		refusals[b.Shape.Key] = 1
	}
	placeNext := func(part *plan.Part) bool {
		for _, candidate := range part.Substitutes[next[part]:] {
			next[part]++
			n := refusals[candidate.Shape]
			// The gang's place in the order is that of its priority, which a lower member must not borrow.
			if n >= p.Request.Budget.Limits().ClaimTries || n > 0 && !hasClaims(candidate.Pod) || gang.Priority(candidate.Pod) < p.Request.Key.Priority {
				continue
			}
			placed := pick(p.Trial.Shape(candidate), candidate, 1)
			if placed {
				return true
			}
			refusals[candidate.Shape]++
			p.Explanation.refused = append(p.Explanation.refused, candidate.Pod)
		}
		return false
	}
	for _, b := range missing {
		for _, member := range b.Members {
			placed := placeNext(member.part)
			if !placed {
				return false
			}
		}
	}
	return true
}
