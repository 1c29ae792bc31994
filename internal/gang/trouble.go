package gang

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// TroubleCategory sorts the kubelet's reasons by their remedy. Where a pod has several, the highest is its trouble.
type TroubleCategory uint8

const (
	// NoTrouble is also for a pod that is slow to start.
	NoTrouble TroubleCategory = iota
	// CrashLoop is for a container that keeps ending soon after its start.
	CrashLoop
	// BadConfig is for a container that cannot be created, such as for want of a Secret.
	BadConfig
	// BadImage is for an image that cannot be pulled or used.
	BadImage
)

// Trouble is why the kubelet cannot run a pod. It stays the same while the kubelet alternates between trying and backing off,
// apart from SettlesAt.
type Trouble struct {
	Category TroubleCategory
	// Reason is in the kubelet's words.
	Reason string
	// Image is set for a BadImage.
	Image string
	// SettlesAt is set while the containers of a CrashLoop run. If they still do at that time, the loop is over.
	SettlesAt time.Time
}

// Lasts reports whether there is trouble at the given time.
func (t Trouble) Lasts(now time.Time) bool {
	settled := !t.SettlesAt.IsZero() && !now.Before(t.SettlesAt)
	return t.Category != NoTrouble && !settled
}

const (
	// stableRun is how long a container has to run for the kubelet to forget its crashes.
	stableRun = 10 * time.Minute
	// settleMargin is added to twice a container's last run, to give the time after which it is taken to have stopped crashing.
	settleMargin = time.Minute
)

var (
	crashLoop  = Trouble{Category: CrashLoop, Reason: "CrashLoopBackOff"}
	failedPull = Trouble{Category: BadImage, Reason: "ErrImagePull, ImagePullBackOff"}

	// waitingTroubles is by the reason of a waiting container. Reasons that take turns share an entry.
	waitingTroubles = map[string]Trouble{
		"ErrImagePull":               failedPull,
		"ImagePullBackOff":           failedPull,
		"RegistryUnavailable":        failedPull,
		"SignatureValidationFailed":  failedPull,
		"InvalidImageName":           {Category: BadImage, Reason: "InvalidImageName"},
		"ErrImageNeverPull":          {Category: BadImage, Reason: "ErrImageNeverPull"},
		"ImageInspectError":          {Category: BadImage, Reason: "ImageInspectError"},
		"CreateContainerConfigError": {Category: BadConfig, Reason: "CreateContainerConfigError"},
		"CreateContainerError":       {Category: BadConfig, Reason: "CreateContainerError"},
		"PreCreateHookError":         {Category: BadConfig, Reason: "PreCreateHookError"},
		"CrashLoopBackOff":           crashLoop,
		"RunContainerError":          crashLoop,
		"PreStartHookError":          crashLoop,
		"PostStartHookError":         crashLoop,
	}
)

// troubleOf is for a pod that has a node and has not ended.
func troubleOf(pod *corev1.Pod) (worst Trouble) {
	for i := range pod.Status.InitContainerStatuses {
		status := &pod.Status.InitContainerStatuses[i]
		worst = worse(worst, containerTrouble(status, isSidecar(pod, status.Name)))
	}
	for i := range pod.Status.ContainerStatuses {
		worst = worse(worst, containerTrouble(&pod.Status.ContainerStatuses[i], pod.Spec.RestartPolicy == corev1.RestartPolicyAlways))
	}
	return worst
}

func isSidecar(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		return c.Name == name && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
	})
}

// worse returns the trouble of the higher category, or else the one that lasts longer, or else the first.
func worse(a, b Trouble) Trouble {
	lastsLonger := !a.SettlesAt.IsZero() && b.Lasts(a.SettlesAt)
	winsTie := b.Category == a.Category && lastsLonger
	if b.Category > a.Category || winsTie {
		return b
	}
	return a
}

// containerTrouble sees a crash loop in each of its states, from the second crash on. The kubelet restarts a container at once after the first.
// alwaysRestarted is set for a container that is restarted after an exit with 0 too.
func containerTrouble(status *corev1.ContainerStatus, alwaysRestarted bool) Trouble {
	crashed := func(run *corev1.ContainerStateTerminated) bool {
		if run == nil {
			return false
		}
		causesRestart := run.ExitCode != 0 || alwaysRestarted
		return causesRestart && lengthOf(run) < stableRun
	}
	state := status.State
	lastRun := status.LastTerminationState.Terminated
	switch {
	case state.Waiting != nil:
		trouble := waitingTroubles[state.Waiting.Reason]
		if trouble.Category == BadImage {
			trouble.Image = status.Image
		}
		return trouble
	case status.RestartCount >= 1 && crashed(state.Terminated):
		return crashLoop
	case status.RestartCount >= 2 && state.Running != nil && crashed(lastRun):
		trouble := crashLoop
		trouble.SettlesAt = state.Running.StartedAt.Add(min(2*lengthOf(lastRun)+settleMargin, stableRun))
		return trouble
	}
	return Trouble{}
}

// lengthOf is 0 for a container that could not be started, whose start is given as 1970 or not at all.
func lengthOf(run *corev1.ContainerStateTerminated) time.Duration {
	if run.StartedAt.Unix() <= 0 {
		return 0
	}
	return max(run.FinishedAt.Sub(run.StartedAt.Time), 0)
}
