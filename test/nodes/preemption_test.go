//go:build linux

package nodes_test

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const (
	// longGrace outlasts every wait of a test.
	longGrace = 300
	// killed is the exit code after SIGKILL.
	killed = 137

	evictedByLockstep corev1.PodConditionType = "lockstep-scheduler.io/Evicted"
)

func isUrgent(job *batchv1.Job) {
	job.Spec.Template.Spec.PriorityClassName = urgent
}

func TestPreemptionCostsAJobNothingButTime(t *testing.T) {
	t.Parallel()
	for name, victim := range map[string]struct {
		onSIGTERM    string
		graceSeconds int64
		exitCode     int32
		phase        corev1.PodPhase
	}{
		"ExitsWithZero":         {stopSlowly(0), longGrace, 0, corev1.PodSucceeded},
		"ExitsWithAnError":      {stopSlowly(3), longGrace, 3, corev1.PodFailed},
		"IsKilledAfterItsGrace": {neverStop, 5, killed, corev1.PodFailed},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.addNodes(1, 3)
			job := e.addJob("victim", 2, 1, onSIGTERM(victim.onSIGTERM, victim.graceSeconds))
			victims := e.awaitRunning(job)

			// One of its pods would fit at once, and the other needs the room of one victim.
			preemptor := e.addJob("preemptor", 2, 1, isUrgent)
			e.awaitTold(job, "Preempted")
			if victim.onSIGTERM != neverStop {
				e.awaitWaiting(preemptor, scheduling.ReasonReserving, "")
				e.connect(stopPort, victims...)
			}
			for _, pod := range victims {
				e.expectEvicted(pod, victim.graceSeconds)
				if end := e.awaitEnd(pod); exitCode(end) != victim.exitCode || end.Status.Phase != victim.phase {
					t.Fatalf("pod %s is %s with exit code %d, want %s with %d", pod.Name, end.Status.Phase, exitCode(end), victim.phase, victim.exitCode)
				}
			}
			e.awaitRunning(preemptor)
			e.expectBoundAfter(preemptor, 1, victims)

			e.AwaitGone(victims...)
			e.awaitWaiting(job, scheduling.ReasonUnschedulable, "")
			e.finish(preemptor)
			e.finish(job)
		})
	}
}

// expectEvicted requires that Lockstep marked a pod, and then deleted it with this grace period.
func (e *env) expectEvicted(pod *corev1.Pod, graceSeconds int64) {
	e.Helper()
	versions := e.awaitUntil("a deletion of "+pod.Name, func(version *corev1.Pod) bool {
		return version.UID == pod.UID && version.DeletionTimestamp != nil
	})
	deleted := versions[len(versions)-1]
	if trueCondition(deleted, corev1.DisruptionTarget) == nil || trueCondition(deleted, evictedByLockstep) == nil {
		e.Fatalf("pod %s was deleted with the conditions %v", pod.Name, deleted.Status.Conditions)
	}
	if got := *deleted.DeletionGracePeriodSeconds; got != graceSeconds {
		e.Fatalf("pod %s was given %d s to stop, want %d", pod.Name, got, graceSeconds)
	}
}
