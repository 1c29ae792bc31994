package wakeup

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// capacityBound is an upper bound on the members of some demand that the cluster has room for. Whatever else
// a gang asks for, it cannot start, hold or evict while it needs more than that.
//
// A node is counted again when room on it comes free. Room that is taken stays counted until the gang's turn comes.
type capacityBound struct {
	cluster *cycles.Cluster
	suits   probe
	demand  trial.Demand
	need    int
	// leaves is true of the pods whose room the gang could get, by eviction or by ageing.
	leaves func(fwk.PodInfo) bool
	// holds are those of other gangs, by node. The end of one wakes the gang in turn.
	holds hold.ByNode
	// byNode counts the members for each node that has room for some, and total sums that up.
	byNode map[string]int
	total  int
}

// findShortages returns up to two bounds that show a lack of room: that of the shape which lacks most, and that of all
// members if each asked for as little as any does. suitsAny is the probe for all members.
func findShortages(s *fit.Search, suitsAny probe, fitted int, ages bool) []*capacityBound {
	request := s.Request
	shapes := s.Trial.Shapes()
	needs := fit.NeedsOf(s.Leaves)
	mayDisplace := ages || request.Rights.AnySoon()
	holds := holdsInTheWay(request.Others, ages)
	boundOf := func(suits probe, demand trial.Demand, need int, nodes []int) *capacityBound {
		b := &capacityBound{
			cluster: s.Trial.Cluster,
			suits:   suits,
			demand:  demand,
			need:    needOf(s, need, fitted, ages),
			leaves:  mayLeave(request.Rights, mayDisplace, ages),
			holds:   holds,
			byNode:  map[string]int{},
		}
		for i := 0; i < len(nodes) && b.lack() > 0; i++ {
			b.count(s.Trial.Nodes[nodes[i]])
		}
		return b
	}
	least := s.FirstShape().Demand
	for _, sh := range shapes {
		if !sh.Countable() {
			return nil
		}
		least = least.Least(sh.Demand)
	}
	var worst, all *capacityBound
	for _, sh := range shapes {
		if !s.Tables.Has(sh) {
			continue
		}
		rows := s.Tables.Rows(sh, s.Trial.AllNodes())
		nodes := slices.DeleteFunc(s.Trial.AllNodes(), func(i int) bool {
			if mayDisplace {
				return !rows[i].Usable()
			}
			return !rows[i].Status.IsSuccess()
		})
		if b := boundOf(probeOf(s.Trial.Ctx, sh), sh.Demand, needs[sh.Key], nodes); b.lack() > worst.lack() {
			worst = b
		}
	}
	if len(shapes) > 1 {
		all = boundOf(suitsAny, least, s.Size, s.UsableNodes())
	}
	return slices.DeleteFunc([]*capacityBound{worst, all}, func(b *capacityBound) bool { return b.lack() == 0 })
}

// lack returns for how many members room is known to be missing. It is 0 for a nil bound.
func (b *capacityBound) lack() int {
	if b == nil {
		return 0
	}
	return max(b.need-b.total, 0)
}

// mayLeave returns a test for the pods whose room the gang could get. It keeps nothing of the request alive but its rights.
func mayLeave(toEvict rights.ToEvict, mayDisplace, ages bool) func(fwk.PodInfo) bool {
	return func(info fwk.PodInfo) bool {
		pod := info.GetPod()
		isAwaited := mayDisplace && pod.DeletionTimestamp != nil
		// Whether a member is a service depends on its gang.
		mayEnd := !gang.IsService(pod) || source.IsMember(pod)
		isOutwaited := ages && mayEnd
		return isAwaited || isOutwaited || toEvict.CouldEvict(pod)
	}
}

// holdsInTheWay returns those of the blocking holds whose room the gang cannot get. One that ages waits for room that is held firmly, as for a pod.
func holdsInTheWay(blocking []*hold.Hold, ages bool) hold.ByNode {
	if ages {
		blocking = slices.DeleteFunc(slices.Clone(blocking), func(h *hold.Hold) bool { return h.Purpose.Firm() })
	}
	return hold.GroupByNode(blocking)
}

// replaceHolds counts the nodes again on which some hold has ended.
func (b *capacityBound) replaceHolds(holds hold.ByNode) {
	old := b.holds
	b.holds = holds
	for name, before := range old {
		someEnded := slices.ContainsFunc(before, func(h *hold.Hold) bool { return !slices.Contains(holds[name], h) })
		node, exists := b.cluster.Node(name)
		if someEnded && exists && b.capacityOf(node) > 0 && b.suits(newVacancy(node)) {
			b.count(node)
		}
	}
}

// capacityOf returns how many members a node could take, as far as its resources go.
func (b *capacityBound) capacityOf(node fwk.NodeInfo) int {
	var with []fwk.PodInfo
	for _, standIn := range b.cluster.StandInsNow(node, b.holds[node.Node().Name]) {
		with = append(with, standIn)
	}
	return b.demand.CopiesOn(node, b.leaves, with...)
}

// count brings a node's capacity up to date.
func (b *capacityBound) count(node fwk.NodeInfo) {
	name := node.Node().Name
	capacity := b.capacityOf(node)
	b.total += capacity - b.byNode[name]
	b.byNode[name] = capacity
	if capacity == 0 {
		delete(b.byNode, name)
	}
}

// needOf returns for how many of some members there must be room before the gang can do more than it has. all is how
// many of them it needs to start. The answer is 0 if room for other members could do.
func needOf(s *fit.Search, all, fitted int, ages bool) int {
	gathersOnly := s.Request.Gathers && !ages
	switch {
	case s.Request.BindsTogether() && !gathersOnly:
		return all
	case len(s.Trial.Shapes()) > 1:
		return 0
	case !s.Request.BindsTogether():
		// Those that fitted are of a set that starts together, and another set may be smaller.
		return 1
	}
	return min(fitted+1, s.Size)
}
