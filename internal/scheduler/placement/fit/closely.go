package fit

import (
	"cmp"
	"iter"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// levels returns the topology levels at which the members are placed close together without asking. Members that say which pods
// they would rather be near or far from get what they say, a lone member has nobody to be close to, and replicas are spread.
func (s *Search) levels() (levels []string) {
	if s.lone() || slices.ContainsFunc(s.Leaves, func(leaf *plan.Part) bool { return cycles.PrefersNeighbours(leaf.Members[0].Pod) }) {
		return nil
	}
	levels = slices.DeleteFunc(slices.Clone(s.Trial.Cluster.Domains.Levels()), func(key string) bool { return !s.Topology.domainsOf(key).Carried() })
	if len(levels) > 0 && s.areReplicas() {
		return nil
	}
	return levels
}

// areReplicas reports whether the members are copies of a service without devices. They gain nothing from a fast network between
// them, and would all be lost with one rack.
func (s *Search) areReplicas() bool {
	return !slices.ContainsFunc(s.Leaves, func(leaf *plan.Part) bool {
		first := leaf.Members[0]
		_, ranked := workload.RankOf(first.Pod)
		sh := s.Trial.Shape(first)
		return ranked || !gang.RunsForever(first.Pod) || sh.Devices.AsksForDevices() || !s.Tables.spreadByProfile(sh)
	})
}

func (s *Search) lone() bool {
	return s.Size == 1 && len(s.Leaves[0].Substitutes) == 0 && !s.Request.Root.Pinned()
}

// wantsCloseness reports whether some part should use fewer domains than it has to.
func (s *Search) wantsCloseness() bool {
	var prefers func(*plan.Part) bool
	prefers = func(part *plan.Part) bool {
		return part.Topology.Preferred != "" || slices.ContainsFunc(part.Children, prefers)
	}
	return len(s.closeAt) > 0 || prefers(s.Request.Root)
}

// closely returns a function like place that tries few domains first: of part's preferred label, and of each level.
func (w *walk) closely(part *plan.Part, place PlaceFunc) PlaceFunc {
	if w.closeTries.UsedUp() {
		return place
	}
	levels := w.search.closeAt[slices.Index(w.search.closeAt, part.Topology.Required)+1:]
	// A parent that only holds its children together has been narrowed to their domains already.
	if part != w.search.Request.Root && part.Topology.Required == "" && part.Topology.Preferred == "" {
		levels = nil
	}
	place = w.inFewest(part, levels, place)
	if preferred := part.Topology.Preferred; preferred != "" && !slices.Contains(levels, preferred) {
		place = w.inFewest(part, []string{preferred}, place)
	}
	return place
}

// inFewest returns a function like place that tries the closest sets of nodes first, and all of them last. keys are outermost first.
func (w *walk) inFewest(part *plan.Part, keys []string, place PlaceFunc) PlaceFunc {
	if len(keys) == 0 {
		return place
	}
	n := needOf(w.search.Trial, part)
	return func(nodes []int) bool {
		counts := n.withSurplus
		if !slices.Equal(counts, n.members) && !w.search.Topology.mayFit(w.strategy, n, counts, nodes) {
			counts = n.members
		}
		chooser := nodeChooser{search: w.search, strategy: w.strategy, need: n, counts: counts}
		for offer := range chooser.offers(keys, nodes) {
			if len(offer) == len(nodes) || w.closeTries.UsedUp() || w.search.Request.Budget.TimeIsUp() {
				break
			}
			placed := place(offer)
			if placed {
				return true
			}
			w.closeTries.Spend(1)
		}
		return place(nodes)
	}
}

// nodeChooser chooses nodes for some members by arithmetic.
type nodeChooser struct {
	search   *Search
	strategy Strategy
	need     *need
	counts   []count
}

// offers yields sets of nodes that should take the members: single domains from the innermost level outwards, and then
// several. Arithmetic can be too hopeful, so the last sets grow, in ever larger steps.
func (n nodeChooser) offers(keys []string, nodes []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for level, key := range slices.Backward(keys) {
			inner := keys[level+1:]
			for _, d := range n.singleDomains(key, inner, nodes) {
				few, _ := n.fewest(inner, d.Nodes, 0)
				offers := [][]int{d.Nodes}
				if len(few) < len(d.Nodes) {
					offers = [][]int{few, d.Nodes}
				}
				for _, offer := range offers {
					if !yield(offer) {
						return
					}
				}
			}
		}
		for spare := 0; spare < len(nodes); spare += 1 + spare/2 {
			if few, _ := n.fewest(keys, nodes, spare); !yield(few) {
				return
			}
		}
	}
}

// singleDomains returns a few domains of key that each could take all members, along with those that are bound.
func (n nodeChooser) singleDomains(key string, inner []string, nodes []int) []*Domain {
	pt := n.search.Topology.partition(n.strategy, key, n.need, nodes)
	pinned := len(pt.pinned())
	fitting := slices.DeleteFunc(pt.fitting(n.counts), func(d *Domain) bool {
		runsElsewhere := pinned == 1 && d.members == 0
		return pinned > 1 || runsElsewhere
	})
	fitting = pt.bestFirst(n.search.Tables, fitting, func(d *Domain) int {
		_, domains := n.fewest(inner, d.Nodes, 0)
		return domains
	})
	return fitting[:min(len(fitting), n.search.Request.Budget.Limits().CloseTriesPerLevel)]
}

// fewest narrows nodes to as few domains as cover the members, and some spare ones, at each level in turn.
// It also returns how many it has taken at the last level.
func (n nodeChooser) fewest(keys []string, nodes []int, spare int) (few []int, domains int) {
	for _, key := range keys {
		order, enough := n.search.Topology.partition(n.strategy, key, n.need, nodes).greediest(n.counts)
		domains = min(enough+spare, len(order))
		if domains == len(order) {
			continue
		}
		nodes = nil
		for _, d := range order[:domains] {
			nodes = append(nodes, d.Nodes...)
		}
	}
	return nodes, domains
}

// greediest orders the domains: the pinned ones, then each time the one that takes most of the members left, then the
// rest by size. enough is how many it takes to cover all members. The nodes without the label serve only for members
// that fit nowhere else, such as a launcher.
func (pt partition) greediest(counts []count) (order []*Domain, enough int) {
	left := slices.Clone(counts)
	choose := func(d *Domain) {
		order = append(order, d)
		for i := range left {
			left[i] = d.capacity[i].leaves(left[i])
		}
	}
	for _, d := range pt.pinned() {
		choose(d)
	}
	// What a domain takes only shrinks as others are chosen, so it is worked out again only when the domain comes up.
	type offer struct{ position, takes int }
	rest := pt.where(func(d *Domain) bool { return d.members == 0 })
	offers := make([]offer, len(rest))
	for i, d := range rest {
		offers[i] = offer{i, d.covers(left)}
	}
	best := NewHeap(offers, func(a, b offer) bool { return cmp.Or(b.takes-a.takes, a.position-b.position) < 0 })
	for best.Len() > 0 && best.Best().takes > 0 && totalOf(left) > 0 {
		top := best.Best()
		if takes := rest[top.position].covers(left); takes < top.takes {
			best.ReplaceBest(offer{top.position, takes})
			continue
		}
		choose(rest[top.position])
		rest[top.position] = nil
		best.DropBest()
	}
	rest = append([]*Domain{pt.unlabelled}, rest...)
	if totalOf(left) > 0 {
		choose(pt.unlabelled)
		rest = rest[1:]
	}
	enough = len(order)
	slices.Reverse(rest)
	return append(order, slices.DeleteFunc(rest, func(d *Domain) bool { return d == nil || len(d.Nodes) == 0 })...), enough
}
