package kubelet

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// noticeTime is how long an exit or a failed pull shows before the restart or the back-off does.
	noticeTime = 500 * time.Millisecond
	// A back-off doubles from firstBackOff to maxBackOff. A container that has run for stableRun starts afresh.
	firstBackOff = 10 * time.Second
	maxBackOff   = 5 * time.Minute
	stableRun    = 10 * time.Minute
)

// container is one container of a pod, through all its restarts.
type container struct {
	status corev1.ContainerStatus

	startedAt time.Time
	exitedAt  time.Time
	// backOff is how long after exitedAt the container may start again.
	backOff time.Duration

	pullFailedAt time.Time
	pullBackOff  time.Duration
}

func newContainer(spec *corev1.Container, waitingReason string) *container {
	c := &container{status: corev1.ContainerStatus{Name: spec.Name}}
	c.wait(waitingReason, "")
	return c
}

func (c *container) running() bool { return c.status.State.Running != nil }

func (c *container) hasStarted() bool { return !c.startedAt.IsZero() }

// lastExit is nil for a container that runs or has never run.
func (c *container) lastExit() *corev1.ContainerStateTerminated {
	if c.status.State.Waiting != nil {
		return c.status.LastTerminationState.Terminated
	}
	return c.status.State.Terminated
}

// done reports whether the container has exited and policy does not restart it.
func (c *container) done(policy corev1.RestartPolicy) bool {
	exit := c.lastExit()
	if exit == nil || policy == corev1.RestartPolicyAlways {
		return false
	}
	return policy == corev1.RestartPolicyNever || exit.ExitCode == 0
}

func (c *container) setState(state corev1.ContainerState) {
	if c.status.State.Terminated != nil {
		c.status.LastTerminationState = c.status.State
	}
	c.status.State = state
	c.status.Ready = c.running()
	c.status.Started = new(c.running())
}

func (c *container) wait(reason, message string) {
	c.setState(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
}

// tryStart starts a container that does not run, unless a back-off or the want of its image forbids that.
func (c *container) tryStart(pod *corev1.Pod, spec *corev1.Container, imageAbsent bool, clock *clock) {
	switch {
	case c.hasStarted() && !clock.reached(c.exitedAt.Add(noticeTime)):
	case c.hasStarted() && !clock.reached(c.exitedAt.Add(c.backOff)):
		c.wait("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s pod=%s_%s(%s)", c.backOff, spec.Name, pod.Name, pod.Namespace, pod.UID))
	case imageAbsent:
		c.failPull(spec, clock)
	default:
		if c.hasStarted() {
			c.status.RestartCount++
			c.backOff = doubled(c.backOff)
		}
		c.startedAt = clock.now
		c.setState(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: apiTime(clock.now)}})
	}
}

// failPull takes turns between a pull that fails and a back-off.
func (c *container) failPull(spec *corev1.Container, clock *clock) {
	if spec.ImagePullPolicy == corev1.PullNever {
		c.wait("ErrImageNeverPull", fmt.Sprintf("Container image %q is not present with pull policy of Never", spec.Image))
		return
	}
	if clock.reached(c.pullFailedAt.Add(c.pullBackOff)) {
		c.pullFailedAt = clock.now
		c.pullBackOff = doubled(c.pullBackOff)
	}
	failure := fmt.Sprintf("failed to pull and unpack image %q: not found", spec.Image)
	if clock.reached(c.pullFailedAt.Add(noticeTime)) {
		c.wait("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %s", spec.Image, failure))
	} else {
		c.wait("ErrImagePull", failure)
	}
}

func doubled(backOff time.Duration) time.Duration {
	return min(max(2*backOff, firstBackOff), maxBackOff)
}

// exit ends a running container.
func (c *container) exit(code int32, at time.Time) {
	reason := "Error"
	if code == 0 {
		reason = "Completed"
	}
	c.exitedAt = at
	if at.Sub(c.startedAt) > stableRun {
		c.backOff = 0
	}
	c.setState(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, StartedAt: apiTime(c.startedAt), FinishedAt: apiTime(at),
	}})
}

// abandon gives a container that still waits when its pod ends a last state: that of its last exit, if it has run.
func (c *container) abandon() {
	switch {
	case c.status.State.Waiting == nil:
	case c.hasStarted():
		c.status.State = c.status.LastTerminationState
	default:
		c.setState(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: exitOnSIGKILL, Reason: "ContainerStatusUnknown", Message: "The container could not be located when the pod was terminated",
		}})
	}
}
