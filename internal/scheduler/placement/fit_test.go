package placement

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// planCase sets a cluster up and returns the request to plan. It wants slots, counted by count, or else a failure.
type planCase struct {
	setUp         func(c *cluster) *plan.Request
	want, message string
}

// neverFits ends the message of a gang that is too large.
const neverFits = "; the gang would not fit an empty cluster"

func runPlanCases(t *testing.T, count func([]plan.Slot) string, cases map[string]planCase) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			slots, failure := c.decide(tc.setUp(c))
			if failure != nil {
				expect(t, "message", failure.Message, tc.message)
			}
			slots = slices.DeleteFunc(slots, func(slot plan.Slot) bool { return slot.HeldAs != "" })
			expect(t, "slots", count(slots), tc.want)
			c.commit(slots)
		})
	}
}

func needs(members ...[]plan.Candidate) *plan.Request {
	return requestOf(plan.Part{Members: slices.Concat(members...)})
}

func holdOn(c *cluster, node string, gpus int) *hold.Hold {
	return holdFor(gang.Assigned(c.pod("held", gpus), node))
}

func TestAGangFitsWholeOrIsToldWhy(t *testing.T) {
	runPlanCases(t, byNode, map[string]planCase{
		"a score that is normalised counts too": {want: "a-1:2", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8, 8)
			request := needs(c.members("job", 2, 1))
			c.decide(request)
			c.editNode(0, func(node *corev1.Node) {
				node.Spec.Taints = []corev1.Taint{{Key: "x", Effect: corev1.TaintEffectPreferNoSchedule}}
			})
			return request
		}},
		"one short": {message: "3 of 4 members fit; the next: 0/2 nodes are available: 2 Insufficient nvidia.com/gpu" + neverFits, setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 2, 1)
			return needs(c.members("job", 4, 1))
		}},
		"no nodes": {message: "0 of 1 member fits: there are no nodes" + neverFits, setUp: func(c *cluster) *plan.Request {
			return needs(c.members("job", 1, 1))
		}},
		"members repel each other": {
			message: "2 of 3 members fit; the next: 0/2 nodes are available: 2 node(s) didn't match pod anti-affinity rules" + neverFits,
			setUp: func(c *cluster) *plan.Request {
				c.addNodes("a", 8, 8)
				return needs(c.members("job", 3, 1, repels("job")))
			}},
		"a running pod repels only one member of the shape": {want: "a-0:1 a-1:1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8, 1)
			c.run("hermit", 0, on("a-0"), repels("shunned"))
			c.run("load", 0, on("a-1", "a-1", "a-1", "a-1", "a-1", "a-1", "a-1", "a-1"))
			return needs(c.members("job", 1, 1), c.members("shunned", 1, 1))
		}},
		"a spread comes back to nodes that it refused": {want: "a-0:3 b-0:3", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8)
			c.addNodes("b", 8)
			c.run("load", 0, slices.Repeat(on("b-0"), 20))
			return needs(c.members("job", 6, 1, spreads(rack)))
		}},
		"small members stay off the only large node": {want: "a-0:1 a-1:1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8, 1)
			return needs(c.members("aide", 1, 1), c.members("worker", 1, 8))
		}},
		"mixed shapes that fit only when packed": {want: "a-0:3 a-1:4", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8, 8)
			return needs(c.members("large", 2, 3), c.members("small", 5, 2))
		}},
		"a member that follows another is placed after it": {want: "a-1:3", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 2, 8)
			return needs(c.members("worker", 2, 1, follows("head", corev1.LabelHostname)), c.members("head", 1, 4))
		}},
		"members that attract each other find the rack that takes them all": {want: "b-0:1 b-1:1 b-2:1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 1, 1)
			c.addNodes("b", 1, 1, 1)
			return needs(c.members("job", 3, 1, follows("job", rack)))
		}},
		"a substitute stands in for one that fits nowhere": {want: "a-0:2", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 2)
			return requestOf(plan.Part{Members: slices.Concat(c.members("huge", 1, 9), c.members("job", 1, 1)), Substitutes: c.members("job", 3, 1)})
		}},
		"surplus members take what there is": {want: "a-0:2", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 2)
			return surplusOf(plan.Part{Members: c.members("job", 5, 1)})
		}},
	})
}

func TestHeldRoomIsLeftToItsGang(t *testing.T) {
	runPlanCases(t, byNode, map[string]planCase{
		"others go round it": {want: "a-1:1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 1, 1)
			request := needs(c.members("job", 1, 1))
			request.Others = []*hold.Hold{holdOn(c, "a-0", 1), holdOn(c, "gone-0", 1)}
			return request
		}},
		"it adds nothing while its own pod is still there": {want: "a-0:1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 2)
			request := needs(c.members("job", 1, 1))
			request.Others = []*hold.Hold{holdFor(c.run("lost", 1, on("a-0"))[0])}
			return request
		}},
		"its gang takes it before better nodes": {want: "a-1:1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8, 8)
			c.run("load", 1, on("a-1", "a-1", "a-1", "a-1"))
			request := needs(c.members("job", 1, 1))
			request.Own = []*hold.Hold{holdOn(c, "a-1", 1)}
			return request
		}},
	})
}

func TestHeldRoomRepelsButNeverAttracts(t *testing.T) {
	heldBy := func(c *cluster, set, node string, options ...podOption) *hold.Hold {
		return holdFor(gang.Assigned(c.pod(set, 1, options...), node))
	}
	cases := map[string]planCase{
		"it satisfies no affinity": {message: "didn't match pod affinity rules", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8)
			request := needs(c.members("job", 1, 1, follows("friend", rack)))
			request.Others = []*hold.Hold{heldBy(c, "friend", "a-0")}
			return request
		}},
		"a pod that runs does": {want: "b-0:1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8)
			c.addNodes("b", 8)
			c.run("friend", 0, slices.Repeat(on("b-0"), 20))
			request := needs(c.members("job", 1, 1, follows("friend", rack)))
			request.Others = []*hold.Hold{heldBy(c, "friend", "a-0")}
			return request
		}},
		"it evens out no spread": {message: "topology spread constraints", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8)
			c.addNodes("b", 1)
			c.run("job", 1, on("a-0"))
			request := needs(c.members("job", 1, 1, spreads(rack)))
			request.Others = []*hold.Hold{heldBy(c, "job", "b-0")}
			return request
		}},
		"its anti-affinity counts": {want: "a-1:1", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 8, 8)
			c.run("load", 0, slices.Repeat(on("a-1"), 20))
			request := needs(c.members("job", 1, 1))
			request.Others = []*hold.Hold{heldBy(c, "hermit", "a-0", repels("job"))}
			return request
		}},
	}
	for name, tc := range cases {
		for path, ranked := range map[string]bool{"ranked": true, "exact": false} {
			t.Run(name+"/"+path, func(t *testing.T) {
				c := newCluster(t)
				request := tc.setUp(c)
				c.planner.cluster.ProfileOf(c.pod("any", 0)).Known = ranked
				slots, failure := c.decide(request)
				expect(t, "slots", byNode(slots), tc.want)
				if failure != nil && !strings.Contains(failure.Message, tc.message) {
					t.Errorf("the message %q lacks %q", failure.Message, tc.message)
				}
				c.commit(slots)
			})
		}
	}
}

func TestMinResourcesMustBeFree(t *testing.T) {
	asking := func(cpu string) func(c *cluster) *plan.Request {
		return func(c *cluster) *plan.Request {
			c.addNodes("a", 8, 8, 8)
			c.editNode(2, func(node *corev1.Node) { node.Spec.Unschedulable = true })
			c.run("other", 1, on("a-0"))
			request := needs(c.members("job", 1, 8))
			request.MinResources = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
			return request
		}
	}
	runPlanCases(t, byNode, map[string]planCase{
		"the members' own share counts as free": {setUp: asking("127"), want: "a-1:1"},
		"a cordoned node does not":              {setUp: asking("127001m"), message: "minResources needs 127001m cpu, and 127 is free"},
	})
}

func TestAFailureNamesWhatCouldHelp(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 1, 8)
	c.editNode(1, func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "x", Effect: corev1.TaintEffectNoSchedule}}
	})
	members := c.members("job", 3, 1)
	_, failure := c.decide(needs(members))
	if want := []string{"NodeResourcesFit", "TaintToleration"}; !slices.Equal(failure.RefusedBy, want) {
		t.Errorf("blockers are %v, want %v", failure.RefusedBy, want)
	}
	if !slices.Contains(failure.HintPods, members[1].Pod) {
		t.Errorf("the member that did not fit is not among %s", bySet(failure.HintPods))
	}
}

func TestAnAntiAffinityThatSelectsOneMemberDoesNotKeepTheOthersApart(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 1, 3)
	slots, failure := c.decide(needs(c.members("chief", 1, 1, repels("chief")), c.members("worker", 3, 1, repels("chief"))))
	if failure != nil {
		t.Fatal(failure.Message)
	}
	expect(t, "slots", byNode(slots), "a-0:1 a-1:3")
}

func TestPlaceholdersThatNoNodesCouldTakeCostNothingForTheirNumber(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8, 8)
	allocations := func(count int) float64 {
		request := needs(c.members("driver", 1, 0))
		sample := c.members("executor", 1, 1)[0]
		sample.HeldAs = hold.Placeholder
		request.Root.Children[0].Placeholders = plan.Placeholders{Sample: sample, Count: count}
		return testing.AllocsPerRun(3, func() {
			_, failure := c.decide(request)
			expect(t, "never fits", failure.Obstacle == plan.NeverFits, true)
		})
	}
	if few, many := allocations(1000), allocations(gang.MaxMembers); many > few+10 {
		t.Errorf("a plan for %d placeholders takes %.0f allocations, and one for 1,000 takes %.0f", gang.MaxMembers, many, few)
	}
}
