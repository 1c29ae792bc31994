package pack

import (
	"cmp"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
)

// Filling is the order in which a pod that asks for devices takes the cluster's domains, so that whole ones stay whole:
// used racks first, the fullest of them first, then the whole racks of used blocks, and so on outwards.
type Filling struct {
	demand    Demand
	innermost *domain.Map
	// domains holds an entry for each domain of the innermost level.
	domains []filled
}

type filled struct {
	// breaks is the number of levels at which the domain is whole, and free holds its free devices at each level from the inside.
	breaks int
	free   []int64
	// turn is its place in the order.
	turn int
}

// FillingOf orders the domains of nodes. levels are their maps, outermost first. It returns nil if there is nothing to order.
func (d Demand) FillingOf(levels []*domain.Map, nodes []fwk.NodeInfo) *Filling {
	if len(levels) == 0 || !d.AsksForDevices() {
		return nil
	}
	free := make([]int64, len(nodes))
	taken := make([]int64, len(nodes))
	for i, node := range nodes {
		for _, wanted := range d.devices {
			used := node.GetRequested().GetScalarResources()[wanted.Name]
			taken[i] += used
			free[i] += node.GetAllocatable().GetScalarResources()[wanted.Name] - used
		}
	}
	f := &Filling{demand: d, innermost: levels[len(levels)-1]}
	f.domains = make([]filled, f.innermost.Len())
	for depth := range levels {
		level := levels[len(levels)-1-depth]
		freeIn := make([]int64, level.Len())
		takenIn := make([]int64, level.Len())
		for i, in := range level.Of {
			freeIn[in] += free[i]
			takenIn[in] += taken[i]
		}
		for i, in := range level.Of {
			// A node that is in no domain breaks none.
			if own := &f.domains[f.innermost.Of[i]]; f.innermost.Of[i] != domain.None && len(own.free) == depth {
				own.free = append(own.free, freeIn[in])
				if takenIn[in] == 0 {
					own.breaks++
				}
			}
		}
	}
	f.number()
	return f
}

// number gives equal domains the same turn, so that the profile's scores decide between them.
func (f *Filling) number() {
	compare := func(a, b *filled) int { return cmp.Or(cmp.Compare(a.breaks, b.breaks), slices.Compare(a.free, b.free)) }
	order := make([]*filled, len(f.domains))
	for i := range order {
		order[i] = &f.domains[i]
	}
	slices.SortFunc(order, compare)
	for i := 1; i < len(order); i++ {
		order[i].turn = order[i-1].turn + compare(order[i], order[i-1])
	}
}

// TurnOf returns the place of a node's domain in the order. It is 0 for a nil filling.
func (f *Filling) TurnOf(node fwk.NodeInfo) int {
	if f == nil {
		return 0
	}
	return f.domains[f.innermost.Find(node.Node())].turn
}

// TurnAt is TurnOf for the node that has the given index among those that the filling was made from.
func (f *Filling) TurnAt(node int) int {
	if f == nil {
		return 0
	}
	return f.domains[f.innermost.Of[node]].turn
}

// Promising returns those of nodes that have enough free devices and break the fewest whole domains.
func (f *Filling) Promising(nodes []fwk.NodeInfo) (promising []fwk.NodeInfo) {
	fewest := 0
	for _, node := range nodes {
		if !f.demand.hasRoomOn(node) {
			continue
		}
		breaks := f.domains[f.innermost.Find(node.Node())].breaks
		if promising == nil || breaks < fewest {
			promising = promising[:0]
			fewest = breaks
		}
		if breaks == fewest {
			promising = append(promising, node)
		}
	}
	return promising
}
