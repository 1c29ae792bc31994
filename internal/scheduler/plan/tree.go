package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Placeholders are the members of one group that do not exist yet. They are all alike, so a request only counts them.
type Placeholders struct {
	Sample Candidate
	Count  int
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
		sample := leaf.Placeholders.Sample
		leaf.Members = slices.Clip(leaf.Members)
		for i := range leaf.Placeholders.Count {
			pod := *sample.Pod
			pod.UID = types.UID(fmt.Sprint(sample.Pod.UID, "-", i))
			leaf.Members = append(leaf.Members, Candidate{Pod: &pod, Shape: sample.Shape, HeldAs: sample.HeldAs})
		}
		leaf.Placeholders = Placeholders{}
	})
}
