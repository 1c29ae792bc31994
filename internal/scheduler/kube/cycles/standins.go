package cycles

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// StandIns returns pods that fill all the room of holds, which are on node.
func (c *Cluster) StandIns(node fwk.NodeInfo, holds []*hold.Hold) (standIns []PodInfo) {
	for _, h := range holds {
		if !Hosts(node, h.Pod) {
			standIns = append(standIns, c.PodInfo(standInPod(h), h.Shape))
		}
	}
	return standIns
}

// standInPod has a UID of its own, because the snapshot knows pods by UID and one member can be behind several holds.
// The ledger tells those apart by their purpose, owner and group.
func standInPod(h *hold.Hold) *corev1.Pod {
	pod := *h.Pod
	pod.UID += types.UID("/" + string(h.Purpose) + "/" + h.Owner.Kind + "/" + h.Owner.Name + "/" + h.Group.Name)
	pod.Spec.Volumes = withNamedVolumes(h.Pod)
	return &pod
}

// reduction is a result of reduce, with the node's generation and the first of the holds that it is for.
type reduction struct {
	generation int64
	first      *hold.Hold
	standIns   []PodInfo
}

// StandInsNow is [Cluster.StandIns] for as long as no pod is taken off node. It leaves out the room that the pods which
// an ageing gang awaits there will give back, since those keep it for the gang themselves. It is safe for concurrent use.
func (c *Cluster) StandInsNow(node fwk.NodeInfo, holds []*hold.Hold) []PodInfo {
	i := slices.IndexFunc(holds, func(h *hold.Hold) bool { return len(h.Awaited) > 0 })
	if i < 0 {
		return c.StandIns(node, holds)
	}
	var awaiting, others []*hold.Hold
	for _, h := range holds {
		if h.Terms == holds[i].Terms {
			awaiting = append(awaiting, h)
		} else {
			others = append(others, h)
		}
	}
	cached, _ := c.reducedStandIns.Get(holds[i].Node())
	reduced, _ := cached.(reduction)
	if reduced.first != holds[i] || reduced.generation != node.GetGeneration() {
		reduced = reduction{node.GetGeneration(), holds[i], c.reduce(node, awaiting)}
		c.reducedStandIns.Add(holds[i].Node(), reduced)
	}
	// What a pod gives back goes to one gang only.
	return append(c.StandIns(node, others), reduced.standIns...)
}

// reduce returns stand-ins for the holds of one gang that request only what the awaited pods on node do not have.
func (c *Cluster) reduce(node fwk.NodeInfo, holds []*hold.Hold) (standIns []PodInfo) {
	credit := corev1.ResourceList{}
	for _, info := range node.GetPods() {
		if slices.Contains(holds[0].Awaited, info.GetPod().UID) {
			credit = quota.Add(credit, gang.Requests(info.GetPod()))
		}
	}
	for _, standIn := range c.StandIns(node, holds) {
		requests := gang.Requests(standIn.Pod)
		info, _ := framework.NewPodInfo(requesting(standIn.Pod, quota.SubtractWithNonNegativeResult(requests, credit)))
		// The sum is cached in the PodInfo, which is about to be shared.
		info.CalculateResource()
		standIns = append(standIns, info)
		credit = quota.SubtractWithNonNegativeResult(credit, requests)
	}
	return standIns
}

// requesting returns a copy of pod with other requests. It keeps its ports and affinities.
func requesting(pod *corev1.Pod, requests corev1.ResourceList) *corev1.Pod {
	bare := func(containers []corev1.Container) []corev1.Container {
		containers = slices.Clone(containers)
		for i := range containers {
			containers[i].Resources = corev1.ResourceRequirements{}
		}
		return containers
	}
	changed := *pod
	changed.Status.NodeAllocatableResourceClaimStatuses = nil
	spec := &changed.Spec
	spec.Resources = nil
	spec.Overhead = nil
	spec.InitContainers = bare(spec.InitContainers)
	spec.Containers = append(bare(spec.Containers), corev1.Container{Resources: corev1.ResourceRequirements{Requests: requests}})
	return &changed
}
