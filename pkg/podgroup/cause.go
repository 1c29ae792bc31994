package podgroup

import (
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// causeOf says how a member was lost.
func causeOf(m *gang.Member) gang.Diagnosis {
	if m.Disruption.Reason != "" {
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonEvicted,
			Message: fmt.Sprintf("member %s was evicted (%s)%s", m.Name, m.Disruption.Reason, afterColon(disruptionMessage(m)))}
	}
	if m.RanOutOfTime() {
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonEndedAtLimit, Message: fmt.Sprintf("member %s ended at %s", m.Name, m.Failure.Message)}
	}
	what := "failed"
	switch {
	case m.State == gang.Terminating:
		what = "was deleted"
	case m.Failure.Reason != "":
		// The kubelet gives a reason where it has refused or ended the pod itself.
		what = fmt.Sprintf("failed on node %s (%s)%s", m.Node, m.Failure.Reason, afterColon(m.Failure.Message))
	}
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonMemberLost, Message: fmt.Sprintf("member %s %s", m.Name, what)}
}

// outOfTime returns the first of the run's members that has ended at its limit, or nil.
func (g *observedGroup) outOfTime() (first *gang.Member) {
	for m := range g.Members.Current() {
		if m.RanOutOfTime() {
			first = gang.FirstBound(first, m)
		}
	}
	return first
}

func afterColon(message string) string {
	if message == "" {
		return ""
	}
	return ": " + message
}

// disruptionMessage returns as much of the message of a member's DisruptionTarget as is known to name no other tenant.
// Anyone may write that condition, so under a reason that is not Kubernetes' own, that is nothing.
func disruptionMessage(m *gang.Member) string {
	switch m.Disruption.Reason {
	case corev1.PodReasonTerminationByKubelet, "EvictionByEvictionAPI", "DeletionByPodGC", "DeletionByTaintManager", "DeletionByDeviceTaintManager":
		return m.Disruption.Message
	case corev1.PodReasonPreemptionByScheduler:
		return withoutOtherTenants(m.Disruption.Message, m.Group.Namespace)
	}
	return ""
}

// namespacedName matches a word of the form namespace/name, and what comes before it. A resource such as nvidia.com/gpu is none.
var namespacedName = regexp.MustCompile(`(^|[^\w./-])([a-z0-9-]+)/[\w./-]+`)

// withoutOtherTenants takes the objects of other namespaces out of a message about a preemption. Some schedulers name the preemptor.
func withoutOtherTenants(message, namespace string) string {
	return namespacedName.ReplaceAllStringFunc(message, func(match string) string {
		parts := namespacedName.FindStringSubmatch(match)
		if parts[2] == namespace {
			return match
		}
		return parts[1] + "in another namespace"
	})
}
