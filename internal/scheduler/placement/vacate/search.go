package vacate

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// costSearch is the [fit.Strategy] that makes room: each member takes the node on which that costs least.
type costSearch struct {
	search     *fit.Search
	trial      *trial.Trial
	candidates candidates
	// chosen are the units that are off the snapshot now.
	chosen []*unit
	// held is true of the nodes on which the gang holds room.
	held []bool
	// estimates is set if arithmetic may choose the pods on a node in place of the filters.
	// Without that, ageing takes about 20% more CPU time (BenchmarkSegments).
	// It does not see nominated pods, so it can give a node up that would have served. That is no ground to evict elsewhere.
	estimates bool
	// nodeCosts pays for each cost of a node that is worked out.
	nodeCosts plan.Allowance
}

// begin sets the snapshot up for a search among the candidates on nodes, around the room of holds.
// It returns nil if arithmetic shows that to be in vain. The caller must roll the trial back in either case.
func begin(s *fit.Search, candidates candidates, nodes []int, holds []*hold.Hold) *costSearch {
	cs := &costSearch{
		search:     s,
		trial:      s.Trial,
		candidates: candidates,
		held:       make([]bool, len(s.Trial.Nodes)),
		nodeCosts:  s.Request.Budget.NodeCosts(s.Size, len(s.Trial.Nodes)),
	}
	for _, h := range s.Request.Own {
		if node, exists := s.Trial.Index(h.Node()); exists {
			cs.held[node] = true
		}
	}
	if cs.lacksCapacity(nodes) {
		return nil
	}
	s.Trial.AllowRemovals(candidates.leaving())
	s.Trial.Occupy(holds, s.Trial.Cluster.StandIns)
	if s.Trial.Err() != nil {
		return nil
	}
	return cs
}

// lacksCapacity reports whether some shape would lack room even if every candidate left.
func (cs *costSearch) lacksCapacity(nodes []int) bool {
	s := cs.search
	batches := cs.search.AllBatches()
	substitutes := slices.ContainsFunc(s.Leaves, func(part *plan.Part) bool { return len(part.Substitutes) > 0 })
	return slices.ContainsFunc(batches, func(b *fit.Batch) bool {
		capacity := s.Capacities.Total(cs, b.Shape, nodes)
		if s.Request.Min == plan.AnyMember {
			return capacity == 0 && len(batches) == 1
		}
		return capacity < len(b.Members) && !substitutes
	})
}

func (cs *costSearch) Leaving(node int) (pods []fwk.PodInfo) {
	for _, on := range cs.candidates[node] {
		if !on.unit.removed {
			pods = append(pods, on.pods...)
		}
	}
	return pods
}

func (cs *costSearch) Capacity(sh *trial.Shape, nodes []int) []int {
	rows := cs.search.Tables.Rows(sh, nodes)
	capacity := make([]int, len(nodes))
	for n, i := range nodes {
		if rows[i].Usable() {
			capacity[n] = sh.Demand.Copies(cs.trial.Nodes[i], cs.Leaving(i))
		}
	}
	return capacity
}

func (cs *costSearch) Place(leaves []*plan.Part, nodes []int) bool {
	s := cs.search
	return s.Placer.PlaceBatches(s.Capacities.HardestFirst(cs, fit.BatchesOf(s.Trial, leaves), nodes), s.PickerOf(cs, nodes))
}

// remove takes units off the snapshot, with their surplus.
func (cs *costSearch) remove(units ...*unit) {
	for _, leaving := range withSurplus(units...) {
		if leaving.removed {
			continue
		}
		for _, on := range leaving.onNodes {
			for _, pod := range on.pods {
				cs.trial.Remove(pod)
			}
		}
		leaving.setRemoved(true)
		cs.chosen = append(cs.chosen, leaving)
		cs.trial.OnRollback(func() {
			leaving.setRemoved(false)
			cs.chosen = cs.chosen[:len(cs.chosen)-1]
		})
	}
}

// Shortlist tries each domain, as far as the budget allows, and returns the cheapest.
func (cs *costSearch) Shortlist(domains []*fit.Domain, sh *trial.Shape, members int, place fit.PlaceFunc) (cheapest []*fit.Domain) {
	// The domains where room is held, and then those that are closest to free, are the likeliest to be cheap, so they are tried first.
	free := make(map[*fit.Domain]int, len(domains))
	held := sets.New[*fit.Domain]()
	for _, d := range domains {
		free[d] = cs.search.Capacities.Total(fit.NoEviction{Search: cs.search}, sh, d.Nodes)
		if slices.ContainsFunc(d.Nodes, func(i int) bool { return cs.held[i] }) {
			held.Insert(d)
		}
	}
	slices.SortStableFunc(domains, func(a, b *fit.Domain) int { return cmp.Or(fit.CompareBool(held.Has(b), held.Has(a)), free[b]-free[a]) })

	var least cost
	budget := cs.search.Request.Budget
	placements := budget.DomainPlacements(members, cs.search.Size)
	stopCharging := cs.trial.ChargePlacementsTo(&placements)
	defer stopCharging()
	// Half of what is left is set aside for the placement in the domain that is chosen.
	reserve := cs.nodeCosts.Left() / 2
	outOfBudget := func() bool { return placements.UsedUp() || cs.nodeCosts.Left() < reserve || budget.TimeIsUp() }
	for _, d := range domains {
		if cheapest != nil && outOfBudget() {
			break
		}
		start := cs.trial.Checkpoint()
		before := len(cs.chosen)
		placed := place(d.Nodes)
		if !placed {
			continue
		}
		units := slices.Clone(cs.chosen[before:])
		cs.trial.Rollback(start)
		c := costOf(units, 1)
		c.notHeld = !held.Has(d)
		if cheapest == nil || c.compare(least) < 0 {
			cheapest = []*fit.Domain{d}
			least = c
		}
	}
	cs.nodeCosts.RefundTo(reserve)
	return cheapest
}
