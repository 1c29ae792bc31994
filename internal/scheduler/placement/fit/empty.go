package fit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// UsableNodes returns the nodes that could take some member, if enough pods left.
func (s *Search) UsableNodes() []int {
	if s.usable != nil {
		return s.usable
	}
	// This makes sure that every shape has come up.
	s.AllBatches()
	unusable := s.Trial.AllNodes()
	for _, sh := range s.Trial.Shapes() {
		unusable = s.Tables.factsOf(sh).unusable(unusable)
	}
	s.usable = slices.DeleteFunc(s.Trial.AllNodes(), func(i int) bool {
		_, found := slices.BinarySearch(unusable, i)
		return found
	})
	return s.usable
}

// TooLargeFor reports whether arithmetic shows that the request would not fit on nodes even if they were empty.
// False does not mean that it would.
func (s *Search) TooLargeFor(nodes []int) bool {
	if s.Request.Min == plan.AnyMember {
		return false
	}
	leaving := func(node int) []fwk.PodInfo { return impermanentOn(s.Trial, s.Trial.Nodes[node]) }
	return s.partTooLarge(s.Request.Root, nodes) || s.lacksInSum(nodes, leaving)
}

// impermanentOn returns the pods that could leave a node.
func impermanentOn(t *trial.Trial, node fwk.NodeInfo) []fwk.PodInfo {
	return slices.DeleteFunc(slices.Clone(node.GetPods()), func(pod fwk.PodInfo) bool { return t.Stays(pod.GetPod()) })
}

// lacksInSum reports whether members of several shapes together ask for more of some resource than nodes have without some pods.
func (s *Search) lacksInSum(nodes []int, leaving func(node int) []fwk.PodInfo) bool {
	needs := NeedsOf(s.Leaves)
	if len(needs) < 2 {
		return false
	}
	var missing amount.List
	for _, b := range s.AllBatches() {
		if b.Shape.Countable() {
			missing = missing.Plus(b.Shape.Demand.Amounts, needs[b.Shape.Key])
		}
	}
	for _, i := range nodes {
		if len(missing) == 0 {
			break
		}
		without := leaving(i)
		missing = missing.Less(func(name corev1.ResourceName) int64 {
			return max(amount.FreeWithout(s.Trial.Nodes[i], name, without), 0)
		})
	}
	return slices.ContainsFunc(missing, func(a amount.Amount) bool {
		// A pod can ask for a class under a name that is not the one which is counted.
		uncounted := strings.HasPrefix(string(a.Name), resourcev1.ResourceDeviceClassPrefix) && s.Trial.Cluster.Devices.ClassOf(a.Name) == ""
		return a.Value > 0 && !uncounted && someNodeHas(s.Trial.Nodes, a.Name)
	})
}

// someNodeHas is false of a resource that is left to a driver or an extender.
func someNodeHas(nodes []fwk.NodeInfo, resource corev1.ResourceName) bool {
	return slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool { return amount.In(node.GetAllocatable(), resource) > 0 })
}

func (s *Search) partTooLarge(part *plan.Part, nodes []int) bool {
	if !s.mayFitEmptyNodes(part, nodes) {
		return true
	}
	return slices.ContainsFunc(tiedUnder(part), func(tied *plan.Part) bool { return s.partTooLarge(tied, nodes) })
}

// mayFitEmptyNodes heeds part's own required domain, and not those of the parts under it.
func (s *Search) mayFitEmptyNodes(part *plan.Part, nodes []int) bool {
	n := needOf(s.Trial, part)
	empty := emptyNodes{s.Tables}
	key := part.Topology.Required
	if key == "" {
		// For most gangs a node for each member is room enough, and the others then need no count.
		few := nodes[:min(totalOf(n.least), len(nodes))]
		return s.Topology.mayFit(empty, n, n.least, few) || s.Topology.mayFit(empty, n, n.least, nodes)
	}
	return totalOf(n.least) == 0 || len(s.Topology.partition(empty, key, n, nodes).fitting(n.least)) > 0
}

// emptyNodes is the [Estimator] that counts the room of all pods that can leave.
type emptyNodes struct {
	tables *Tables
}

func (e emptyNodes) Capacity(sh *trial.Shape, nodes []int) []int {
	return e.tables.factsOf(sh).emptyCapacity(nodes)
}
