package fit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/backtrack"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// walkIsExact reports whether a walk finds a placement wherever there is one, because no choice in it can be wrong.
// That is so for members of one shape, if the parts that choose among the same domains are alike but for a smaller last one.
func (s *Search) walkIsExact() bool {
	var alike func(*plan.Part) bool
	alike = func(part *plan.Part) bool {
		tied := tiedUnder(part)
		if len(tied) == 1 {
			return alike(tied[0])
		}
		var last *plan.Part
		for i, p := range tied {
			if len(tiedUnder(p)) > 0 || p.Topology.Required != tied[0].Topology.Required || isPinned(p) && last != nil {
				return false
			}
			if last != nil && (p.Size() > last.Size() || p.Size() < last.Size() && i < len(tied)-1) {
				return false
			}
			if !isPinned(p) {
				last = p
			}
		}
		return true
	}
	return len(s.AllBatches()) == 1 && alike(s.Request.Root)
}

// exhaust looks through all placements on nodes, as far as the effort allows. If it fails, it changes nothing.
func (s *Search) exhaust(strategy Strategy, nodes []int) bool {
	if s.Request.Min == plan.AnyMember || s.Trial.Err() != nil || s.walkIsExact() {
		return false
	}
	if whole := s.needOf(s.Request.Root); !s.Topology.mayFit(strategy, whole, whole.members, nodes) || s.lacksInSum(nodes, strategy.Leaving) {
		return false
	}
	j := &judge{search: s, strategy: strategy, checks: s.Request.Budget.PluginChecks(s.Size)}
	j.addKinds(s.Request.Root, nil)
	j.chooseNodes(nodes)
	outcome := backtrack.OutOfEffort
	if len(j.kinds)*len(j.nodes) <= s.Request.Budget.Limits().ProblemSize {
		outcome = backtrack.Solve(j.problem(), s.Request.Budget)
	}
	s.Explanation.OutOfEffort = outcome == backtrack.OutOfEffort
	return outcome == backtrack.Found
}

// kind is the members of one shape that are under the same parts that require a domain.
type kind struct {
	*Batch
	under []*plan.Part
	// nodes holds the node of each member that has one.
	nodes []int
	// late is set if the plugins are asked about the members only once all have a node.
	late bool
}

// addKinds adds those under part, the hardest to place first. under are the parts around it that require a domain.
func (j *judge) addKinds(part *plan.Part, under []*plan.Part) {
	if part.Topology.Required != "" {
		under = append(slices.Clip(under), part)
	}
	single, together := splitChildren(part)
	for _, child := range single {
		j.addKinds(child, under)
	}
	if len(part.Children) == 0 {
		together = []*plan.Part{part}
	}
	for _, b := range BatchesOf(j.search.Trial, together) {
		j.kinds = append(j.kinds, &kind{Batch: b, under: under})
	}
}

// chooseNodes keeps those of nodes that some member could take, with each domain in one run where labels nest.
func (j *judge) chooseNodes(nodes []int) {
	s := j.search
	useful := make([]bool, len(j.search.Trial.Nodes))
	byKey := map[string]*domain.Map{}
	j.rooms = map[*trial.Shape][]int32{}
	for _, k := range j.kinds {
		for _, part := range k.under {
			byKey[part.Topology.Required] = s.Topology.domainsOf(part.Topology.Required)
		}
		if j.rooms[k.Shape] != nil {
			continue
		}
		j.rooms[k.Shape] = j.roomFor(k.Shape, nodes)
		for _, i := range nodes {
			useful[i] = useful[i] || j.rooms[k.Shape][i] > 0
		}
	}
	j.nodes = slices.DeleteFunc(slices.Clone(nodes), func(i int) bool { return !useful[i] })
	coarsestFirst := slices.SortedFunc(maps.Values(byKey), func(a, b *domain.Map) int { return cmp.Or(a.Len()-b.Len(), cmp.Compare(a.Key(), b.Key())) })
	slices.SortStableFunc(j.nodes, func(a, b int) int {
		for _, m := range coarsestFirst {
			if m.Of[a] != m.Of[b] {
				return m.Of[a] - m.Of[b]
			}
		}
		return 0
	})
}

// roomFor is the strategy's capacity of each node, without the nodes that a volume, a device or a running pod rules out.
func (j *judge) roomFor(sh *trial.Shape, nodes []int) []int32 {
	t := j.search.Trial
	room := slices.Clone(j.search.Capacities.roomFor(j.strategy, sh, nodes))
	if sh.Cycle.Local || sh.Follows || sh.Spreads || !j.search.Tables.Has(sh) {
		return room
	}
	cycle := t.Begin(sh.Cycle.Pod)
	for _, i := range nodes {
		if room[i] == 0 {
			continue
		}
		status := cycle.Status
		// The filters would see the pods that may still leave.
		if status.IsSuccess() && len(j.strategy.Leaving(i)) == 0 {
			status = t.Filter(cycle, i)
		}
		if !status.IsSuccess() {
			room[i] = 0
		}
	}
	return room
}

// problem also decides which kinds are late.
func (j *judge) problem() backtrack.Problem {
	var asked amount.List
	p := backtrack.Problem{Judge: j, NodeByNode: true}
	exact := true
	for _, k := range j.kinds {
		asked = asked.Plus(k.Shape.Demand.Amounts, len(k.Members))
		exact = exact && k.Shape.Exact()
		p.NodeByNode = p.NodeByNode && !k.Shape.ReachesOtherNodes
	}
	for _, i := range j.nodes {
		node := j.search.Trial.Nodes[i]
		leaving := j.strategy.Leaving(i)
		free := make([]int64, len(asked))
		for r, a := range asked {
			free[r] = amount.FreeWithout(node, a.Name, leaving)
			// What a node does not have at all, the plugins refuse or leave to a driver or an extender.
			if amount.In(node.GetAllocatable(), a.Name) == 0 {
				free[r] = a.Value
			}
		}
		p.Free = append(p.Free, free)
	}
	ties := map[*plan.Part]*backtrack.Tie{}
	for _, k := range j.kinds {
		k.late = exact || k.Shape.Spreads || k.Shape.Follows && k.Shape.SelfAffinity.Key == ""
		p.Kinds = append(p.Kinds, j.describe(k, asked, ties))
	}
	return p
}

// describe adds the kind's ties to ties.
func (j *judge) describe(k *kind, asked amount.List, ties map[*plan.Part]*backtrack.Tie) backtrack.Kind {
	described := backtrack.Kind{Count: len(k.Members)}
	for _, a := range asked {
		described.Demand = append(described.Demand, k.Shape.Demand.Amounts.Of(a.Name))
	}
	for _, i := range j.nodes {
		described.Most = append(described.Most, int(j.rooms[k.Shape][i]))
	}
	for _, part := range k.under {
		if ties[part] == nil {
			ties[part] = j.tieOf(part)
		}
		described.Ties = append(described.Ties, ties[part])
		for n, in := range ties[part].Domains {
			if in == domain.None {
				described.Most[n] = 0
			}
		}
	}
	return described
}

// tieOf puts the nodes that part's members cannot take in no domain.
func (j *judge) tieOf(part *plan.Part) *backtrack.Tie {
	of := j.search.Topology.domainsOf(part.Topology.Required).Of
	pinned := j.search.Topology.pinnedDomain(part)
	tie := &backtrack.Tie{Domains: make([]int, len(j.nodes))}
	for n, i := range j.nodes {
		if pinned == domain.None || of[i] == pinned {
			tie.Domains[n] = of[i]
		}
	}
	return tie
}
