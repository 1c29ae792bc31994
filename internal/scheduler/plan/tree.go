package plan

import (
	"iter"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Placeholders are the members of one group that do not exist yet. They differ only in their ranks and their own claims, so a request only counts them.
type Placeholders struct {
	Sample Candidate
	Count  int
	// Each makes the members up. It is nil if Count is 0. A volume that each has for itself is an ephemeral one,
	// and the name in its template, if any, is that of a claim which may exist already.
	Each iter.Seq[Candidate]
	// Obstacle, unless empty, says why they cannot be planned.
	Obstacle string
	// Definition is the group's placeholder at the time, or nil.
	Definition *gang.Placeholder
}

// Map returns a copy of the tree under p, in which edit has changed each leaf. It is called in the order of the leaves,
// and must replace the slices that it changes.
func (p *Part) Map(edit func(leaf *Part)) *Part {
	changed := *p
	if len(p.Children) == 0 {
		edit(&changed)
		return &changed
	}
	changed.Children = make([]*Part, len(p.Children))
	for i, child := range p.Children {
		changed.Children[i] = child.Map(edit)
	}
	return &changed
}

// WithPlaceholdersAsMembers returns the tree under p with a made-up member for each placeholder, after those that exist.
func (p *Part) WithPlaceholdersAsMembers() *Part {
	return p.Map(func(leaf *Part) {
		if leaf.Placeholders.Count > 0 {
			leaf.Members = slices.AppendSeq(slices.Clip(leaf.Members), leaf.Placeholders.Each)
		}
		leaf.Placeholders = Placeholders{}
	})
}
