package gang

import (
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// EvictedCondition marks a pod that Lockstep is about to delete. DisruptionTarget would not do for that:
// others set it too, and Kubernetes clears it after two minutes.
const EvictedCondition corev1.PodConditionType = "lockstep-scheduler.io/Evicted"

// DescribeDisruption continues a sentence that begins with the name of a member which has the condition DisruptionTarget.
func (m *Member) DescribeDisruption() string {
	return strings.TrimSuffix(fmt.Sprintf("was evicted (%s): %s", m.Disruption.Reason, disruptionMessage(m)), ": ")
}

// disruptionMessage returns as much of the message of a member's DisruptionTarget as is known to name no other tenant.
// Anyone may write that condition, so under a reason that is not Kubernetes' own, that is nothing.
func disruptionMessage(m *Member) string {
	switch m.Disruption.Reason {
	case corev1.PodReasonTerminationByKubelet, "EvictionByEvictionAPI", "DeletionByPodGC", "DeletionByTaintManager", "DeletionByDeviceTaintManager":
		return m.Disruption.Message
	case corev1.PodReasonPreemptionByScheduler:
		return WithoutOtherTenants(m.Disruption.Message, m.Group.Namespace)
	}
	return ""
}

// namespacedName matches a word of the form namespace/name, and what comes before it. A resource such as nvidia.com/gpu is none.
var namespacedName = regexp.MustCompile(`(^|[^\w./-])([a-z0-9-]+)/[\w./-]+`)

// WithoutOtherTenants takes the objects of other namespaces out of a message about a preemption. Some schedulers name the preemptor.
func WithoutOtherTenants(message, namespace string) string {
	return namespacedName.ReplaceAllStringFunc(message, func(match string) string {
		parts := namespacedName.FindStringSubmatch(match)
		if parts[2] == namespace {
			return match
		}
		return parts[1] + "in another namespace"
	})
}
