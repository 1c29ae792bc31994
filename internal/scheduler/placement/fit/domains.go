package fit

import (
	"cmp"
	"math"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Domain is some nodes that share one value of a label, measured against the members to place.
type Domain struct {
	Nodes []int

	id   int
	name string
	// room has an entry for each shape.
	room []room
	// slack is its room for the scarcest shape, as a multiple of the need. That a launcher fits everywhere says little.
	slack float64
	// totals holds its room for all shapes together, and then that of each domain around it.
	totals []int
	// members counts those of the gang that are on its nodes already.
	members int
	// kept is set if the gang keeps room there for some of the members to place.
	kept bool
}

// room estimates how many members of one shape a domain could take: in all, and of those that are tied.
type room struct {
	all, tied int
}

// leaves returns what is left of c once the room is filled.
func (r room) leaves(c count) count {
	tied := min(c.tied, r.tied)
	return count{c.tied - tied, max(c.loose-(r.all-tied), 0)}
}

// covers returns how many of the members counted it could take.
func (d *Domain) covers(counts []count) (n int) {
	for i, c := range counts {
		n += c.total() - d.room[i].leaves(c).total()
	}
	return n
}

// survey is the domains of one label.
type survey struct {
	*need
	key string
	// domains has those first where the gang keeps room, and then the one with the least room.
	domains []*Domain
	// unlabelled is the nodes that are in none of them.
	unlabelled *Domain
}

// domainsOf returns the domain of every node.
func (s *surveyor) domainsOf(key string) *domain.Map {
	if s.maps[key] == nil {
		s.maps[key] = s.Trial.Cluster.Domains.Map(key, s.Trial.Nodes)
	}
	return s.maps[key]
}

// survey sorts nodes into the domains of key, and measures those.
func (s *surveyor) survey(gauge Gauge, key string, n *need, nodes []int) survey {
	m := s.domainsOf(key)
	pins := s.pinsOf(key, n.bound)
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
		for _, i := range s.keptNodes()[group] {
			if d := byID[m.Of[i]]; d != nil {
				d.kept = true
			}
		}
	}
	v := survey{need: n, key: key, unlabelled: find(domain.None)}
	all := slices.DeleteFunc(byID, func(d *Domain) bool { return d == nil })
	s.measure(gauge, n, nodes, all)
	v.domains = all[1:]
	path := s.Trial.Cluster.Domains.Path(key)
	for _, outer := range slices.Backward(path[:len(path)-1]) {
		addOuterTotals(v.domains, s.domainsOf(outer))
	}
	slices.SortFunc(v.domains, func(a, b *Domain) int {
		if c := cmp.Or(CompareBool(b.kept, a.kept), cmp.Compare(a.slack, b.slack), slices.Compare(a.totals, b.totals)); c != 0 {
			return c
		}
		return cmp.Compare(a.name, b.name)
	})
	return v
}

// pinsOf counts the bound members in each domain of key.
func (s *surveyor) pinsOf(key string, bound []plan.BoundMember) map[int]int {
	pins := map[int]int{}
	for _, member := range bound {
		if i, exists := s.Trial.Index(member.Node); exists {
			pins[s.domainsOf(key).Of[i]]++
		}
	}
	delete(pins, domain.None)
	return pins
}

// keptNodes returns where each group has had room, or has been promised it.
func (s *surveyor) keptNodes() map[gang.Ref][]int {
	if s.kept != nil {
		return s.kept
	}
	s.kept = map[gang.Ref][]int{}
	for _, h := range s.Request.Own {
		if i, exists := s.Trial.Index(h.Node()); exists && h.Purpose.Retained() {
			s.kept[h.Group] = append(s.kept[h.Group], i)
		}
	}
	return s.kept
}

// measure works out the room of domains, which are made up of nodes.
func (s *surveyor) measure(gauge Gauge, n *need, nodes []int, domains []*Domain) {
	for _, d := range domains {
		d.room = make([]room, len(n.shapes))
		d.totals = []int{0}
		d.slack = math.Inf(1)
	}
	for i, sh := range n.shapes {
		capacity := s.roomFor(gauge, sh, nodes)
		for _, d := range domains {
			r := &d.room[i]
			for _, node := range d.Nodes {
				r.all += int(capacity[node])
			}
			r.tied = s.roomInGrains(n.grains[i], capacity, d.Nodes)
			if needed := n.members[i].total(); needed > 0 {
				d.slack = min(d.slack, float64(r.all)/float64(needed))
				d.totals[0] = d.totals[0] + r.all
			}
		}
	}
}

func (s *surveyor) roomInGrains(g grain, capacity []int32, nodes []int) (total int) {
	if g.size == 0 {
		return 0
	}
	of := s.domainsOf(g.key).Of
	rooms := map[int]int{}
	for _, i := range nodes {
		rooms[of[i]] += int(capacity[i])
	}
	delete(rooms, domain.None)
	for _, room := range rooms {
		total += room - room%g.size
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
func (s *surveyor) mayFit(gauge Gauge, n *need, counts []count, nodes []int) bool {
	whole := &Domain{Nodes: nodes}
	s.measure(gauge, n, nodes, []*Domain{whole})
	return whole.covers(counts) == totalOf(counts)
}

func (v survey) where(match func(*Domain) bool) []*Domain {
	return slices.DeleteFunc(slices.Clone(v.domains), func(d *Domain) bool { return !match(d) })
}

// fitting returns the domains that could take all the members counted, the tightest first.
func (v survey) fitting(counts []count) []*Domain {
	total := totalOf(counts)
	return v.where(func(d *Domain) bool { return d.covers(counts) == total })
}

// pinned returns the domains that the gang runs in, the one with most members first.
func (v survey) pinned() []*Domain {
	pinned := v.where(func(d *Domain) bool { return d.members > 0 })
	slices.SortStableFunc(pinned, func(a, b *Domain) int { return cmp.Or(b.members-a.members, cmp.Compare(a.name, b.name)) })
	return pinned
}
