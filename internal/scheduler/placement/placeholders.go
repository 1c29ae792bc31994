package placement

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// refuseHugePlaceholders returns the refusal of a request whose placeholders cannot be created, or would not fit the nodes even if those were empty, or nil.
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
		if placeholders.Obstacle != "" {
			// Only a change to the gang's definition can help, and that wakes it.
			return &plan.Refusal{Message: placeholders.Obstacle, Obstacle: plan.NeverFits, Outlook: &plan.Outlook{}}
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
	counted := t.Cluster.Devices.CountedPlaceholder(sample.Pod)
	demand := trial.DemandOf(t.Cluster.PodInfo(counted, gang.ShapeOf(counted)))
	for _, node := range t.Nodes {
		capacity += int64(demand.Copies(node, node.GetPods()))
	}
	return capacity
}

// provideClaims gives the request a tree in which the placeholders have claims that the plugins can read, and their devices counted.
func (p *Planner) provideClaims(request *plan.Request) {
	p.cluster.NewClaims.Reset()
	hasClaims := func(member plan.Candidate) bool {
		if member.HeldAs != hold.Placeholder {
			return false
		}
		return slices.ContainsFunc(member.Pod.Spec.Volumes, isEphemeral) || p.cluster.Devices.UsedBy(member.Pod)
	}
	type variant struct {
		shape   gang.Shape
		volumes int
	}
	shapes := map[variant]gang.Shape{}
	request.Root = request.Root.Map(func(leaf *plan.Part) {
		if !slices.ContainsFunc(leaf.Members, hasClaims) {
			return
		}
		leaf.Members = slices.Clone(leaf.Members)
		for i, member := range leaf.Members {
			if !hasClaims(member) {
				continue
			}
			pod := p.withVolumeClaims(p.cluster.Devices.CountedPlaceholder(member.Pod))
			key := variant{member.Shape, len(pod.Spec.Volumes)}
			// A shape does not say which templates the devices were counted from.
			if _, known := shapes[key]; !known || len(pod.Spec.ResourceClaims) > 0 {
				shapes[key] = gang.ShapeOf(pod)
			}
			leaf.Members[i].Pod = pod
			leaf.Members[i].Shape = shapes[key]
		}
	})
}

func isEphemeral(v corev1.Volume) bool { return v.Ephemeral != nil }

// withVolumeClaims returns a placeholder with a claim for each of its own volumes, and without those that can be anywhere.
func (p *Planner) withVolumeClaims(pod *corev1.Pod) *corev1.Pod {
	changed := *pod
	changed.Spec.Volumes = nil
	for _, v := range pod.Spec.Volumes {
		if isEphemeral(v) {
			claim := p.cluster.NewClaims.For(pod, &v)
			if claim == "" {
				continue
			}
			v.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
		}
		changed.Spec.Volumes = append(changed.Spec.Volumes, v)
	}
	return &changed
}
