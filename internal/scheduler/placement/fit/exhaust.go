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
	return len(s.AllBatches()) == 1 && tiedPartsAreAlike(s.Request.Root)
}

func tiedPartsAreAlike(part *plan.Part) bool {
	tied := tiedUnder(part)
	if len(tied) == 1 {
		return tiedPartsAreAlike(tied[0])
	}
	// previous is the last part so far that has a choice of a domain.
	var previous *plan.Part
	for i, p := range tied {
		if len(tiedUnder(p)) > 0 || p.Topology.Required != tied[0].Topology.Required {
			return false
		}
		if previous != nil {
			isSmallerLast := i == len(tied)-1 && p.Size() < previous.Size()
			isAlike := p.Size() == previous.Size() || isSmallerLast
			if p.Pinned() || !isAlike {
				return false
			}
		}
		if !p.Pinned() {
			previous = p
		}
	}
	return true
}

// exhaust looks through all placements on nodes, as far as the budget allows. If it fails, it changes nothing.
func (s *Search) exhaust(strategy Strategy, nodes []int) bool {
	if s.Request.Min == plan.AnyMember || s.Trial.Err() != nil || s.walkIsExact() {
		return false
	}
	if whole := needOf(s.Trial, s.Request.Root); !s.Topology.mayFit(strategy, whole, whole.members, nodes) || s.lacksInSum(nodes, strategy.Leaving) {
		return false
	}
	c := &checker{search: s, strategy: strategy, checks: s.Request.Budget.PluginChecks(s.Size)}
	c.addBatches(s.Request.Root, nil)
	c.chooseNodes(nodes)
	outcome := backtrack.OutOfEffort
	if len(c.batches)*len(c.nodes) <= s.Request.Budget.Limits().ProblemSize {
		outcome = backtrack.Solve(c.problem(), s.Request.Budget)
	}
	s.Explanation.OutOfEffort = outcome == backtrack.OutOfEffort
	return outcome == backtrack.Found
}

// tiedBatch is the members of one shape that are under the same parts that require a domain.
type tiedBatch struct {
	*Batch
	under []*plan.Part
	// nodes holds the node of each member that has one.
	nodes []int
	// late is set if the plugins are asked about the members only once all have a node.
	late bool
}

// addBatches adds those under part, the hardest to place first. under are the parts around it that require a domain.
func (c *checker) addBatches(part *plan.Part, under []*plan.Part) {
	if part.Topology.Required != "" {
		under = append(slices.Clip(under), part)
	}
	single, together := splitChildren(part)
	for _, child := range single {
		c.addBatches(child, under)
	}
	if len(part.Children) == 0 {
		together = []*plan.Part{part}
	}
	for _, b := range BatchesOf(c.search.Trial, together) {
		c.batches = append(c.batches, &tiedBatch{Batch: b, under: under})
	}
}

// chooseNodes keeps those of nodes that some member could take, with each domain in one run where labels nest.
func (c *checker) chooseNodes(nodes []int) {
	s := c.search
	useful := make([]bool, len(c.search.Trial.Nodes))
	byKey := map[string]*domain.Map{}
	c.capacities = map[*trial.Shape][]int32{}
	for _, tb := range c.batches {
		for _, part := range tb.under {
			byKey[part.Topology.Required] = s.Topology.domainsOf(part.Topology.Required)
		}
		if c.capacities[tb.Shape] != nil {
			continue
		}
		c.capacities[tb.Shape] = c.capacityFor(tb.Shape, nodes)
		for _, i := range nodes {
			useful[i] = useful[i] || c.capacities[tb.Shape][i] > 0
		}
	}
	c.nodes = slices.DeleteFunc(slices.Clone(nodes), func(i int) bool { return !useful[i] })
	coarsestFirst := slices.SortedFunc(maps.Values(byKey), func(a, b *domain.Map) int { return cmp.Or(a.Len()-b.Len(), cmp.Compare(a.Key(), b.Key())) })
	slices.SortStableFunc(c.nodes, func(a, b int) int {
		for _, m := range coarsestFirst {
			if m.Of[a] != m.Of[b] {
				return m.Of[a] - m.Of[b]
			}
		}
		return 0
	})
}

// capacityFor is the strategy's capacity of each node, without the nodes that a volume, a device or a running pod rules out.
func (c *checker) capacityFor(sh *trial.Shape, nodes []int) []int32 {
	t := c.search.Trial
	capacity := slices.Clone(c.search.Capacities.byNode(c.strategy, sh, nodes))
	if sh.Cycle.Local || sh.Follows || sh.Spreads || !c.search.Tables.Has(sh) {
		return capacity
	}
	cycle := t.Begin(sh.Cycle.Pod)
	for _, i := range nodes {
		if capacity[i] == 0 {
			continue
		}
		status := cycle.Status
		// The filters would see the pods that may still leave.
		if status.IsSuccess() && len(c.strategy.Leaving(i)) == 0 {
			status = t.Filter(cycle, i)
		}
		if !status.IsSuccess() {
			capacity[i] = 0
		}
	}
	return capacity
}

// problem also decides which batches are late.
func (c *checker) problem() backtrack.Problem {
	var asked amount.List
	p := backtrack.Problem{Checker: c, NodeByNode: true}
	exact := true
	for _, tb := range c.batches {
		asked = asked.Plus(tb.Shape.Demand.Amounts, len(tb.Members))
		exact = exact && tb.Shape.Exact()
		p.NodeByNode = p.NodeByNode && !tb.Shape.ReachesOtherNodes
	}
	for _, i := range c.nodes {
		node := c.search.Trial.Nodes[i]
		leaving := c.strategy.Leaving(i)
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
	for _, tb := range c.batches {
		followsOthers := tb.Shape.Follows && tb.Shape.SelfAffinity.Key == ""
		tb.late = exact || tb.Shape.Spreads || followsOthers
		p.Batches = append(p.Batches, c.describe(tb, asked, ties))
	}
	return p
}

// describe adds the batch's ties to ties.
func (c *checker) describe(tb *tiedBatch, asked amount.List, ties map[*plan.Part]*backtrack.Tie) backtrack.Batch {
	described := backtrack.Batch{Count: len(tb.Members)}
	for _, a := range asked {
		described.Demand = append(described.Demand, tb.Shape.Demand.Amounts.Of(a.Name))
	}
	for _, i := range c.nodes {
		described.Most = append(described.Most, int(c.capacities[tb.Shape][i]))
	}
	for _, part := range tb.under {
		if ties[part] == nil {
			ties[part] = c.tieOf(part)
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
func (c *checker) tieOf(part *plan.Part) *backtrack.Tie {
	of := c.search.Topology.domainsOf(part.Topology.Required).Of
	pinned := c.search.Topology.pinnedDomain(part)
	tie := &backtrack.Tie{Domains: make([]int, len(c.nodes))}
	for n, i := range c.nodes {
		if pinned == domain.None || of[i] == pinned {
			tie.Domains[n] = of[i]
		}
	}
	return tie
}
