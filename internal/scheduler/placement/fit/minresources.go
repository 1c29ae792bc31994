package fit

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
)

// HasMinResources checks, with the members placed, that minResources was free before they were.
func (s *Search) HasMinResources() bool {
	shortage := s.minResourcesShortage(s.freeBeforeMembers)
	if shortage != "" {
		s.Trial.RefusedBy.Insert(configv1.PluginName)
		s.Explanation.Closest = Shortfall{Message: shortage}
	}
	return shortage == ""
}

// MissingResources returns, with the members placed, how much more would have to be free for minResources.
func (s *surveyor) MissingResources() map[corev1.ResourceName]int64 {
	missing := map[corev1.ResourceName]int64{}
	for name, quantity := range s.Request.MinResources {
		if amount := trial.AmountOf(name, quantity) - s.freeBeforeMembers(name); amount > 0 {
			missing[name] = amount
		}
	}
	return missing
}

func (s *surveyor) freeBeforeMembers(name corev1.ResourceName) int64 {
	free := s.takenByMembers(name)
	for _, node := range s.UncordonedNodes() {
		free += max(trial.FreeOn(node, name), 0)
	}
	return free
}

func (s *surveyor) takenByMembers(name corev1.ResourceName) (sum int64) {
	for _, slot := range s.Trial.Slots {
		sum += trial.TakenBy(s.Trial.Cluster.PodInfo(slot.Pod, slot.Shape), name)
	}
	return sum
}

// EmptyNodesHaveMinResources reports whether minResources would be free on nodes without any pod.
func (s *surveyor) EmptyNodesHaveMinResources(nodes []fwk.NodeInfo) bool {
	return s.minResourcesShortage(func(name corev1.ResourceName) (sum int64) {
		for _, node := range nodes {
			sum += trial.ValueOf(node.GetAllocatable(), name)
		}
		return sum
	}) == ""
}

// minResourcesShortage describes the first resource of which minResources asks for more than is free, or returns "".
func (s *surveyor) minResourcesShortage(free func(corev1.ResourceName) int64) string {
	for _, name := range slices.Sorted(maps.Keys(s.Request.MinResources)) {
		want := s.Request.MinResources[name]
		got := trial.QuantityOf(name, free(name))
		got.Format = want.Format
		if got.Cmp(want) < 0 {
			return fmt.Sprintf("minResources needs %s %s, and %s is free", want.String(), name, got.String())
		}
	}
	return ""
}

// UncordonedNodes returns the nodes that count for minResources, or nil if the request has none.
func (s *surveyor) UncordonedNodes() []fwk.NodeInfo {
	if len(s.Request.MinResources) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Trial.Nodes), func(node fwk.NodeInfo) bool { return node.Node().Spec.Unschedulable })
}
