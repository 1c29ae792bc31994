package fit

import (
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

// BatchesOf sorts the members of leaves by shape, in the order of first appearance.
func BatchesOf(t *trial.Trial, leaves []*plan.Part) (batches []*Batch) {
	byShape := map[gang.Shape]*Batch{}
	for _, part := range leaves {
		for _, member := range part.Members {
			b := byShape[member.Shape]
			if b == nil {
				b = &Batch{Shape: t.Shape(member)}
				byShape[member.Shape] = b
				batches = append(batches, b)
			}
			b.Members = append(b.Members, Member{member, part})
		}
	}
	return batches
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
func (p *Placer) PlaceBatches(batches []*Batch, pick Picker) bool {
	t := p.trial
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
func (p *Placer) placeOnce(batches []*Batch, pick Picker) (rest []*Batch, first refusal) {
	for _, b := range batches {
		tries := p.triesFor(b.Shape.Cycle.Pod)
		var left []Member
		for n, member := range b.Members {
			if tries == 0 || p.trial.Err() != nil {
				left = append(left, b.Members[n:]...)
				break
			}
			placed := pick(b.Shape, member.Candidate, len(b.Members)-n)
			if placed {
				continue
			}
			tries--
			left = append(left, member)
			p.explanation.refused = append(p.explanation.refused, member.Pod)
			if first.pod == nil {
				first = p.explanation.latest
			}
		}
		if left != nil {
			rest = append(rest, &Batch{b.Shape, left})
		}
	}
	return rest, first
}

// triesFor returns how many members like pod may be refused before the rest are left untried.
func (p *Placer) triesFor(pod *corev1.Pod) int {
	if hasClaims(pod) {
		return p.request.Budget.Limits().ClaimTries
	}
	return 1
}

func hasClaims(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	})
}

// substitute places a surplus member of the same group for each member of missing, and reports whether it could.
func (p *Placer) substitute(missing []*Batch, pick Picker) bool {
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
			isLower := gang.Priority(candidate.Pod) < p.request.Key.Priority
			if isLower || n >= p.triesFor(candidate.Pod) {
				continue
			}
			placed := pick(p.trial.Shape(candidate), candidate, 1)
			if placed {
				return true
			}
			refusals[candidate.Shape]++
			p.explanation.refused = append(p.explanation.refused, candidate.Pod)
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

// placedSomeSince reports whether the request is content with any of its members, and has more of them placed than before.
func (p *Placer) placedSomeSince(before int) bool {
	return p.contentWithAny() && len(p.trial.Slots) > before
}
