package placement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// amounts are CPUs, GiB of memory and GPUs.
type amounts [3]int64

func (a amounts) fill(list corev1.ResourceList) {
	list[corev1.ResourceCPU], list[gpu] = *resource.NewQuantity(a[0], resource.DecimalSI), *resource.NewQuantity(a[2], resource.DecimalSI)
	list[corev1.ResourceMemory] = *resource.NewQuantity(a[1]<<30, resource.BinarySI)
}

func (a amounts) minus(b amounts) (left amounts, enough bool) {
	left = amounts{a[0] - b[0], a[1] - b[1], a[2] - b[2]}
	return left, slices.Min(left[:]) >= 0
}

func asking(a amounts) podOption {
	return func(pod *corev1.Pod) { a.fill(pod.Spec.Containers[0].Resources.Requests) }
}

func drawRequest(t *rapid.T) amounts {
	return amounts{
		rapid.SampledFrom([]int64{2, 7, 12, 20}).Draw(t, "CPUs"), rapid.SampledFrom([]int64{8, 60, 100}).Draw(t, "GiB"), rapid.Int64Range(0, 5).Draw(t, "GPUs"),
	}
}

// puzzle is a small cluster and a gang, in a form that brute force can solve.
type puzzle struct {
	*cluster
	// empty is the room of each node, and free what the running pods leave of that.
	empty, free []amounts
	members     []puzzleMember
	request     *plan.Request
}

type puzzleMember struct {
	pod  *corev1.Pod
	asks amounts
	// ties holds the label by which the member must share a domain with all others that have a tie of the same name.
	ties map[string]string
}

func drawPuzzle(t *rapid.T) *puzzle {
	p := &puzzle{cluster: newCluster(t)}
	if rapid.Bool().Draw(t, "levels") {
		p.planner.cluster.Domains = domain.NewIndex([]string{"zone", rack})
	}
	for i := range rapid.IntRange(2, plan.ExactNodes).Draw(t, "nodes") {
		free := rapid.SampledFrom([]amounts{{32, 256, 8}, {32, 256, 8}, {24, 128, 4}, {48, 200, 0}}).Draw(t, "node")
		name := fmt.Sprint("n", i)
		inRack := rapid.SampledFrom([]string{"a1", "a2", "b1"}).Draw(t, "rack")
		p.addNodes(name, 0)
		p.editNode(i, func(node *corev1.Node) {
			free.fill(node.Status.Allocatable)
			node.Labels[rack], node.Labels["zone"] = inRack, inRack[:1]
		})
		p.empty = append(p.empty, free)
		for range rapid.IntRange(0, 2).Draw(t, "tenants") {
			asks := drawRequest(t)
			if left, enough := free.minus(asks); enough {
				p.run("tenant", 0, on(name+"-0"), asking(asks))
				free = left
			}
		}
		p.free = append(p.free, free)
	}
	var parts []plan.Part
	inZone := rapid.IntRange(0, 3).Draw(t, "inZone") == 0
	wantsMore := func() bool {
		return len(p.members) < plan.ExactMembers && rapid.IntRange(0, 3).Draw(t, "moreGroups") > 0
	}
	for len(parts) == 0 || wantsMore() {
		parts = append(parts, p.drawGroup(t, fmt.Sprint("group", len(parts)), inZone))
	}
	p.request = requestOf(parts...)
	if inZone {
		p.request.Root.Topology.Required = "zone"
	}
	return p
}

func (p *puzzle) drawGroup(t *rapid.T, name string, inZone bool) plan.Part {
	part := plan.Part{Topology: rapid.SampledFrom([]gang.Topology{
		{}, oneRack, fewRacks, {Segments: gang.Segments{Size: 2, Required: rack}}, {Required: "zone", Segments: gang.Segments{Size: 3, Required: rack}},
	}).Draw(t, "topology")}
	asks := drawRequest(t)
	for rank := range rapid.IntRange(1, min(5, plan.ExactMembers-len(p.members))).Draw(t, "members") {
		if rapid.IntRange(0, 4).Draw(t, "anotherShape") == 0 {
			asks = drawRequest(t)
		}
		member := p.cluster.members(name, 1, 0, asking(asks), high, ranked(rank))[0]
		ties := map[string]string{}
		if inZone {
			ties["gang"] = "zone"
		}
		if part.Topology.Required != "" {
			ties[name] = part.Topology.Required
		}
		if segments := part.Topology.Segments; segments.Size > 0 {
			ties[fmt.Sprint(name, "/", rank/segments.Size)] = segments.Required
		}
		part.Members = append(part.Members, member)
		p.members = append(p.members, puzzleMember{member.Pod, asks, ties})
	}
	return part
}

func ranked(rank int) podOption {
	return func(pod *corev1.Pod) { pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(rank) }
}

// keepsTies reports whether the next member may take a node, given the nodes of those before it.
func (p *puzzle) keepsTies(earlier []int, node int) bool {
	for name, key := range p.members[len(earlier)].ties {
		for i, other := range earlier {
			if p.members[i].ties[name] != "" && p.nodes[other].Labels[key] != p.nodes[node].Labels[key] {
				return false
			}
		}
	}
	return true
}

// solvable tries every node for every member.
func (p *puzzle) solvable(free []amounts) bool {
	free = slices.Clone(free)
	failed := map[string]bool{}
	var try func(nodes []int) bool
	try = func(nodes []int) bool {
		if len(nodes) == len(p.members) {
			return true
		}
		// What is left to decide depends on the room, and on the racks of the members that have ties.
		state := fmt.Sprint(len(nodes), free)
		for i, node := range nodes {
			if len(p.members[i].ties) > 0 {
				state += p.nodes[node].Labels[rack]
			}
		}
		for i := 0; i < len(free) && !failed[state]; i++ {
			before := free[i]
			left, enough := before.minus(p.members[len(nodes)].asks)
			free[i] = left
			if enough && p.keepsTies(nodes, i) && try(append(nodes, i)) {
				return true
			}
			free[i] = before
		}
		failed[state] = true
		return false
	}
	// A member that fits nowhere would be found only after every placement of those before it.
	return !slices.ContainsFunc(p.members, func(m puzzleMember) bool {
		return !slices.ContainsFunc(free, func(a amounts) bool { _, enough := a.minus(m.asks); return enough })
	}) && try(nil)
}

// check fails unless slots has every member once, inside its ties.
func (p *puzzle) check(slots []plan.Slot) {
	var nodes []int
	for _, m := range p.members {
		slot := slices.IndexFunc(slots, func(s plan.Slot) bool { return s.Pod == m.pod })
		if slot < 0 || len(slots) != len(p.members) {
			p.t.Fatalf("%s is not among the %d slots for %d members", m.pod.Name, len(slots), len(p.members))
		}
		node := slices.IndexFunc(p.nodes, func(n *corev1.Node) bool { return n.Name == slots[slot].Node })
		if !p.keepsTies(nodes, node) {
			p.t.Fatalf("%s on %s breaks one of %v", m.pod.Name, slots[slot].Node, m.ties)
		}
		nodes = append(nodes, node)
	}
}

func TestSmallGangsAreNeverMissedAndNeverEvictInVain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawPuzzle(t)
		ages := rapid.Bool().Draw(t, "ages")
		p.request.Rights.SomeAreLower = !ages
		p.request.Ages = ages
		slots, failure := p.decide(p.request)
		if fits := p.solvable(p.free); fits != (slots != nil) {
			t.Fatalf("brute force says %v, and the planner %q %+v", fits, byNode(slots), failure)
		}
		if failure != nil {
			if strings.Contains(failure.Message, "effort") {
				t.Fatalf("the planner says %q", failure.Message)
			}
			fits := p.solvable(p.empty)
			wronglyGivenUp := fits && failure.Obstacle == plan.NeverFits
			if fits != (failure.Slots != nil) || wronglyGivenUp {
				t.Fatalf("for an empty cluster brute force says %v, and the planner %+v", fits, failure)
			}
			if failure.Slots == nil {
				return
			}
			p.check(failure.Slots)
			for _, pod := range slices.Clone(p.pods) {
				if slices.Contains(failure.Victims, pod) || slices.Contains(awaitedOn(failure, pod.Spec.NodeName), pod.UID) {
					p.delete(pod)
				}
			}
			holdSlots(p.request, failure)
			if slots, failure = p.decide(p.request); failure != nil {
				t.Fatalf("once its room is free, the gang is told %q", failure.Message)
			}
		}
		p.check(slots)
		p.commit(slots)
	})
}

// partsOf returns a part of one-GPU members for each size, each of which needs one rack.
func (c *cluster) partsOf(sizes ...int) (parts []plan.Part) {
	for _, n := range sizes {
		parts = append(parts, plan.Part{Members: c.members("job", n, 1, high), Topology: oneRack})
	}
	return parts
}

func ownsARack(set string, rivals ...string) podOption {
	return func(pod *corev1.Pod) {
		follows(set, rack)(pod)
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{}
		for _, rival := range rivals {
			pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = append(
				pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, term(rival, rack)...)
		}
	}
}

func TestAFirstChoiceThatFailsIsTakenBack(t *testing.T) {
	runPlanCases(t, byRack, map[string]planCase{
		"unequal parts fill two racks": {want: "a:6 b:4", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", slices.Repeat([]int{1}, 6)...)
			c.addNodes("b", slices.Repeat([]int{1}, 4)...)
			return requestOf(c.partsOf(3, 3, 2, 2)...)
		}},
		"a launcher leaves the workers their CPUs": {want: "cpu:1 gpu:16", setUp: func(c *cluster) *plan.Request {
			c.addNodes("gpu", 8, 8)
			c.addNodes("cpu", 0)
			c.planner.cluster.Packs = false
			return needs(c.members("launcher", 1, 0, cpus("16")), c.members("worker", 16, 1, cpus("7")))
		}},
		"a preference gives way": {want: "small:1 wide:2", setUp: func(c *cluster) *plan.Request {
			c.addNodes("small", 8)
			c.addNodes("wide", 4, 4, 4, 4)
			return requestOf(plan.Part{Members: c.members("reader", 2, 4), Topology: fewRacks}, plan.Part{Members: c.members("trainer", 1, 8)})
		}},
		"sets that each want a rack to themselves": {want: "a:20 b:20", setUp: func(c *cluster) *plan.Request {
			c.addNodes("short", 1)
			c.addNodes("a", slices.Repeat([]int{2}, 20)...)
			c.addNodes("b", slices.Repeat([]int{2}, 20)...)
			return needs(c.members("x", 20, 1, ownsARack("x", "y")), c.members("y", 20, 1, ownsARack("y", "x")))
		}},
		"a leader takes the node on which its followers fit": {want: "b:3", setUp: func(c *cluster) *plan.Request {
			c.addNodes("a", 2, 2)
			c.addNodes("b", 8)
			return needs(c.members("head", 1, 1), c.members("worker", 2, 2, follows("head", corev1.LabelHostname)))
		}},
	})
}

// hardParts asks for parts of even sizes, which leave a node empty in each of many racks of odd sizes.
func hardParts(c *cluster, spare int) *plan.Request {
	var sizes []int
	for r := range 12 {
		c.addNodes(fmt.Sprint("r", r), slices.Repeat([]int{1}, 2*r+21)...)
		sizes = append(sizes, 2*r+6, 4, 10)
	}
	return requestOf(c.partsOf(append(sizes, spare)...)...)
}

func TestAGangIsToldIfTheSearchHasGivenUp(t *testing.T) {
	c := newCluster(t)
	_, failure := c.decide(hardParts(c, 2))
	if !strings.HasPrefix(failure.Message, "the search ran out of effort, so there may be room; in its best try, needs ") {
		t.Errorf("the message is %q", failure.Message)
	}
}

func TestHeldRoomIsTakenEvenIfNoSearchWouldFindIt(t *testing.T) {
	c := newCluster(t)
	request := hardParts(c, 1)
	for i, part := range request.Root.Children {
		// The three parts for each rack leave one node, and the last part takes one of those.
		first := []int{14, 0, 4}[i%3]
		for n, member := range part.Members {
			node := fmt.Sprintf("r%d-%d", i/3, first+n)
			if part.Size() == 1 {
				node = "r0-20"
			}
			holdSlots(request, &plan.Decision{Action: plan.Evict, Slots: []plan.Slot{{Candidate: member, Node: node}}})
		}
	}
	unheld := *request
	unheld.Own = nil
	if _, failure := c.decide(&unheld); failure == nil {
		t.Fatal("the search finds a placement by itself, so this case shows nothing")
	}
	slots, failure := c.decide(request)
	if failure != nil {
		t.Fatal(failure.Message)
	}
	c.commit(slots)
}
