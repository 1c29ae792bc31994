package placement

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// TestMain fixes the seed. -rapid.seed and -rapid.checks on the command line still win.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func randomCluster(t *rapid.T) *cluster {
	c := newCluster(t)
	for r := range rapid.IntRange(1, 4).Draw(t, "racks") {
		c.addNodes(fmt.Sprint("r", r), rapid.SliceOfN(rapid.IntRange(0, 8), 1, 4).Draw(t, "gpus")...)
	}
	return c
}

func (c *cluster) freeGPUs(node *corev1.Node, without ...*corev1.Pod) int {
	free := quantity(node.Status.Allocatable)
	for _, pod := range c.pods {
		if pod.Spec.NodeName == node.Name && !slices.Contains(without, pod) {
			free -= gpusOf(pod)
		}
	}
	return free
}

// disturb changes the cluster at random, as happens between two plans.
func (c *cluster) disturb(t *rapid.T) {
	for range rapid.IntRange(0, 4).Draw(t, "changes") {
		i := rapid.IntRange(0, len(c.nodes)-1).Draw(t, "node")
		switch rapid.IntRange(0, 4).Draw(t, "change") {
		case 0:
			c.editNode(i, func(node *corev1.Node) { node.Spec.Unschedulable = !node.Spec.Unschedulable })
		case 1:
			c.serial++
			c.addNodes(fmt.Sprint("new", c.serial), rapid.IntRange(1, 8).Draw(t, "gpus"))
		case 2:
			if len(c.nodes) > 1 {
				c.must(c.sched.Cache.RemoveNode(logr.Discard(), c.nodes[i]))
				c.nodes = slices.Delete(c.nodes, i, i+1)
			}
		default:
			if len(c.pods) > 0 {
				c.delete(rapid.SampledFrom(c.pods).Draw(t, "pod"))
			}
		}
	}
}

// fitsByBruteForce tries every way to put n members on nodes, each of which takes at most capacity[i].
func fitsByBruteForce(n int, capacity []int) bool {
	if n == 0 || len(capacity) == 0 {
		return n == 0
	}
	for here := min(n, capacity[0]); here >= 0; here-- {
		if fitsByBruteForce(n-here, capacity[1:]) {
			return true
		}
	}
	return false
}

// capacities lists how many members each node takes, by rack or for the whole cluster.
func (c *cluster) capacities(byRack bool, takes func(*corev1.Node) int) map[string][]int {
	capacities := map[string][]int{}
	for _, node := range c.nodes {
		if key := ""; !node.Spec.Unschedulable {
			if byRack {
				key = node.Labels[rack]
			}
			capacities[key] = append(capacities[key], max(takes(node), 0))
		}
	}
	return capacities
}

// The tables live through the whole history, so every plan after the first uses cached results,
// and commit puts each slot to the real filters.
func TestFastAndExactPathsAgreeWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		for round := range 12 {
			c.disturb(t)
			set := fmt.Sprint("job", round)
			n := rapid.IntRange(1, 7).Draw(t, "members")
			gpus := rapid.IntRange(1, 3).Draw(t, "gpus")
			var options []podOption
			repelling := rapid.IntRange(0, 4).Draw(t, "repelling") == 0
			if repelling {
				options = append(options, repels(set))
			}
			request := needs(c.members(set, n, gpus, options...))
			inRack := rapid.Bool().Draw(t, "inRack")
			if inRack {
				request.Root.Children[0].Topology = oneRack
			} else if rapid.Bool().Draw(t, "prefers") {
				request.Root.Children[0].Topology = fewRacks
			}
			held := rapid.SampledFrom(c.nodes).Draw(t, "held")
			heldGPUs := rapid.IntRange(0, 2).Draw(t, "heldGPUs")
			request.Others = []*hold.Hold{holdOn(c, held.Name, heldGPUs)}

			want := false
			for _, capacity := range c.capacities(inRack, func(node *corev1.Node) int {
				free := c.freeGPUs(node)
				if node == held {
					free -= heldGPUs
				}
				if repelling {
					return min(free/gpus, 1)
				}
				return free / gpus
			}) {
				want = want || fitsByBruteForce(n, capacity)
			}
			profile := c.planner.cluster.ProfileOf(c.pod("any", 0))
			profile.Known = false
			exact, _ := c.decide(request)
			profile.Known = true
			fast, _ := c.decide(request)
			if (fast != nil) != want || (exact != nil) != want {
				t.Fatalf("brute force says %v, the fast path %q and the exact path %q", want, byNode(fast), byNode(exact))
			}
			if !want {
				continue
			}
			leavesItsRack := inRack && byRack(fast) != fmt.Sprintf("%s:%d", rackOf(fast[0].Node), n)
			if len(fast) != n || leavesItsRack {
				t.Fatalf("%d members were placed as %s", n, byRack(fast))
			}
			c.commit(fast)
		}
	})
}

// populate fills the cluster with plain pods and gangs, and returns the sets that must go together.
func (c *cluster) populate(t *rapid.T) (units [][]*corev1.Pod) {
	for n := range rapid.IntRange(1, 14).Draw(t, "tenants") {
		size := rapid.IntRange(1, 4).Draw(t, "size")
		gpus := rapid.IntRange(1, 3).Draw(t, "gpus")
		level := priority(rapid.SampledFrom([]int32{0, 10, 100}).Draw(t, "priority"))
		request := needs(c.members(fmt.Sprint("t", n), size, gpus, level))
		request.Rights.SomeAreLower = false
		if slots, _ := c.decide(request); slots != nil {
			c.commit(slots)
			pods := slices.Clone(c.pods[len(c.pods)-size:])
			if units = append(units, pods); size > 1 {
				c.gang(size, pods)
			}
		}
	}
	return units
}

func TestPreemptionIsWholeSufficientAndNotWasteful(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		units := c.populate(t)
		n := rapid.IntRange(1, 6).Draw(t, "members")
		gpus := rapid.IntRange(1, 4).Draw(t, "gpus")
		inRack := rapid.Bool().Draw(t, "inRack")
		fitsWithout := func(match func(*corev1.Pod) bool) bool {
			gone := slices.DeleteFunc(slices.Clone(c.pods), func(pod *corev1.Pod) bool { return !match(pod) })
			for _, capacity := range c.capacities(inRack, func(node *corev1.Node) int { return c.freeGPUs(node, gone...) / gpus }) {
				if fitsByBruteForce(n, capacity) {
					return true
				}
			}
			return false
		}
		request := needs(c.members("job", n, gpus, high))
		if inRack {
			request.Root.Children[0].Topology = oneRack
		}
		_, failure := c.decide(request)
		if failure == nil {
			return
		}
		if want := fitsWithout(func(pod *corev1.Pod) bool { return gang.Priority(pod) < 100 }); want != (failure.Victims != nil) {
			t.Fatalf("evicting could help: %v; the victims are %q", want, bySet(failure.Victims))
		}
		evicted := func(pod *corev1.Pod) bool { return slices.Contains(failure.Victims, pod) }
		lowestSuffice := fitsWithout(func(pod *corev1.Pod) bool { return gang.Priority(pod) == 0 })
		for _, unit := range slices.DeleteFunc(units, func(unit []*corev1.Pod) bool { return !slices.ContainsFunc(unit, evicted) }) {
			switch p := gang.Priority(unit[0]); {
			case slices.ContainsFunc(unit, func(pod *corev1.Pod) bool { return !evicted(pod) }):
				t.Fatalf("the victims %q break up %q", bySet(failure.Victims), bySet(unit))
			case p == 100, p == 10 && lowestSuffice:
				t.Fatalf("%q has priority %d and is evicted", bySet(unit), p)
			case fitsWithout(func(pod *corev1.Pod) bool { return evicted(pod) && !slices.Contains(unit, pod) }):
				t.Fatalf("%q need not be among the victims %q", bySet(unit), bySet(failure.Victims))
			}
		}
		for _, victim := range failure.Victims {
			c.delete(victim)
		}
		c.commit(failure.Slots)
	})
}
