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
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// capacityBound is an upper bound on the members of some demand that the cluster has room for. Whatever else
// a gang asks for, it cannot start, hold or evict while it needs more than that.
//
// A node is counted again when room on it comes free. Room that is taken stays counted until the gang's turn comes.
type capacityBound struct {
	suits  probe
	demand trial.Demand
	need   int
	// leaves is true of the pods whose room the gang could get, by eviction or by ageing.
	leaves func(fwk.PodInfo) bool
	// holds are those of other gangs, by node. The end of one wakes the gang.
	holds hold.View
	room  map[string]int
	total int
}

// findShortages returns up to two bounds that show a lack of room: that of the shape which lacks most, and that of all
// members if each asked for as little as any does. suitsAny is the probe for all members.
func findShortages(s *fit.Search, suitsAny probe, fitted int, ages bool) []*capacityBound {
	request := s.Request
	shapes := s.Trial.Shapes()
	needs := fit.NeedsOf(s.Leaves)
	makesRoom := ages || request.MayPreempt || len(request.Borrowers)+len(request.Forfeits) > 0
	// A gang that ages waits for room that is held firmly, as for a pod.
	holds := hold.ByNode(slices.DeleteFunc(slices.Clone(request.Others), func(h *hold.Hold) bool { return ages && h.Kind.Firm() }))
	boundOf := func(suits probe, demand trial.Demand, need int, nodes []int) *capacityBound {
		b := &capacityBound{
			suits: suits, demand: demand, need: needOf(s, need, fitted, ages),
			leaves: mayLeave(request, s.FirstShape(), makesRoom, ages), holds: holds, room: map[string]int{},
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
		nodes := slices.DeleteFunc(s.Trial.AllNodes(), func(i int) bool { return !rows[i].Usable() || !makesRoom && !rows[i].Status.IsSuccess() })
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

func mayLeave(request *plan.Request, sh *trial.Shape, makesRoom, ages bool) func(fwk.PodInfo) bool {
	priority := request.Precedence.Priority
	borrowers := request.Borrowers
	someForfeit := len(request.Forfeits) > 0
	// Where there is no pod of lower priority now, one may come.
	evicts := gang.MayPreempt(sh.Cycle.Pod) || request.MayPreempt
	return func(info fwk.PodInfo) bool {
		pod := info.GetPod()
		// The members that go with a borrower are not listed, and whether a member is a service depends on its gang.
		return evicts && gang.Priority(pod) < priority || makesRoom && pod.DeletionTimestamp != nil ||
			someForfeit && source.IsMember(pod) || len(borrowers) > 0 && (source.IsMember(pod) || !borrowers[pod.UID].IsZero()) ||
			ages && (!gang.KeptRunning(pod) || gang.Limit(pod) > 0 || source.IsMember(pod))
	}
}

// count brings a node's room up to date.
func (b *capacityBound) count(node fwk.NodeInfo) {
	var with []fwk.PodInfo
	name := node.Node().Name
	for _, standIn := range cycles.StandInsNow(node, b.holds[name]) {
		with = append(with, standIn)
	}
	room := b.demand.CopiesOn(node, b.leaves, with...)
	b.total += room - b.room[name]
	b.room[name] = room
	if room == 0 {
		delete(b.room, name)
	}
}

// needOf returns for how many of some members there must be room before the gang can do more than it has. all is how
// many of them it needs to start. The answer is 0 if room for other members could do.
func needOf(s *fit.Search, all, fitted int, ages bool) int {
	switch {
	case !s.Request.Surplus && !s.Request.Replaces && (ages || !s.Request.Gathers):
		return all
	case len(s.Trial.Shapes()) > 1:
		return 0
	}
	return min(fitted+1, s.Size)
}
