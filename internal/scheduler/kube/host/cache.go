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
