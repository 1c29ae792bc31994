package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

func (c *cluster) setLevels(levels ...string) { c.planner.cluster.Domains = domain.NewIndex(levels) }

// ranks returns a member for each rank from first to last.
func (c *cluster) ranks(first, last, gpus int, options ...podOption) (members []plan.Candidate) {
	for rank := first; rank <= last; rank++ {
		members = append(members, c.members("job", 1, gpus, append(options, ranked(rank))...)...)
	}
	return members
}

// racksByRank lists the rack of each member, in the order of their ranks.
func racksByRank(slots []plan.Slot) string {
	var racks []string
	for node := range strings.FieldsSeq(nodesByRank(slots)) {
		racks = append(racks, rackOf(node))
	}
	return strings.Join(racks, " ")
}

func nodesByRank(slots []plan.Slot) string {
	var nodes []string
	for _, slot := range slices.SortedStableFunc(slices.Values(slots), func(a, b plan.Slot) int { return cmp.Compare(workload.IndexOf(a.Pod), workload.IndexOf(b.Pod)) }) {
		nodes = append(nodes, slot.Node)
	}
	return strings.Join(nodes, " ")
}

func inSegments(size int) gang.Topology {
	return gang.Topology{Segments: gang.Segments{Size: size, Required: rack}}
}

func TestLevelsKeepEveryGangClose(t *testing.T) {
	unasked := func(n int, options ...podOption) func(c *cluster) *plan.Request {
		return func(c *cluster) *plan.Request {
			racks(c)
			c.setLevels("zone", rack)
			return needs(c.members("job", n, 1, options...))
		}
	}
	runPlanCases(t, byRack, map[string]planCase{
		"the tightest rack":                      {setUp: unasked(3), want: "a2:3"},
		"one rack rather than a tighter zone":    {setUp: unasked(5), want: "b2:5"},
		"one zone, and few racks in it":          {setUp: unasked(8), want: "b1:4 b2:4"},
		"all if it must":                         {setUp: unasked(15), want: "a1:2 a2:3 b1:4 b2:6"},
		"where its pods would rather be":         {setUp: unasked(2, prefers("b2")), want: "b2:2"},
		"as close as a spread over racks allows": {setUp: unasked(4, spreads(rack)), want: "a1:1 a2:1 b1:1 b2:1"},
		"of two like racks, that in the fuller zone": {want: "b1:2", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a1", 1, 1)
			c.addNodes("a2", 1, 1, 1)
			c.addNodes("b1", 1, 1)
			c.setLevels("zone", rack)
			return needs(c.members("job", 2, 1))
		}},
		"the zone in which it needs fewest racks": {want: "b1:3 b2:2", setUp: func(c *cluster) *plan.Request {
			for _, name := range []string{"a1", "a2", "a3"} {
				c.addNodes(name, 1, 1)
			}
			c.addNodes("b1", 1, 1, 1)
			c.addNodes("b2", 1, 1, 1, 1)
			c.run("other", 1, on("b2-0", "b2-1"))
			c.addNodes("b3", 1, 1)
			c.setLevels("zone", rack)
			return needs(c.members("job", 5, 1))
		}},
		"a launcher whose nodes are in no rack": {want: "a2:3 cpu:1", setUp: func(c *cluster) *plan.Request {
			request := unasked(3)(c)
			c.addNodes("cpu", 0)
			c.editNode(15, func(node *corev1.Node) { node.Labels = map[string]string{"pool": "cpu"} })
			launcher := c.members("launcher", 1, 0, func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"pool": "cpu"} })
			request.Root.Children = append(request.Root.Children, &plan.Part{Members: launcher})
			return request
		}},
		"surplus members join the rack": {want: "b2:1", setUp: func(c *cluster) *plan.Request {
			unasked(1)(c)
			c.run("other", 1, on("a1-0"))
			return surplusOf(plan.Part{Members: c.members("job", 1, 1), Bound: bound(c.run("job", 1, on("b2-0")))})
		}},
		"a level that no node has is no bar": {want: "a2:3", setUp: func(c *cluster) *plan.Request {
			request := unasked(3)(c)
			c.setLevels("row", rack)
			return request
		}},
		"but a gang that waits is told of it": {
			message: "15 of 16 members fit; the next: 0/15 nodes are available: 15 Insufficient nvidia.com/gpu" + neverFits +
				"; no node has the label row, which the scheduler's topologyLevels names",
			setUp: func(c *cluster) *plan.Request {
				request := unasked(16)(c)
				c.setLevels("row", rack)
				return request
			}},
		"racks of one name in two zones are two racks": {
			message: "needs 4 members in one rack; the best, b/r, fits 3; the next: 0/3 nodes are available: 3 Insufficient nvidia.com/gpu" + neverFits,
			setUp: func(c *cluster) *plan.Request {
				c.addNodes("a", 1, 1)
				c.addNodes("b", 1, 1, 1)
				for i := range c.nodes {
					c.editNode(i, func(node *corev1.Node) { node.Labels[rack] = "r" })
				}
				c.setLevels("zone", rack)
				return requestOf(plan.Part{Members: c.members("job", 4, 1), Topology: oneRack})
			}},
	})
}

func TestLonePodsFillUsedDomainsFirst(t *testing.T) {
	for _, path := range []string{"ranked", "searched"} {
		t.Run(path, func(t *testing.T) {
			c := newCluster(t)
			c.setLevels("zone", rack)
			// These are more nodes than kube-scheduler looks at.
			for r := range 200 {
				c.addNodes(fmt.Sprint("a", r), 8, 8)
			}
			c.addNodes("b1", 8, 8, 8)
			c.addNodes("b2", 8, 8)
			c.addNodes("c1", 8, 8, 8, 8, 8)
			c.run("other", 8, on("b1-0"))
			c.run("other", 4, on("c1-0"))
			c.planner.cluster.ProfileOf(c.pods[0]).Known = path == "ranked"
			var got []plan.Slot
			for rank, gpus := range []int{4, 8, 8, 8, 8, 8, 8, 8} {
				slots, _ := c.decide(needs(c.ranks(rank, rank, gpus)))
				c.commit(slots)
				got = append(got, slots...)
			}
			expect(t, "racks", racksByRank(got), "c1 b1 b1 c1 c1 c1 c1 b2")
		})
	}
}

func TestNeighbouringRanksAreClose(t *testing.T) {
	// Packing fills the smallest nodes first, which are in alternating racks and zones.
	uneven := func(c *cluster) {
		c.addNodes("a1", 1, 4)
		c.addNodes("b1", 2)
		c.addNodes("a2", 3)
	}
	const inOrder = "a1-1 a1-1 a1-1 a1-1 a1-0 a2-0 a2-0 a2-0 b1-0 b1-0"
	runPlanCases(t, nodesByRank, map[string]planCase{
		"by node, rack and zone": {want: inOrder, setUp: func(c *cluster) *plan.Request {
			uneven(c)
			c.setLevels("zone", rack)
			return needs(c.ranks(0, 9, 1))
		}},
		"by a preferred label": {want: inOrder, setUp: func(c *cluster) *plan.Request {
			uneven(c)
			return requestOf(plan.Part{Members: c.ranks(0, 9, 1), Topology: fewRacks})
		}},
		"by node, where the profile's scores spread them": {want: "a-0 a-0 a-1 a-1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 0, 0)
			return needs(c.ranks(0, 3, 0, cpus("8")))
		}},
		"across PodGroups": {want: inOrder, setUp: func(c *cluster) *plan.Request {
			uneven(c)
			c.setLevels("zone", rack)
			return requestOf(plan.Part{Members: c.ranks(0, 0, 1)}, plan.Part{Members: c.ranks(1, 9, 1)})
		}},
		"members that the plugins tell apart": {want: inOrder, setUp: func(c *cluster) *plan.Request {
			uneven(c)
			c.setLevels("zone", rack)
			c.run("hermit", 0, on("a1-0"), repels("nobody"))
			return needs(c.ranks(0, 9, 1))
		}},
		"unless a swap would be refused": {want: "a-0 a-1 a-1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 1, 2)
			c.run("hermit", 0, on("a-0"), repels("shunned"))
			return needs(c.ranks(0, 1, 1), c.members("shunned", 1, 1, ranked(2)))
		}},
	})
}

func TestSegmentsStayWhole(t *testing.T) {
	const full = "; the next: 0/3 nodes are available: 3 Insufficient nvidia.com/gpu"
	threes := func(members func(c *cluster) []plan.Candidate, topology gang.Topology) func(c *cluster) *plan.Request {
		return func(c *cluster) *plan.Request {
			c.addNodes("a", 1, 1, 1)
			c.addNodes("b", 1, 1, 1)
			return requestOf(plan.Part{Members: members(c), Topology: topology})
		}
	}
	upTo := func(last int) func(c *cluster) []plan.Candidate {
		return func(c *cluster) []plan.Candidate { return c.ranks(0, last, 1) }
	}
	runPlanCases(t, racksByRank, map[string]planCase{
		"the last may be shorter":      {setUp: threes(upTo(4), inSegments(2)), want: "a a b b a"},
		"a miss names the segment":     {setUp: threes(upTo(5), inSegments(2)), message: "segment 2 needs 2 members in one rack; the best, a, fits 1" + full + neverFits},
		"one that no rack could hold":  {setUp: threes(upTo(3), inSegments(4)), message: "segment 0 needs 4 members in one rack; the best, a, fits 3" + full + neverFits},
		"a size far beyond the gang's": {setUp: threes(upTo(2), inSegments(1<<31-1)), want: "a a a"},
		"a label that no node has": {setUp: threes(upTo(1), gang.Topology{Segments: gang.Segments{Size: 2, Required: "row"}}),
			message: "no node has the label row, which topology.segments.required names" + neverFits},
		"a member without a rank": {setUp: threes(func(c *cluster) []plan.Candidate { return append(c.ranks(0, 0, 1), c.members("odd", 1, 1)...) }, inSegments(2)),
			message: "topology.segments needs a rank for each member, and odd-2 has none; a Job gives ranks with completionMode: Indexed"},
		"two members of one rank": {setUp: threes(func(c *cluster) []plan.Candidate { return append(c.ranks(0, 1, 1), c.ranks(1, 1, 1)...) }, inSegments(2)),
			message: "topology.segments needs a different rank for each member, and job-2 and job-3 have the same rank, 1"},
		"a launcher needs none": {want: "b a a a", setUp: threes(func(c *cluster) []plan.Candidate {
			return append(c.ranks(0, 2, 1), c.members("launcher", 1, 1, func(pod *corev1.Pod) { pod.Labels["training.kubeflow.org/job-role"] = "launcher" })...)
		}, inSegments(3))},
		"the zone whose racks take them, and not the one with enough nodes": {want: "b1 b1 b1 b1 b2 b2", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a1", 1, 1, 1)
			c.addNodes("a2", 1, 1, 1)
			c.addNodes("b1", 1, 1, 1, 1, 1)
			c.addNodes("b2", 1, 1, 1)
			topology := inSegments(2)
			topology.Required = "zone"
			return requestOf(plan.Part{Members: c.ranks(0, 5, 1), Topology: topology})
		}},
		"neighbouring segments share a zone": {want: "a1 a1 a2 a2 b1 b1 b2 b2", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a1", 2)
			c.addNodes("b1", 2)
			c.addNodes("a2", 3)
			c.addNodes("b2", 3)
			c.setLevels("zone", rack)
			return requestOf(plan.Part{Members: c.ranks(0, 7, 1), Topology: inSegments(2)})
		}},
		"a replacement rejoins its segment": {want: "b2", setUp: func(c *cluster) *plan.Request {
			racks(c)
			running := slices.Concat(c.run("job", 1, on("a2-0"), ranked(0)), c.run("job", 1, on("a2-1"), ranked(1)), c.run("job", 1, on("b2-0"), ranked(2)))
			request := requestOf(plan.Part{Members: c.ranks(3, 3, 1), Bound: bound(running), Topology: inSegments(2)})
			request.Min = plan.AllOrElseAny
			return request
		}},
		"or waits for it": {
			message: "segment 0 needs 1 more members in rack a, where it runs; it fits 0; the next: 0/1 nodes are available: 1 Insufficient nvidia.com/gpu",
			setUp: func(c *cluster) *plan.Request {
				c.addNodes("a", 2)
				c.addNodes("b", 2)
				c.run("other", 1, on("a-0"))
				return requestOf(plan.Part{Members: c.ranks(1, 1, 1), Bound: bound(c.run("job", 1, on("a-0"), ranked(0))), Topology: inSegments(2)})
			}},
		"a gang that restarts goes back rank by rank": {want: "b2 b2 a2 a2", setUp: func(c *cluster) *plan.Request {
			racks(c)
			request := requestOf(plan.Part{Members: c.ranks(0, 3, 1), Topology: inSegments(2)})
			for rank, node := range map[int]string{0: "b2-0", 1: "b2-1", 2: "a2-0", 3: "a2-1"} {
				h := holdFor(gang.Assigned(c.pod("job", 1, ranked(rank)), node))
				h.Purpose, request.Own = hold.Repair, append(request.Own, h)
			}
			request.Min = plan.AllOrElseAny
			return request
		}},
		"a GangGroup's segments span its PodGroups": {want: "b1 b1 b1 a2 a2 a2", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a2", 1, 1, 1)
			c.addNodes("b1", 1, 1, 2)
			request := requestOf(plan.Part{Members: c.ranks(0, 0, 2)}, plan.Part{Members: c.ranks(1, 5, 1)})
			request.Root.Topology = inSegments(3)
			return request
		}},
		"which then cannot require a domain each": {message: "segment 0 spans several PodGroups, so PodGroup leader cannot have a topology.required of its own",
			setUp: func(c *cluster) *plan.Request {
				racks(c)
				request := requestOf(plan.Part{Group: gang.Ref{Name: "leader"}, Members: c.ranks(0, 0, 1), Topology: oneRack}, plan.Part{Members: c.ranks(1, 3, 1)})
				request.Root.Topology = inSegments(2)
				return request
			}},
		"a leader starts where the rest of its segment will fit": {want: "b", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 1, 1)
			c.addNodes("b", 1, 1, 1)
			workers := c.members("job", 2, 1)
			workers[0].HeldAs = hold.Placeholder
			workers[1].HeldAs = hold.Placeholder
			request := requestOf(plan.Part{Members: c.ranks(0, 0, 1)}, plan.Part{Members: workers})
			request.Root.Topology = inSegments(3)
			return request
		}},
	})
}
