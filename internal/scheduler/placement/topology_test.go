package placement

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

var (
	oneRack  = gang.Topology{Required: rack}
	fewRacks = gang.Topology{Preferred: rack}
)

// racks makes racks a1, a2, b1 and b2 of 2, 3, 4 and 6 one-GPU nodes, in zones a and b.
func racks(c *cluster) {
	c.addNodes("a1", 1, 1)
	c.addNodes("a2", 1, 1, 1)
	c.addNodes("b1", 1, 1, 1, 1)
	c.addNodes("b2", 1, 1, 1, 1, 1, 1)
}

func inRacks(n int, topology gang.Topology, runningOn ...string) func(c *cluster) *plan.Request {
	return func(c *cluster) *plan.Request {
		racks(c)
		return requestOf(plan.Part{Members: c.members("job", n, 1), Topology: topology, Bound: bound(c.run("job", 1, runningOn))})
	}
}

func TestRequiredKeepsMembersInOneDomain(t *testing.T) {
	runPlanCases(t, byRack, map[string]planCase{
		"the tightest that fits": {setUp: inRacks(3, oneRack), want: "a2:3"},
		"the closest failure is named": {setUp: inRacks(8, oneRack),
			message: "needs 8 members in one rack; the best, b2, fits 6; the next: 0/6 nodes are available: 6 Insufficient nvidia.com/gpu" + neverFits},
		"a key that no node has": {setUp: inRacks(1, gang.Topology{Required: "row"}),
			message: "no node has the label row, which topology.required names" + neverFits},
		"bound members pin it": {setUp: inRacks(2, oneRack, "b2-0"), want: "b2:2"},
		"even if it is full": {setUp: inRacks(1, oneRack, "a1-0", "a1-1"),
			message: "needs 1 more members in rack a1, where the gang runs; it fits 0; the next: 0/2 nodes are available: 2 Insufficient nvidia.com/gpu"},
		"surplus members join it": {want: "a2:2", setUp: func(c *cluster) *plan.Request {
			racks(c)
			return surplusOf(plan.Part{Members: c.members("job", 5, 1), Topology: oneRack, Bound: bound(c.run("job", 1, on("a2-0")))})
		}},
		"a domain that only seems to fit is passed over": {want: "b1:3", setUp: func(c *cluster) *plan.Request {
			racks(c)
			c.run("hermit", 0, on("a2-0"), repels("job"))
			return requestOf(plan.Part{Members: c.members("job", 3, 1), Topology: oneRack})
		}},
		"nodes without the label are left out": {want: "b1:3", setUp: func(c *cluster) *plan.Request {
			request := inRacks(3, oneRack)(c)
			c.editNode(2, func(node *corev1.Node) { delete(node.Labels, rack) })
			return request
		}},
		"the one that takes the surplus too": {want: "b2:2", setUp: func(c *cluster) *plan.Request {
			racks(c)
			return requestOf(plan.Part{Members: c.members("job", 2, 1), Substitutes: c.members("job", 3, 1), Topology: oneRack})
		}},
		"or else most of it": {want: "b2:2", setUp: func(c *cluster) *plan.Request {
			racks(c)
			return requestOf(plan.Part{Members: c.members("job", 2, 1), Substitutes: c.members("job", 30, 1), Topology: oneRack})
		}},
		"the one that its pods prefer": {want: "b1:2", setUp: func(c *cluster) *plan.Request {
			racks(c)
			return requestOf(plan.Part{Members: c.members("job", 2, 1, prefers("b1")), Topology: oneRack})
		}},
		"a tree of any depth": {want: "b1:3 b2:3", setUp: func(c *cluster) *plan.Request {
			racks(c)
			request := requestOf(plan.Part{Members: c.members("x", 3, 1), Topology: oneRack}, plan.Part{Members: c.members("y", 3, 1), Topology: oneRack})
			request.Root.Topology.Required = "zone"
			request.Root = &plan.Part{Children: []*plan.Part{request.Root}}
			return request
		}},
		"each PodGroup in a rack, and the gang in a zone": {want: "b1:3 b2:3", setUp: func(c *cluster) *plan.Request {
			racks(c)
			request := requestOf(plan.Part{Members: c.members("x", 3, 1), Topology: oneRack}, plan.Part{Members: c.members("y", 3, 1), Topology: oneRack})
			request.Root.Topology.Required = "zone"
			return request
		}},
	})
}

func TestPreferredUsesFewDomains(t *testing.T) {
	runPlanCases(t, byRack, map[string]planCase{
		"one if it can":                    {setUp: inRacks(4, fewRacks), want: "b1:4"},
		"the largest, then the tightest":   {setUp: inRacks(9, fewRacks), want: "a2:3 b2:6"},
		"all if it must":                   {setUp: inRacks(15, fewRacks), want: "a1:2 a2:3 b1:4 b2:6"},
		"the gang's own first":             {setUp: inRacks(2, fewRacks, "b2-0"), want: "b2:2"},
		"inside the required one":          {setUp: inRacks(5, gang.Topology{Required: "zone", Preferred: rack}), want: "a1:2 a2:3"},
		"a key that no node has is no bar": {setUp: inRacks(15, gang.Topology{Preferred: "row"}), want: "a1:2 a2:3 b1:4 b2:6"},
		"a failure speaks of the whole cluster": {setUp: inRacks(16, fewRacks),
			message: "15 of 16 members fit; the next: 0/15 nodes are available: 15 Insufficient nvidia.com/gpu" + neverFits},
	})
}
