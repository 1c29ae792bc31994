package kubelet

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const prefix = "testcluster.lockstep-scheduler.io/"

// These annotations of a pod say what its containers do. Seconds may have a fraction. A value that is no number counts as absent.
const (
	// StartSeconds is how long the pod is Pending, with a startTime and its containers in ContainerCreating. The default is 0.
	StartSeconds = prefix + "start-seconds"
	// StopSeconds is how long the containers take to end after SIGTERM. The default is 0.
	// If the grace period is shorter, they are killed at its end, with code 137.
	StopSeconds = prefix + "stop-seconds"
	// ExitCode is the code with which the containers end after SIGTERM. The default is 143. With 0 the pod succeeds.
	ExitCode = prefix + "exit-code"
	// SlowToStop keeps a pod that has had SIGTERM from ending, and so in its room, for as long as it carries it.
	SlowToStop = prefix + "slow-to-stop"
	// CleanUpSeconds is how long a deleted pod stays after its end has been reported. The default is 0.2.
	CleanUpSeconds = prefix + "clean-up-seconds"
	// Crash makes the first container exit with this code, and restartPolicy decides what follows.
	// Set or changed on a running pod, it acts once. On a pod that has it from the start, it acts as CrashLoop does.
	Crash = prefix + "crash"
	// CrashLoop makes the first container exit with this code whenever it runs, for as long as the pod carries it.
	CrashLoop = prefix + "crash-loop"
)

const (
	defaultCleanUp = 200 * time.Millisecond
	exitOnSIGTERM  = 143
	exitOnSIGKILL  = 137
)

func durationOf(pod *corev1.Pod, annotation string, fallback time.Duration) time.Duration {
	if duration, ok := parseSeconds(pod.Annotations[annotation]); ok {
		return duration
	}
	return fallback
}

func codeOf(pod *corev1.Pod, annotation string) (code int32, found bool) {
	number, err := strconv.ParseInt(pod.Annotations[annotation], 10, 32)
	return int32(number), err == nil
}

func isSlowToStop(pod *corev1.Pod) bool {
	_, slow := pod.Annotations[SlowToStop]
	return slow
}

// sleepOf returns N for the command `sleep N`. Any other command runs for ever.
func sleepOf(container *corev1.Container) (duration time.Duration, found bool) {
	if len(container.Command) != 2 || container.Command[0] != "sleep" {
		return 0, false
	}
	return parseSeconds(container.Command[1])
}

func parseSeconds(text string) (time.Duration, bool) {
	duration, err := time.ParseDuration(text + "s")
	return duration, err == nil
}
