package fit

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// MinResources answers for the resources that a request needs free in the cluster as a whole.
type MinResources struct {
	request     *plan.Request
	trial       *trial.Trial
	explanation *Explanation
	usableNodes func() []int
	// fences has the fence for each resource that has come up.
	fences map[corev1.ResourceName]cycles.Fence
}

// CountsOn reports whether a node's resource counts. Room outside the fence would put the gang over its guarantee, its team past a ceiling,
// or its pods in the way of a reservation.
func (m *MinResources) CountsOn(node fwk.NodeInfo, name corev1.ResourceName) bool {
	fence, known := m.fences[name]
	if !known {
		fence = m.request.Fence.For(gang.Requesting(corev1.ResourceList{name: m.request.MinResources[name]}, "", "", "", 0))
		fence = cycles.AllOf(fence, m.reservedNodes())
		m.fences[name] = fence
	}
	return fence.Filter(node.Node()) == nil
}

// reservedNodes closes the nodes that a reservation keeps the first member off. The pods to come are taken to run for as long.
func (m *MinResources) reservedNodes() cycles.Fence {
	blocker := m.request.Stay.Blocker(m.request.Root.Samples()[0])
	return func(node *corev1.Node) string {
		if r := blocker(node.Name); r != nil {
			return r.Name
		}
		return ""
	}
}

func (m *MinResources) freeOn(node fwk.NodeInfo, name corev1.ResourceName) int64 {
	if !m.CountsOn(node, name) {
		return 0
	}
	return max(amount.FreeOn(node, name), 0)
}

// WereFree checks, with the members placed, that minResources was free before they were.
func (m *MinResources) WereFree() bool {
	shortage := m.describeShortage(m.freeBeforeMembers)
	if shortage != "" {
		m.trial.RefusedBy.Insert(configv1.PluginName)
		m.explanation.Closest = Shortfall{Message: shortage}
	}
	return shortage == ""
}

// Missing returns, with the members placed, how much more would have to be free for minResources.
func (m *MinResources) Missing() amount.List {
	return amount.FromResourceList(m.request.MinResources).Less(m.freeBeforeMembers)
}

func (m *MinResources) freeBeforeMembers(name corev1.ResourceName) int64 {
	free := m.takenByMembers(name)
	for _, node := range m.UncordonedNodes() {
		free += m.freeOn(node, name)
	}
	return free
}

func (m *MinResources) takenByMembers(name corev1.ResourceName) (sum int64) {
	for _, slot := range m.trial.Slots {
		sum += amount.TakenBy(m.trial.Cluster.PodInfo(slot.Pod, slot.Shape), name)
	}
	return sum
}

// FitEmptyNodes reports whether minResources would be free on nodes without any pod.
func (m *MinResources) FitEmptyNodes(nodes []fwk.NodeInfo) bool {
	return m.describeShortage(func(name corev1.ResourceName) (sum int64) {
		for _, node := range nodes {
			if m.CountsOn(node, name) {
				sum += amount.In(node.GetAllocatable(), name)
			}
		}
		return sum
	}) == ""
}

// describeShortage describes the first resource of which minResources asks for more than is free, or returns "".
func (m *MinResources) describeShortage(free func(corev1.ResourceName) int64) string {
	for _, name := range slices.Sorted(maps.Keys(m.request.MinResources)) {
		want := m.request.MinResources[name]
		got := amount.ToQuantity(name, free(name))
		got.Format = want.Format
		if got.Cmp(want) < 0 {
			return fmt.Sprintf("minResources needs %s %s, and %s is free", want.String(), name, got.String())
		}
	}
	return ""
}

// UncordonedNodes returns the nodes that count for minResources, or nil if the request has none.
func (m *MinResources) UncordonedNodes() []fwk.NodeInfo {
	if len(m.request.MinResources) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(m.trial.Nodes), func(node fwk.NodeInfo) bool { return node.Node().Spec.Unschedulable })
}
