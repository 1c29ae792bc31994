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
