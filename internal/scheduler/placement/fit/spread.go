package fit

import (
	"cmp"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
)

// rankings holds the ranking of the nodes for one shape. If that must spread over a few large domains, each has a ranking of
// its own. In a single one, each round of members would have to be refused by all nodes of the domains that have had their turn.
type rankings []domainRanking

type domainRanking struct {
	*ranking
	// value is that of the spread's label.
	value string
}

// rankFor ranks nodes for the members that are like cycle's.
func (p *Placer) rankFor(sh *trial.Shape, cycle *cycles.Cycle, nodes []int, tightly bool) (all rankings) {
	spread := cycle.CoarsestSpread()
	if spread.Key == "" || len(spread.Counts)*len(spread.Counts) > len(nodes) {
		return rankings{{ranking: p.tables.rank(sh, nodes, tightly)}}
	}
	byValue := map[string][]int{}
	for _, i := range nodes {
		value := p.trial.Nodes[i].Node().Labels[spread.Key]
		byValue[value] = append(byValue[value], i)
	}
	for value, inDomain := range byValue {
		all = append(all, domainRanking{p.tables.rank(sh, inDomain, tightly), value})
	}
	return all
}

// next returns the ranking to take a node from, or nil if all are used up: that of the emptiest domain, and then that with the best node.
func (all rankings) next(cycle *cycles.Cycle) *ranking {
	var counts map[string]int
	if len(all) > 1 {
		counts = cycle.CoarsestSpread().Counts
	}
	var best domainRanking
	for _, r := range all {
		if r.Len() == 0 {
			continue
		}
		if best.ranking == nil || cmp.Or(counts[r.value]-counts[best.value], r.Best().compare(best.Best())) < 0 {
			best = r
		}
	}
	return best.ranking
}
