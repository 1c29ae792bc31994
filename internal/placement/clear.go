package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const (
	// The search prices at most quotesPerItem nodes for each node and member that there is, plus baseQuotes.
	quotesPerItem = 20
	baseQuotes    = 20_000
	// domainEffort is the number of placed members after which no further domain is priced.
	domainEffort = 16_384
)

// clearing is the method that makes room: each member takes the node on which that is cheapest.
// Preemption and ageing differ only in the units that may leave.
type clearing struct {
	*session
	// stays holds, by node, the pods that may leave.
	stays  [][]*stay
	chosen []*unit
	// held are the nodes on which the gang holds room.
	held sets.Set[string]
	// spokenFor are the pods whose room is held for another gang, so their leaving frees nothing.
	spokenFor sets.Set[types.UID]
	quotes    int
}

func (s *session) newClearing() *clearing {
	c := &clearing{
		session: s, stays: make([][]*stay, len(s.nodes)), held: sets.New[string](), spokenFor: sets.New[types.UID](),
		quotes: baseQuotes + quotesPerItem*(len(s.nodes)+s.need),
	}
	for _, hold := range s.request.Own {
		c.held.Insert(hold.Node())
	}
	for _, hold := range s.request.Others {
		c.spokenFor.Insert(hold.Pod.UID)
	}
	return c
}

// prepare sets the snapshot up for the search, unless arithmetic shows that it would be in vain.
func (c *clearing) prepare() bool {
	spares := c.partial || slices.ContainsFunc(c.parts, func(part gang.Part) bool { return len(part.Spare) > 0 })
	batches := c.batches(c.parts)
	for _, b := range batches {
		room := 0
		for _, n := range c.capacity(b.shape, c.all) {
			room += n
		}
		if c.partial && room == 0 && len(batches) == 1 || !spares && room < len(b.members) {
			return false
		}
	}
	c.copySnapshot()
	c.assumeHolds()
	return c.err == nil
}

func (c *clearing) capacity(sh *shape, nodes []int) []int {
	rows := c.rows(sh, nodes)
	capacity := make([]int, len(nodes))
	var pods []fwk.PodInfo
	for n, i := range nodes {
		if status := rows[i].status; status.Code() == fwk.UnschedulableAndUnresolvable {
			continue
		}
		pods = pods[:0]
		for _, st := range c.stays[i] {
			if !st.gone {
				pods = append(pods, st.pods...)
			}
		}
		capacity[n] = sh.copies(c.nodes[i], pods)
	}
	return capacity
}

func (c *clearing) place(parts []gang.Part, nodes []int) bool {
	return c.sweep(parts, hardestFirst(c, c.batches(parts), nodes), c.picker(nodes))
}

// market is the quotes for one shape.
type market struct {
	*ranking[quote]
	nodes sets.Set[int]
	// gains is how many slots the leaving of each whole gang would open.
	gains map[*unit]int
	// since is the number of members that were placed when every node was last listed.
	since int
}

// picker keeps a lower bound of each node's price, and prices the cheapest anew before it takes it.
func (c *clearing) picker(nodes []int) picker {
	markets := map[*shape]*market{}
	return func(sh *shape, member gang.Candidate, left int) bool {
		cy := c.rankedCycle(sh, member)
		if cy == nil {
			cy = sh.begin(c.ctx, member.Pod)
		}
		if !c.passes(cy.status) {
			return false
		}
		if m := markets[sh]; m != nil {
			// A node that an affinity or a spread refused may pass now that more members are placed.
			if bought := c.buy(m, sh, cy, member, left); bought || cy.local || m.since == len(c.slots) {
				return bought
			}
		}
		quotes := make([]quote, len(nodes))
		for n, i := range nodes {
			quotes[n].node = i
		}
		markets[sh] = &market{newRanking(quotes, quote.before), sets.New(nodes...), map[*unit]int{}, len(c.slots)}
		return c.buy(markets[sh], sh, cy, member, left)
	}
}

func (c *clearing) buy(m *market, sh *shape, cy *cycle, member gang.Candidate, left int) bool {
	for m.Len() > 0 && c.quotes > 0 && c.err == nil {
		c.quotes--
		q, ok := c.quote(m, sh, cy, m.best().node, left)
		if !ok {
			m.dropBest()
			continue
		}
		if m.replaceBest(q); m.best().before(q) {
			continue
		}
		start := c.checkpoint()
		c.evict(q.victims...)
		if !c.tryNode(sh, member, q.node, !slices.ContainsFunc(c.stays[q.node], func(st *stay) bool { return st.gone })) {
			c.rollback(start)
			m.dropBest()
			continue
		}
		m.replaceBest(quote{node: q.node})
		for _, u := range q.victims {
			for _, st := range stays(append([]*unit{u}, u.surplus...)) {
				if st.node != q.node && m.nodes.Has(st.node) {
					m.add(quote{node: st.node})
				}
			}
		}
		return true
	}
	return false
}

func stays(units []*unit) (all []*stay) {
	for _, u := range units {
		all = append(all, u.stays...)
	}
	return all
}

// evict takes units off the snapshot, with their surplus.
func (c *clearing) evict(units ...*unit) {
	for _, u := range withSurplus(units) {
		if u.gone {
			continue
		}
		for _, st := range u.stays {
			for _, pod := range st.pods {
				c.remove(pod)
			}
		}
		u.setGone(true)
		c.chosen = append(c.chosen, u)
		c.undo = append(c.undo, func() {
			u.setGone(false)
			c.chosen = c.chosen[:len(c.chosen)-1]
		})
	}
}

func (u *unit) setGone(gone bool) {
	u.gone = gone
	for b, pods := range u.budgets {
		if gone {
			b.allowed -= pods
		} else {
			b.allowed += pods
		}
	}
}

// inCheapest prices each domain, as far as the effort allows, and clears the cheapest.
func (c *clearing) inCheapest(domains []*domain, try attempt) bool {
	// The domains that are closest to free are the likeliest to be cheap, so they are priced first.
	free := map[*domain]int{}
	for _, d := range domains {
		for _, n := range (filling{c.session}).capacity(c.sample(), d.nodes) {
			free[d] += n
		}
	}
	slices.SortStableFunc(domains, func(a, b *domain) int { return cmp.Compare(free[b], free[a]) })

	var best *domain
	var bestPrice price
	limit, quotes := c.effort+domainEffort, c.quotes
	for _, d := range domains {
		if best != nil && (c.effort > limit || c.quotes < quotes/2) {
			break
		}
		start, before := c.checkpoint(), len(c.chosen)
		if !try(d.nodes) {
			continue
		}
		units := slices.Clone(c.chosen[before:])
		c.rollback(start)
		p := priceOf(units, 1)
		p.strange = !slices.ContainsFunc(d.nodes, func(i int) bool { return c.held.Has(c.nodes[i].Node().Name) })
		if best == nil || p.compare(bestPrice) < 0 {
			best, bestPrice = d, p
		}
	}
	c.quotes = max(c.quotes, quotes/2)
	return best != nil && try(best.nodes)
}
