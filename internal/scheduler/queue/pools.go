package queue

import (
	"math/big"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// maxPools bounds the work of numbering the line. Those who wait for further pools are taken to wait for any node.
const maxPools = 256

// pools knows which of the pools that are waited for share a node. It numbers them, and 0 is for any node.
type pools struct {
	numbers map[plan.Pool]int
	// overlapping lists, for each, those that share a node with it, itself included.
	overlapping [][]int
}

// learn makes sure that all of wanted are known. It does nothing unless one is new, and then forgets those that are not wanted.
func (p *pools) learn(wanted []plan.Pool) {
	isNew := func(pool plan.Pool) bool {
		_, known := p.numbers[pool]
		return !known
	}
	if !slices.ContainsFunc(wanted, isNew) {
		return
	}
	p.numbers = map[plan.Pool]int{{}: 0}
	distinct := []plan.Pool{{}}
	for _, pool := range wanted {
		switch {
		case !isNew(pool):
		case len(distinct) > maxPools:
			p.numbers[pool] = 0
		default:
			p.numbers[pool] = len(distinct)
			distinct = append(distinct, pool)
		}
	}
	p.overlapping = overlapsOf(distinct)
}

// overlapsOf compares pools, of which the first is that of any node. It uses integers as sets of their indexes.
func overlapsOf(all []plan.Pool) [][]int {
	byNode := map[string]*big.Int{}
	for i := 1; i < len(all); i++ {
		for node := range all[i].Nodes() {
			if byNode[node] == nil {
				byNode[node] = new(big.Int)
			}
			byNode[node].SetBit(byNode[node], i, 1)
		}
	}
	overlapping := make([][]int, len(all))
	for i, pool := range all {
		var shared big.Int
		if i > 0 {
			for node := range pool.Nodes() {
				shared.Or(&shared, byNode[node])
			}
		}
		for j := range all {
			if i == 0 || j == 0 || i == j || shared.Bit(j) == 1 {
				overlapping[i] = append(overlapping[i], j)
			}
		}
	}
	return overlapping
}

// positions takes the pools of all who wait, in their order. It returns the position of each among those that could use some of its nodes.
func (p *pools) positions(line []plan.Pool) []int {
	p.learn(line)
	ahead := make([]int, len(p.overlapping))
	positions := make([]int, len(line))
	for n, pool := range line {
		own := p.numbers[pool]
		positions[n] = ahead[own] + 1
		for _, other := range p.overlapping[own] {
			ahead[other]++
		}
	}
	return positions
}
