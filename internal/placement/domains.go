package placement

import (
	"cmp"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// domain is the nodes that share one value of a label.
type domain struct {
	name  string
	nodes []int
	// room estimates how many members of each batch it could take, and total is the sum.
	room  []int
	total int
	// members counts those of the gang that are on its nodes already.
	members int
}

// covers returns how many of the members counted it could take.
func (d *domain) covers(counts []int) (n int) {
	for b, count := range counts {
		n += min(d.room[b], count)
	}
	return n
}

// survey is the domains of one label, measured against the members to place.
type survey struct {
	key string
	// domains has the one with the least room first.
	domains []*domain
	// counts is the size of each batch.
	counts []int
}

func (s *session) survey(m method, key string, parts []gang.Part, nodes []int) survey {
	batches := s.batches(parts)
	v := survey{key: key}
	capacities := make([][]int, len(batches))
	for b, batch := range batches {
		capacities[b], v.counts = m.capacity(batch.shape, nodes), append(v.counts, len(batch.members))
	}
	byName, rows := map[string]*domain{}, batches[0].table.rows
	for n, i := range nodes {
		name, ok := rows[i].domain(s.nodes[i], key)
		if !ok {
			continue
		}
		d := byName[name]
		if d == nil {
			d = &domain{name: name, room: make([]int, len(batches))}
			byName[name], v.domains = d, append(v.domains, d)
		}
		d.nodes = append(d.nodes, i)
		for b := range batches {
			d.room[b] += capacities[b][n]
			d.total += capacities[b][n]
		}
	}
	for _, part := range parts {
		for _, name := range part.Nodes {
			if node, err := s.snapshot.Get(name); err == nil {
				if value, ok := node.Node().Labels[key]; ok {
					// The gang may run in a domain that has no node among those on offer.
					if byName[value] == nil {
						byName[value] = &domain{name: value, room: make([]int, len(batches))}
						v.domains = append(v.domains, byName[value])
					}
					byName[value].members++
				}
			}
		}
	}
	// Room is measured in the scarcest shape: that a launcher fits everywhere says little.
	scarcest := func(d *domain) float64 {
		least := float64(d.room[0]) / float64(v.counts[0])
		for b, count := range v.counts {
			least = min(least, float64(d.room[b])/float64(count))
		}
		return least
	}
	slices.SortFunc(v.domains, func(a, b *domain) int {
		if c := cmp.Or(cmp.Compare(scarcest(a), scarcest(b)), cmp.Compare(a.total, b.total)); c != 0 {
			return c
		}
		return cmp.Compare(a.name, b.name)
	})
	return v
}

func (v survey) need() (n int) {
	for _, count := range v.counts {
		n += count
	}
	return n
}

func (v survey) where(match func(*domain) bool) []*domain {
	return slices.DeleteFunc(slices.Clone(v.domains), func(d *domain) bool { return !match(d) })
}

// fitting returns the domains that could take all members, the tightest first.
func (v survey) fitting() []*domain {
	need := v.need()
	return v.where(func(d *domain) bool { return d.covers(v.counts) == need })
}

// pinned returns the domains that the gang runs in, the one with most members first.
func (v survey) pinned() []*domain {
	pinned := v.where(func(d *domain) bool { return d.members > 0 })
	slices.SortStableFunc(pinned, func(a, b *domain) int { return cmp.Compare(b.members, a.members) })
	return pinned
}

// greediest orders the domains: the pinned ones, then each time the one that takes most of the
// members left, then the rest by size. enough is how many it takes to cover all members.
func (v survey) greediest() (order []*domain, enough int) {
	left := slices.Clone(v.counts)
	choose := func(d *domain) {
		order = append(order, d)
		for b := range left {
			left[b] = max(left[b]-d.room[b], 0)
		}
	}
	for _, d := range v.pinned() {
		choose(d)
	}
	rest := v.where(func(d *domain) bool { return d.members == 0 && d.total > 0 })
	for len(rest) > 0 && slices.Max(left) > 0 {
		// Of equals MaxFunc returns the first, which is the tightest.
		best := slices.MaxFunc(rest, func(a, b *domain) int { return cmp.Compare(a.covers(left), b.covers(left)) })
		choose(best)
		rest = slices.DeleteFunc(rest, func(d *domain) bool { return d == best })
	}
	enough = len(order)
	slices.Reverse(rest)
	return append(order, rest...), enough
}
