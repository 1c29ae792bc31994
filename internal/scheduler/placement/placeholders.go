package placement

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// refuseHugePlaceholders returns the refusal of a request whose placeholders would not fit the nodes even if those were empty, or nil.
// It comes before they are made into members, so the cost of a plan is bounded by the cluster and not by a number in a spec.
func refuseHugePlaceholders(t *trial.Trial, root *plan.Part) *plan.Refusal {
	podsLeft := int64(0)
	for _, node := range t.Nodes {
		podsLeft += int64(node.GetAllocatable().GetAllowedPodNumber())
	}
	for _, leaf := range root.Leaves() {
		placeholders := leaf.Placeholders
		if placeholders.Count == 0 {
			continue
		}
		capacity := min(podsLeft, capacityOfEmptyNodes(t, placeholders.Sample))
		podsLeft -= int64(placeholders.Count)
		if int64(placeholders.Count) <= capacity {
			continue
		}
		return &plan.Refusal{
			Message: fmt.Sprintf("all nodes together have room for at most %d of the %d members that PodGroup %s still lacks; %s",
				capacity, placeholders.Count, leaf.Group.Name, tooLarge),
			Obstacle: plan.NeverFits,
			Outlook:  &plan.Outlook{},
			Wakeup: plan.Wakeup{
				// Only more nodes or devices can help, and no pod's end.
				RefusedBy: []string{configv1.PluginName, cycles.DynamicResources},
				HintPods:  []*corev1.Pod{placeholders.Sample.Pod},
				Filter:    neverWakes{},
			},
		}
	}
	return nil
}

// neverWakes is the wake filter of a gang that would not fit an empty cluster.
type neverWakes struct{}

func (neverWakes) PodLeft(string, *corev1.Pod) plan.Urgency { return plan.Never }
func (neverWakes) StillBlocked(_, _ []*hold.Hold) bool      { return true }

// capacityOfEmptyNodes is an upper bound on the members like sample that the nodes take. There is no bound unless the profile is countable.
func capacityOfEmptyNodes(t *trial.Trial, sample plan.Candidate) (capacity int64) {
	if !t.Cluster.ProfileOf(sample.Pod).Countable {
		return math.MaxInt64
	}
	demand := trial.DemandOf(t.Cluster.PodInfo(sample.Pod, sample.Shape))
	for _, node := range t.Nodes {
		capacity += int64(demand.Copies(node, node.GetPods()))
	}
	return capacity
}
