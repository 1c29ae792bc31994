package kubelet

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const shutdownMessage = "Pod was terminated in response to imminent node shutdown."

func terminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// report writes the kubelet's part of a pod's status, and keeps the rest.
func (r *podRun) report(pod *corev1.Pod, now time.Time) {
	status := &pod.Status
	status.StartTime = new(apiTime(r.startTime))
	if r.refusal != nil {
		status.Phase = corev1.PodFailed
		status.Reason = r.refusal.reason
		status.Message = "Pod was rejected: " + r.refusal.message
		// A kubelet counts PodScheduled among its own conditions, and a refusal has none of those.
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
		return
	}
	status.Phase = r.phase()
	status.InitContainerStatuses = statusesOf(r.inits, pod.Spec.InitContainers)
	status.ContainerStatuses = statusesOf(r.containers, pod.Spec.Containers)
	for _, condition := range r.conditions(status.Phase) {
		setCondition(status, condition, now)
	}
	switch {
	case !r.ended():
	case r.overran:
		status.Reason = "DeadlineExceeded"
		status.Message = "Pod was active on the node longer than the specified deadline"
	// A pod that succeeds in a shutdown has the condition, but no reason.
	case r.cause == nodeShutdown && status.Phase == corev1.PodFailed:
		status.Reason = "Terminated"
		status.Message = shutdownMessage
	}
}

func (r *podRun) phase() corev1.PodPhase {
	failed := func(c *container) bool { return c.lastExit().ExitCode != 0 }
	neverStarted := func(c *container) bool { return !c.hasStarted() }
	switch {
	case r.ended() && (r.overran || slices.ContainsFunc(r.containers, failed)):
		return corev1.PodFailed
	case r.ended():
		return corev1.PodSucceeded
	case slices.ContainsFunc(r.containers, neverStarted):
		return corev1.PodPending
	default:
		return corev1.PodRunning
	}
}

func (r *podRun) conditions(phase corev1.PodPhase) []corev1.PodCondition {
	initialized := corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue}
	if incomplete := namesOf(r.inits, func(c *container) bool { return !c.hasStarted() }); len(incomplete) > 0 {
		initialized.Status = corev1.ConditionFalse
		initialized.Reason = "ContainersNotInitialized"
		initialized.Message = fmt.Sprintf("containers with incomplete status: %s", incomplete)
	}
	conditions := []corev1.PodCondition{
		initialized,
		r.readiness(corev1.PodReady, phase),
		r.readiness(corev1.ContainersReady, phase),
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
	}
	if r.ended() && r.cause == nodeShutdown {
		conditions = append(conditions, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet, Message: shutdownMessage,
		})
	}
	return conditions
}

func (r *podRun) readiness(kind corev1.PodConditionType, phase corev1.PodPhase) corev1.PodCondition {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse}
	unready := namesOf(r.containers, func(c *container) bool { return !c.running() })
	switch {
	case phase == corev1.PodSucceeded:
		condition.Reason = "PodCompleted"
	// At the deadline a kubelet takes the pod for failed, and holds back only the phase and the reason until the containers have ended.
	case phase == corev1.PodFailed || r.overran:
		condition.Reason = "PodFailed"
	case len(unready) > 0:
		condition.Reason = "ContainersNotReady"
		condition.Message = fmt.Sprintf("containers with unready status: %s", unready)
	default:
		condition.Status = corev1.ConditionTrue
	}
	return condition
}

func setCondition(status *corev1.PodStatus, condition corev1.PodCondition, now time.Time) {
	condition.LastTransitionTime = apiTime(now)
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if old := status.Conditions[i]; old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions[i] = condition
}

// statusesOf takes the resources from the specs, so a resize is done at once.
func statusesOf(containers []*container, specs []corev1.Container) (statuses []corev1.ContainerStatus) {
	for i, c := range containers {
		status := c.status
		status.Image = specs[i].Image
		if resources := specs[i].Resources; c.hasStarted() {
			status.AllocatedResources = resources.Requests
			status.Resources = &corev1.ResourceRequirements{Requests: resources.Requests, Limits: resources.Limits}
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func namesOf(containers []*container, chosen func(*container) bool) (names []string) {
	for _, c := range containers {
		if chosen(c) {
			names = append(names, c.status.Name)
		}
	}
	return names
}
