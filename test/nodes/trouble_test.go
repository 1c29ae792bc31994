//go:build linux

package nodes_test

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func (e *env) awaitDegraded(job *batchv1.Job, reason, messagePattern string) {
	e.Helper()
	e.awaitCondition(job, scheduling.ConditionDegraded, reason, messagePattern)
}

// awaitRecovery waits until a Job's gang runs again, and requires that these of its members have run all along.
func (e *env) awaitRecovery(job *batchv1.Job, survivors ...*corev1.Pod) []*corev1.Pod {
	e.Helper()
	e.awaitDegraded(job, scheduling.ReasonRecovered, "")
	pods := e.awaitRunning(job)
	e.expectUntouched(survivors...)
	return pods
}

func TestAnImageThatOneNodeLacksIsNamed(t *testing.T) {
	const image = "localhost/trainer:1"
	e := parallel(t)
	nodes := e.addNodes(2, 1)
	e.Must(nodes[0].AddImage(e.Context(), image))
	job := e.addJob("job", 2, 1, func(job *batchv1.Job) { container(job).Image = image })
	pods := e.awaitPods(job, "a bound pod", bound)

	stuck := e.podOn(nodes[1], pods)
	e.awaitDegraded(job, scheduling.ReasonImageError, stuck.Name+".*"+nodes[1].Name)
	e.awaitCondition(job, scheduling.ConditionScheduled, scheduling.ReasonImageError, "")

	e.Must(nodes[1].AddImage(e.Context(), image))
	e.awaitRunning(job)
	e.awaitRecovery(job, pods...)
	e.finish(job)
}

func TestAMemberThatItsKubeletRefusesIsReplaced(t *testing.T) {
	e := parallel(t)
	nodes := e.addNodes(2, 1)
	// The GPU fails while no kubelet runs, so the Node still offers it when the gang is bound.
	e.Must(nodes[1].KillKubelet())
	e.Must(nodes[1].SetUnhealthyGPUs(1))
	job := e.addJob("job", 2, 1, func(job *batchv1.Job) { job.Spec.BackoffLimit = nil })
	pods := e.awaitPods(job, "a bound pod", bound)
	e.Must(nodes[1].StartKubelet())

	refused := e.awaitEnd(e.podOn(nodes[1], pods))
	if refused.Status.Reason != "UnexpectedAdmissionError" {
		t.Fatalf("pod %s was not refused: %+v", refused.Name, refused.Status)
	}
	e.awaitDegraded(job, scheduling.ReasonMemberLost, refused.Status.Reason)

	spare := e.addNodes(1, 1)[0]
	e.awaitRunning(job)
	pods = e.awaitRecovery(job, e.podOn(nodes[0], pods))
	e.podOn(spare, pods)
	e.connect(finishPort, pods...)
	e.awaitCompletion(job)
}

func TestAGangOutlivesAKubeletThatComesBack(t *testing.T) {
	e := parallel(t)
	nodes := e.addNodes(2, 1)
	job := e.addJob("job", 2, 1)
	pods := e.awaitRunning(job)

	e.Must(nodes[1].KillKubelet())
	e.awaitDegraded(job, scheduling.ReasonNodeNotReady, e.podOn(nodes[1], pods).Name+".*"+nodes[1].Name)

	e.Must(nodes[1].StartKubelet())
	e.awaitRecovery(job, pods...)
	e.finish(job)
}

func TestAMemberOfADeadNodeIsReplacedOnceThatIsOutOfService(t *testing.T) {
	e := parallel(t)
	nodes := e.addNodes(2, 1)
	job := e.addJob("job", 2, 1, ignoresDisruptions)
	pods := e.awaitRunning(job)
	lost := e.podOn(nodes[1], pods)

	e.Must(nodes[1].KillKubelet())
	spare := e.addNodes(1, 1)[0]
	e.awaitDegraded(job, scheduling.ReasonNodeNotReady, corev1.TaintNodeOutOfService)
	e.expectUntouched(lost)

	// This is the remedy that the message gives.
	e.Kubectl("taint", "node", nodes[1].Name, corev1.TaintNodeOutOfService+"=nodeshutdown:NoExecute")
	e.AwaitGone(lost)
	e.podOn(spare, e.awaitRecovery(job, e.podOn(nodes[0], pods)))
	e.finish(job)
}

func TestADrainedMembersReplacementGoesFirst(t *testing.T) {
	e := parallel(t)
	nodes := e.addNodes(2, 1)
	job := e.addJob("job", 2, 1, ignoresDisruptions)
	pods := e.awaitRunning(job)
	rival := e.addJob("rival", 1, 1)
	e.awaitWaiting(rival, scheduling.ReasonUnschedulable, "")

	e.drain(nodes[1].Name)
	e.awaitDegraded(job, scheduling.ReasonEvicted, "")
	// The rival has waited for longer than the replacement, which may not even exist yet.
	e.Kubectl("uncordon", nodes[1].Name)
	pods = e.awaitRecovery(job, e.podOn(nodes[0], pods))
	e.finish(job)
	e.expectBoundAfter(rival, 1, pods)
}

func (e *env) drain(node string) {
	e.Helper()
	e.Kubectl("drain", node, "--timeout=2m")
}
