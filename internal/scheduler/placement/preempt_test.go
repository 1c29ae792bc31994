package placement

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

var high = priority(100)

func terminating(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }

// fill gives each pod of a set a one-GPU node of its own, in a rack of the set's name.
func (c *cluster) fill(set string, n int, options ...podOption) []*corev1.Pod {
	c.addNodes(set, slices.Repeat([]int{1}, n)...)
	var nodes []string
	for _, node := range c.nodes[len(c.nodes)-n:] {
		nodes = append(nodes, node.Name)
	}
	return c.run(set, 1, nodes, options...)
}

func TestVictimsAreTheCheapestThatMakeTheGangFit(t *testing.T) {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "guard"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"set": "guarded"}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1},
	}
	for name, tc := range map[string]struct {
		setUp func(c *cluster)
		need  int
		want  string
	}{
		"free room is used first":      {need: 3, want: "low:2", setUp: func(c *cluster) { c.fill("low", 4); c.addNodes("free", 1) }},
		"nobody, if it would not help": {need: 3, setUp: func(c *cluster) { c.fill("low", 2); c.fill("top", 2, high) }},
		"the lowest priority":          {need: 3, want: "low:2 mid:1", setUp: func(c *cluster) { c.fill("mid", 3, priority(10)); c.fill("low", 2) }},
		"budgets come before priority": {need: 3, want: "guarded:1 mid:2", setUp: func(c *cluster) {
			c.fill("guarded", 3)
			c.fill("mid", 2, priority(10))
		}},
		"a budget gives way if nothing else will do": {need: 3, want: "guarded:3", setUp: func(c *cluster) { c.fill("guarded", 3) }},
		"surplus, and then the fewest devices": {need: 3, want: "elastic:2 plain:1", setUp: func(c *cluster) {
			c.gang(3, c.fill("tight", 3))
			c.gang(2, c.fill("elastic", 4))
			c.fill("plain", 1)
		}},
		"a gang goes with its surplus": {need: 3, want: "elastic:4", setUp: func(c *cluster) { c.gang(3, c.fill("elastic", 4)) }},
		"surplus before a plain pod": {need: 1, want: "elastic:1", setUp: func(c *cluster) {
			c.fill("plain", 1)
			c.gang(1, c.fill("elastic", 2))
			c.fill("plain-too", 1)
		}},
		"many small gangs before one that is larger than all of them": {need: 3, want: "x:1 y:1 z:1", setUp: func(c *cluster) {
			c.gang(4, c.fill("large", 4))
			for _, name := range []string{"x", "y", "z"} {
				c.gang(1, c.fill(name, 1))
			}
		}},
		"a small gang before a large plain pod": {need: 1, want: "small:1", setUp: func(c *cluster) {
			c.addNodes("a", 8)
			c.run("plain", 8, on("a-0"))
			c.gang(1, c.fill("small", 1))
		}},
		"the soonest to stop": {need: 1, want: "quick:1", setUp: func(c *cluster) {
			slow := func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(86400)) }
			c.fill("slow", 1, slow)
			c.fill("quick", 1)
			c.fill("slow-too", 1, slow)
		}},
		"the smallest gang that is enough": {need: 2, want: "small:2", setUp: func(c *cluster) {
			c.gang(4, c.fill("large", 4))
			c.gang(2, c.fill("small", 2))
		}},
		"plain pods are spared if a gang has to go anyway": {need: 4, want: "large:4", setUp: func(c *cluster) {
			c.fill("plain", 2)
			c.gang(4, c.fill("large", 4))
		}},
		"a gang counts at its highest priority": {need: 1, setUp: func(c *cluster) {
			c.gang(3, append(c.fill("low", 2), c.fill("top", 1, high)...))
		}},
		"pods that are leaving anyway": {need: 2, want: "leaving:2", setUp: func(c *cluster) {
			c.fill("low", 2)
			c.fill("leaving", 2, priority(10), terminating)
		}},
		"but not one that is stuck": {need: 1, want: "low:1", setUp: func(c *cluster) {
			c.fill("stuck", 1, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(-time.Hour))) })
			c.fill("low", 1)
		}},
		"a node that an evicted gang touched is not cheap for ever": {need: 4, want: "low:2 other:2", setUp: func(c *cluster) {
			c.addNodes("a", 1, 2)
			c.gang(2, c.run("low", 1, on("a-0", "a-1")))
			c.run("mid", 1, on("a-1"), priority(10))
			c.gang(2, c.fill("other", 2))
		}},
		"a pod that repels the members": {need: 1, want: "hermit:1", setUp: func(c *cluster) {
			c.addNodes("a", 8)
			c.run("bystander", 1, on("a-0"))
			c.run("hermit", 1, on("a-0"), repels("job"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, budget)
			tc.setUp(c)
			_, failure := c.decide(needs(c.members("job", tc.need, 1, high)))
			expect(t, "victims", bySet(failure.Victims), tc.want)
			if want := min(len(failure.Victims), 1) * tc.need; len(failure.Slots) != want {
				t.Errorf("got %d slots, want %d", len(failure.Slots), want)
			}
			for _, victim := range failure.Victims {
				c.delete(victim)
			}
			c.commit(failure.Slots)
		})
	}
}

func TestPreemptionClearsTheCheapestDomainOnly(t *testing.T) {
	c := newCluster(t)
	c.fill("dear", 3, priority(10))
	c.fill("cheap", 3)
	c.fill("small", 2)
	c.delete(c.pods[0])
	_, failure := c.decide(requestOf(plan.Part{Members: c.members("job", 3, 1, high), Topology: oneRack}))
	expect(t, "victims", bySet(failure.Victims), "cheap:3")
}

func TestPreemptionKeepsASpread(t *testing.T) {
	c := newCluster(t)
	c.fill("x", 4)
	c.fill("y", 4, priority(10))
	_, failure := c.decide(needs(c.members("job", 4, 1, high, spreads(rack))))
	expect(t, "victims", bySet(failure.Victims), "x:2 y:2")
}

func TestNobodyIsEvictedForAnAffinityThatOnlyHeldRoomSatisfies(t *testing.T) {
	c := newCluster(t)
	c.fill("low", 2)
	request := needs(c.members("job", 1, 1, high, follows("friend", rack)))
	request.Others = []*hold.Hold{holdFor(gang.Assigned(c.pod("friend", 0), "low-0"))}
	_, failure := c.decide(request)
	expect(t, "victims", bySet(failure.Victims), "")
}

func TestNobodyIsEvictedWhileEarlierVictimsRemain(t *testing.T) {
	c := newCluster(t)
	low := c.fill("low", 3)
	request := needs(c.members("job", 2, 1, high))
	request.Victims = low[:1]
	if _, failure := c.decide(request); failure.Obstacle != plan.AwaitsVictims || failure.Victims != nil {
		t.Errorf("the obstacle is %v with victims %q, want AwaitsVictims and none", failure.Obstacle, bySet(failure.Victims))
	}
	c.delete(low[0])
	_, failure := c.decide(request)
	expect(t, "victims once it has gone", bySet(failure.Victims), "low:1")
}

func TestOneLargePodGoesBeforeSeveralThatHaveAsManyDevices(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 4)
	c.run("small", 1, on("a-0", "a-0"))
	c.run("large", 2, on("a-0"))
	_, failure := c.decide(needs(c.members("job", 1, 2, high)))
	expect(t, "victims", bySet(failure.Victims), "large:1")
}

func TestRoomHeldForRepairIsWaitedForAndNobodyIsEvictedMeanwhile(t *testing.T) {
	c := newCluster(t)
	c.fill("low", 1)
	request := needs(c.members("job", 2, 1, high))
	request.Ages = true
	request.Others = []*hold.Hold{holdFor(c.fill("lost", 1, high, terminating)[0])}
	_, failure := c.decide(request)
	expect(t, "victims", bySet(failure.Victims), "")
	expect(t, "hold", failure.Purpose(), hold.Ageing)
	expect(t, "expected start", failure.Outlook.Start, time.Time{})
}

func TestAPlainPodEvictsGangsWhole(t *testing.T) {
	c := newCluster(t)
	c.gang(3, c.fill("large", 3))
	c.gang(2, c.fill("small", 2))
	c.must(c.planner.cluster.Refresh(c.ctx))
	request := needs(c.members("urgent", 1, 1, high))
	request.Occupants = &c.occupants
	answer, err := c.planner.Preempt(c.ctx, request)
	node := answer.Node
	victims := answer.Victims
	c.must(err)
	expect(t, "victims", bySet(victims), "small:2")
	expect(t, "rack", rackOf(node), "small")
}

func TestReservedRoomIsTheClosestToFree(t *testing.T) {
	for name, tc := range map[string]struct {
		need       int
		want, free string
	}{
		"only the nodes that it needs":             {need: 3, want: "a-0:1 a-1:1 a-3:1", free: "a-3:1"},
		"all that can empty":                       {need: 4, want: "a-0:1 a-1:1 a-2:1 a-3:1", free: "a-3:1"},
		"nothing if an empty cluster is too small": {need: 5},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 8, 8, 8, 8, 8)
			c.run("big", 8, on("a-0"), high)
			c.run("small", 1, on("a-1", "a-1", "a-2", "a-2", "a-2"))
			c.run("daemon", 1, on("a-4"), ownedBy("DaemonSet"))
			request := needs(c.members("job", tc.need, 8))
			request.Ages = true
			_, failure := c.decide(request)
			expect(t, "slots", byNode(failure.Slots), tc.want)
			expect(t, "free slots", byNode(slices.DeleteFunc(failure.Slots, func(s plan.Slot) bool { return !s.Free })), tc.free)
			expect(t, "victims", bySet(failure.Victims), "")
		})
	}
}

func TestGatheringStaysInOneDomain(t *testing.T) {
	c := newCluster(t)
	racks(c)
	c.run("old", 1, on("b1-0", "b2-0", "b2-1", "b2-2", "b2-3"))
	request := requestOf(plan.Part{Members: c.members("job", 4, 1), Topology: oneRack})
	request.Gathers = true
	_, failure := c.decide(request)
	expect(t, "slots", byRack(failure.Slots), "b1:4")
}
