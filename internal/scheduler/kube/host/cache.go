package host

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
)

// nodeRemovals announces a deleted node once the cache has dropped it. The scheduler announces it before.
type nodeRemovals struct {
	internalcache.Cache
	hooks Hooks
}

func (c nodeRemovals) RemoveNode(logger klog.Logger, node *corev1.Node) error {
	defer c.hooks.Observe(hints.NodeGone(node))
	return c.Cache.RemoveNode(logger, node)
}

// assumedMembers keeps the scheduler's deep copy of a committed member from staying in memory until its bind.
// On the benchmark one-huge-gang, the scheduler's peak memory is 249 MiB with it and 293 MiB without (medians of three runs).
type assumedMembers struct {
	internalcache.Cache
	scheduler *Scheduler
}

// AssumePod is called on the scheduling goroutine, before anybody else has the copy. In that the scheduler
// changes only the node's name and the status, so the rest can be the member's own.
func (c assumedMembers) AssumePod(logger klog.Logger, pod *corev1.Pod) error {
	if commit := c.scheduler.commit; commit != nil {
		member := commit.Slots[commit.fed-1].Pod
		node := pod.Spec.NodeName
		pod.ObjectMeta = member.ObjectMeta
		pod.Spec = member.Spec
		pod.Spec.NodeName = node
	}
	return c.Cache.AssumePod(logger, pod)
}
