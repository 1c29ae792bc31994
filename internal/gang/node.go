package gang

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// OutageTaints are on a node that is cordoned or not ready. Such a node usually comes back.
var OutageTaints = []string{corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}

// IsOutageTaint reports whether a taint says that its node is cordoned or not ready.
func IsOutageTaint(taint corev1.Taint) bool { return slices.Contains(OutageTaints, taint.Key) }

// IsOutOfService reports whether a node is cordoned or not ready. Like kube-scheduler, it goes by the taints and not by the conditions.
func IsOutOfService(node *corev1.Node) bool {
	return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, IsOutageTaint)
}
