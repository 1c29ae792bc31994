package fit

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Topology sorts nodes into domains, and measures those against the members of a request.
type Topology struct {
	request    *plan.Request
	trial      *trial.Trial
	capacities *Capacities
	// maps and retained are filled as they are needed.
	maps     map[string]*domain.Map
	retained map[gang.Ref][]int
}

// Domain is some nodes that share one value of a label, measured against the members to place.
type Domain struct {
	Nodes []int

	id   int
	name string
	// capacity has an entry for each shape.
	capacity []capacity
	// slack is its room for the scarcest shape, as a multiple of the need. That a launcher fits everywhere says little.
	slack float64
	// totals holds its room for all shapes together, and then that of each domain around it.
	totals []int
	// members counts those of the gang that are on its nodes already.
	members int
	// retained is set if the gang retains room there for some of the members to place.
	retained bool
}

// capacity estimates how many members of one shape a domain could take: in all, and of those that are tied.
type capacity struct {
	all, tied int
}

// leaves returns what is left of c once the room is filled.
func (r capacity) leaves(c count) count {
	tied := min(c.tied, r.tied)
	return count{c.tied - tied, max(c.loose-(r.all-tied), 0)}
}

// covers returns how many of the members counted it could take.
func (d *Domain) covers(counts []count) (n int) {
	for i, c := range counts {
		n += c.total() - d.capacity[i].leaves(c).total()
	}
	return n
}

// partition is the domains of one label.
type partition struct {
	*need
	key string
	// domains has those first where the gang retains room, and then the one with the least room.
	domains []*Domain
	// unlabelled is the nodes that are in none of them.
	unlabelled *Domain
}

// domainsOf returns the domain of every node.
func (top *Topology) domainsOf(key string) *domain.Map {
	if top.maps[key] == nil {
		top.maps[key] = top.trial.Cluster.Domains.Map(key, top.trial.Nodes)
	}
	return top.maps[key]
}

// partition sorts nodes into the domains of key, and measures those.
func (top *Topology) partition(estimator Estimator, key string, n *need, nodes []int) partition {
	m := top.domainsOf(key)
	pins := top.pinsOf(key, n.bound)
	byID := make([]*Domain, m.Len())
	find := func(id int) *Domain {
		if byID[id] == nil {
			byID[id] = &Domain{id: id, name: m.Name(id)}
		}
		return byID[id]
	}
	for _, i := range nodes {
		d := find(m.Of[i])
		d.Nodes = append(d.Nodes, i)
	}
	// The gang may run in a domain that has no node among those on offer.
	for id, members := range pins {
		find(id).members = members
	}
	for group := range n.groups {
		for _, i := range top.retainedNodes()[group] {
			if d := byID[m.Of[i]]; d != nil {
				d.retained = true
			}
		}
	}
	pt := partition{need: n, key: key, unlabelled: find(domain.None)}
	all := slices.DeleteFunc(byID, func(d *Domain) bool { return d == nil })
	top.measure(estimator, n, nodes, all)
	pt.domains = all[1:]
	path := top.trial.Cluster.Domains.Path(key)
	for _, outer := range slices.Backward(path[:len(path)-1]) {
		addOuterTotals(pt.domains, top.domainsOf(outer))
	}
	slices.SortFunc(pt.domains, func(a, b *Domain) int {
		if c := cmp.Or(CompareBool(b.retained, a.retained), cmp.Compare(a.slack, b.slack), slices.Compare(a.totals, b.totals)); c != 0 {
			return c
		}
		return cmp.Compare(a.name, b.name)
	})
	return pt
}

// pinsOf counts the bound members in each domain of key.
func (top *Topology) pinsOf(key string, bound []plan.BoundMember) map[int]int {
	pins := map[int]int{}
	for _, member := range bound {
		if i, exists := top.trial.Index(member.Node); exists {
			pins[top.domainsOf(key).Of[i]]++
		}
	}
	delete(pins, domain.None)
	return pins
}

// retainedNodes returns where each group has had room, or has been promised it.
func (top *Topology) retainedNodes() map[gang.Ref][]int {
	if top.retained != nil {
		return top.retained
	}
	top.retained = map[gang.Ref][]int{}
	for _, h := range top.request.Own {
		if i, exists := top.trial.Index(h.Node()); exists && h.Purpose.Retained() {
			top.retained[h.Group] = append(top.retained[h.Group], i)
		}
	}
	return top.retained
}

// measure works out the room of domains, which are made up of nodes.
func (top *Topology) measure(estimator Estimator, n *need, nodes []int, domains []*Domain) {
	for _, d := range domains {
		d.capacity = make([]capacity, len(n.shapes))
		d.totals = []int{0}
		d.slack = math.Inf(1)
	}
	for i, sh := range n.shapes {
		byNode := top.capacities.byNode(estimator, sh, nodes)
		for _, d := range domains {
			r := &d.capacity[i]
			for _, node := range d.Nodes {
				r.all += int(byNode[node])
			}
			r.tied = top.capacityInChunks(n.chunks[i], byNode, d.Nodes)
			if needed := n.members[i].total(); needed > 0 {
				d.slack = min(d.slack, float64(r.all)/float64(needed))
				d.totals[0] += r.all
			}
		}
	}
}

func (top *Topology) capacityInChunks(g chunk, byNode []int32, nodes []int) (total int) {
	if g.size == 0 {
		return 0
	}
	of := top.domainsOf(g.key).Of
	byDomain := map[int]int{}
	for _, i := range nodes {
		byDomain[of[i]] += int(byNode[i])
	}
	delete(byDomain, domain.None)
	for _, n := range byDomain {
		total += n - n%g.size
	}
	return total
}

// addOuterTotals lets the fuller of two blocks decide between racks that are alike.
func addOuterTotals(domains []*Domain, outer *domain.Map) {
	totals := make([]int, outer.Len())
	around := make([]int, len(domains))
	for i, d := range domains {
		if len(d.Nodes) > 0 {
			around[i] = outer.Of[d.Nodes[0]]
		}
		totals[around[i]] += d.totals[0]
	}
	for i, d := range domains {
		d.totals = append(d.totals, totals[around[i]])
	}
}

// mayFit is false if nodes as a whole lack room for the members counted.
func (top *Topology) mayFit(estimator Estimator, n *need, counts []count, nodes []int) bool {
	whole := &Domain{Nodes: nodes}
	top.measure(estimator, n, nodes, []*Domain{whole})
	return whole.covers(counts) == totalOf(counts)
}

func (pt partition) where(match func(*Domain) bool) []*Domain {
	return slices.DeleteFunc(slices.Clone(pt.domains), func(d *Domain) bool { return !match(d) })
}

// fitting returns the domains that could take all the members counted, the tightest first.
func (pt partition) fitting(counts []count) []*Domain {
	total := totalOf(counts)
	return pt.where(func(d *Domain) bool { return d.covers(counts) == total })
}

// pinned returns the domains that the gang runs in, the one with most members first.
func (pt partition) pinned() []*Domain {
	pinned := pt.where(func(d *Domain) bool { return d.members > 0 })
	slices.SortStableFunc(pinned, func(a, b *Domain) int { return cmp.Or(b.members-a.members, cmp.Compare(a.name, b.name)) })
	return pinned
}

// pinnedDomain returns the domain of part's required label that has most of its bound members, or none.
func (top *Topology) pinnedDomain(part *plan.Part) int {
	var bound []plan.BoundMember
	for _, leaf := range part.Leaves() {
		bound = append(bound, leaf.Bound...)
	}
	m := top.domainsOf(part.Topology.Required)
	pins := top.pinsOf(part.Topology.Required, bound)
	if len(pins) == 0 {
		return domain.None
	}
	return slices.MinFunc(slices.Collect(maps.Keys(pins)), func(a, b int) int { return cmp.Or(pins[b]-pins[a], cmp.Compare(m.Name(a), m.Name(b))) })
}

// keepsTopology reports whether the members under part are in the domains that they require, and no part that has to be whole is split,
// given the nodes of those that are placed.
func (top *Topology) keepsTopology(part *plan.Part, nodeOf map[types.UID]int) bool {
	if part.Whole && isSplit(part, nodeOf) {
		return false
	}
	if part.Topology.Required != "" {
		of := top.domainsOf(part.Topology.Required).Of
		shared := top.pinnedDomain(part)
		for _, leaf := range part.Leaves() {
			for _, member := range slices.Concat(leaf.Members, leaf.Substitutes) {
				node, placed := nodeOf[member.Pod.UID]
				if !placed {
					continue
				}
				shared = cmp.Or(shared, of[node])
				if of[node] == domain.None || of[node] != shared {
					return false
				}
			}
		}
	}
	return !slices.ContainsFunc(part.Children, func(child *plan.Part) bool { return !top.keepsTopology(child, nodeOf) })
}

func isSplit(part *plan.Part, nodeOf map[types.UID]int) bool {
	placed := 0
	for _, leaf := range part.Leaves() {
		for _, member := range slices.Concat(leaf.Members, leaf.Substitutes) {
			if _, found := nodeOf[member.Pod.UID]; found {
				placed++
			}
		}
	}
	return placed > 0 && placed < part.Size()
}
