package fit

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// need is the members under one part, counted by shape. Domains are measured against it.
type need struct {
	shapes []*trial.Shape
	// members counts those to place, and withSurplus their substitutes and those that may come too. least counts only those for which
	// arithmetic can rule a domain out.
	members, withSurplus, least []count
	chunks                      []chunk
	bound                       []plan.BoundMember
	groups                      sets.Set[gang.Ref]
}

// count is a number of members of one shape. The tied ones come in chunks.
type count struct {
	tied, loose int
}

func (c count) total() int { return c.tied + c.loose }

// chunk says that the tied members of a shape are sets of one size, each of which needs a domain of key.
// Of a domain's room, they can use only a multiple of that size.
type chunk struct {
	key  string
	size int
}

func totalOf(counts []count) (n int) {
	for _, c := range counts {
		n += c.total()
	}
	return n
}

// needOf counts the members under part.
func needOf(t *trial.Trial, part *plan.Part) *need {
	n := &need{groups: sets.New[gang.Ref]()}
	indexes := map[gang.Shape]int{}
	indexOf := func(member plan.Candidate) int {
		i, known := indexes[member.Shape]
		if !known {
			i = len(n.shapes)
			indexes[member.Shape] = len(n.shapes)
			n.shapes = append(n.shapes, t.Shape(member))
			n.chunks = append(n.chunks, chunk{})
			n.members = append(n.members, count{})
			n.withSurplus = append(n.withSurplus, count{})
		}
		return i
	}
	for _, leaf := range part.Leaves() {
		for _, member := range leaf.Members {
			i := indexOf(member)
			n.members[i].loose++
			n.withSurplus[i].loose++
		}
		for _, member := range leaf.Substitutes {
			i := indexOf(member)
			n.withSurplus[i].loose++
		}
		n.bound = append(n.bound, leaf.Bound...)
		n.groups.Insert(leaf.Group)
	}
	if len(n.withSurplus) > 0 {
		n.withSurplus[0].loose += part.MayGrowBy
	}
	for _, tied := range tiedUnder(part) {
		for shape, size := range NeedsOf(tied.Leaves()) {
			n.addChunk(indexes[shape], chunk{tied.Topology.Required, size})
		}
	}
	needs := NeedsOf(part.Leaves())
	n.least = make([]count, len(n.shapes))
	for i, sh := range n.shapes {
		if sh.Countable() {
			n.least[i] = count{n.members[i].tied, needs[sh.Key] - n.members[i].tied}
		}
	}
	return n
}

// addChunk counts a set of members as tied if no larger set of their shape is.
func (n *need) addChunk(shape int, g chunk) {
	tied := n.members[shape].tied
	switch {
	case g.size > max(n.chunks[shape].size, 1):
		n.chunks[shape] = g
		tied = g.size
	case g.size > 1 && g == n.chunks[shape]:
		tied += g.size
	}
	for _, c := range []*count{&n.members[shape], &n.withSurplus[shape]} {
		*c = count{tied, c.total() - tied}
	}
}

// largest returns the shape that has the most members.
func (n *need) largest() *trial.Shape {
	most := slices.MaxFunc(n.members, func(a, b count) int { return a.total() - b.total() })
	return n.shapes[slices.Index(n.members, most)]
}

// NeedsOf returns how many members of each shape there must be room for. A substitute of another shape may take the place of one.
func NeedsOf(leaves []*plan.Part) map[gang.Shape]int {
	needs := map[gang.Shape]int{}
	for _, leaf := range leaves {
		members := countByShape(leaf.Members)
		substitutes := countByShape(leaf.Substitutes)
		for shape, n := range members {
			needs[shape] += max(n-(len(leaf.Substitutes)-substitutes[shape]), 0)
		}
	}
	return needs
}

func countByShape(members []plan.Candidate) map[gang.Shape]int {
	counts := map[gang.Shape]int{}
	for _, member := range members {
		counts[member.Shape]++
	}
	return counts
}
