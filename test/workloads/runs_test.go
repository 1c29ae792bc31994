package workloads_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAJobHasOneRunOverItsCompletionsAndAnotherAfterASuspension(t *testing.T) {
	e := newEnv(t, 1)
	job := e.job("train", 1)
	job.Spec.Completions = new(int32(3))
	e.Create(job)
	group := e.awaitMinimums(1)[0].Name
	e.SetPhase(corev1.PodSucceeded, e.awaitPods("train", 1, 0)...)
	e.awaitPods("train", 1, 0)
	e.Patch(job, `{"spec":{"suspend":true}}`)
	e.AwaitRuns(group, "Suspended 1")

	e.Patch(job, `{"spec":{"suspend":false}}`)
	for range 2 {
		e.SetPhase(corev1.PodSucceeded, e.awaitPods("train", 1, 0)...)
	}
	e.AwaitRuns(group, "Suspended 1, Succeeded 1")
}

func TestAJobThatIsSuspendedInLineHasARunThatNeverStarted(t *testing.T) {
	e := newEnv(t, 1)
	job := e.job("train", 2)
	e.Create(job)
	group := e.awaitMinimums(2)[0].Name
	e.AwaitRuns(group, "waits 2")
	e.Patch(job, `{"spec":{"suspend":true}}`)
	e.AwaitRuns(group, "(Suspended) 2")
}

func TestAJobsDeadlineEndsItsRunAtALimit(t *testing.T) {
	e := newEnv(t, 2)
	job := e.job("train", 2)
	e.Create(job)
	group := e.awaitMinimums(2)[0].Name
	e.awaitPods("train", 2, 0)
	e.Patch(job, `{"spec":{"activeDeadlineSeconds":1}}`)
	if run := e.AwaitRuns(group, "EndedAtLimit 2").Runs[0]; !strings.HasPrefix(run.Message, "Job train ended at its own limit") {
		t.Errorf("the message is %q", run.Message)
	}
}

func TestAPreemptedJobWaitsAndStartsInANewRun(t *testing.T) {
	e := newEnv(t, 2)
	e.Create(e.job("train", 2))
	group := e.awaitMinimums(2)[0].Name
	e.awaitPods("train", 2, 0)
	preemptor := e.AddPod(1, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = urgent })
	if run := e.AwaitRuns(group, "Preempted 2, waits 2").Runs[0]; run.EvictedFor == nil || run.EvictedFor.Name != preemptor.Name {
		t.Errorf("it was evicted for %+v, want %s", run.EvictedFor, preemptor.Name)
	}
	e.AwaitRunning(preemptor)
	e.SetPhase(corev1.PodSucceeded, preemptor)
	e.AwaitRuns(group, "Preempted 2, runs 2")
}
