package scheduling

import (
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func TestGangWaitsForItsLastMember(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 2)
	e.AddPodGroup("job", 4)
	job := e.AddMembers("job", 3, 1)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, job...)
	e.AwaitReason("job", scheduling.ReasonWaitingForMembers, `3\D+4`)

	job = append(job, e.AddMember("job", 1))
	e.AwaitBound(job...)
	e.AwaitEvent("Scheduled", "", job...)
	e.AwaitPhase("job", scheduling.PhaseRunning)
	e.SetPhase(corev1.PodSucceeded, job...)
	e.AwaitPhase("job", scheduling.PhaseFinished)
}

func TestAGangThatStartsLeavesNoErrorInTheLog(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	// kube-scheduler logs a harmless error of its own as it starts.
	start, err := e.scheduler.Log()
	e.Must(err)
	e.AddNode(2)
	e.AwaitRunning(e.AddGang("job", 2, 1)...)
	log, err := e.scheduler.Log()
	e.Must(err)
	if lines := regexp.MustCompile(`(?m)^E\d{4} .*`).FindAllString(log[len(start):], -1); len(lines) > 0 {
		t.Errorf("the scheduler logged %q", lines)
	}
}

func TestNoMemberBindsUntilAllFit(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 1)
	job := e.AddGang("job", 4, 1)
	e.awaitUnschedulable(job...)
	e.AwaitEvent(scheduling.ReasonUnschedulable, "3 of 4 members fit", job...)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "3 of 4 members fit.*Insufficient nvidia.com/gpu")

	e.AddNode(1)
	e.AwaitBound(job...)
	e.AwaitReason("job", scheduling.ReasonScheduled, "")
}

func TestStrictHoldsNothingWhileItWaits(t *testing.T) {
	e := parallel(t)
	e.AddPod(1, on(e.AddNode(4)))
	large := e.AddGang("large", 4, 1)
	e.awaitUnschedulable(large...)
	e.AwaitBound(e.AddGang("small", 2, 1)...)
	e.AwaitBound(e.AddPod(1))
	e.expectUnbound(large...)
}

func TestMembersThatCannotStartDoNotCount(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*env, *corev1.Node){
		"gated":  func(e *env, _ *corev1.Node) { e.AddMember("job", 1, gated) },
		"failed": func(e *env, node *corev1.Node) { e.SetPhase(corev1.PodFailed, e.AddMember("job", 1, on(node))) },
		"terminating": func(e *env, node *corev1.Node) {
			e.Delete(e.AddMember("job", 1, on(node), slowToStop))
		},
		"deleted": func(e *env, _ *corev1.Node) { e.DeleteAndWait(e.AddMember("job", 1)) },
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.AddPodGroup("job", 3)
			spoil(e, e.AddNode(8))
			job := e.AddMembers("job", 2, 1)
			e.awaitWaiting(scheduling.ReasonWaitingForMembers, job...)
			e.AwaitBound(append(job, e.AddMember("job", 1))...)
		})
	}
}

func TestYoungestMembersAreSurplusAndStartAsRoomAllows(t *testing.T) {
	e := parallel(t)
	occupant := e.AddPod(2, on(e.AddNode(2)))
	needed := e.AddGang("job", 2, 1)
	e.awaitUnschedulable(needed...)
	surplus := e.AddMembers("job", 2, 1)

	e.DeleteAndWait(occupant)
	e.AwaitBound(needed...)
	e.awaitUnschedulable(surplus...)

	e.AddNode(1)
	e.AwaitBoundMembers("job", 3)
}

func TestMixedShapesArePlacedHardestFirst(t *testing.T) {
	e := parallel(t)
	large := e.AddNode(8)
	small := e.AddNode(4)
	e.AddPodGroup("job", 3)
	helpers := e.AddMembers("job", 2, 2)
	chief := e.AddMember("job", 8)
	e.awaitBoundOn(large, chief)
	e.awaitBoundOn(small, helpers...)
}

// minResources is about the whole cluster, so other tests' nodes would satisfy it.
func TestMinResourcesMustBeFreeAtTheStartOnly(t *testing.T) {
	e := alone(t)
	occupant := e.AddPod(1, on(e.AddNode(4)))
	e.AddPodGroup("job", 2, minGPUs(4))
	job := e.AddMembers("job", 2, 1)
	e.awaitUnschedulable(job...)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "nvidia.com/gpu")

	e.DeleteAndWait(occupant)
	e.AwaitRunning(job...)
	e.AwaitBound(e.AddPod(2))
	e.SetPhase(corev1.PodFailed, job[0])
	e.AwaitBound(e.AddMember("job", 1))
}

func TestAutoscalersSeeEveryMemberThatLacksRoom(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	e.AddPodGroup("job", 5)
	job := e.AddMembers("job", 4, 1)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, job...)
	for _, pod := range job {
		if mark(pod) == corev1.PodReasonUnschedulable {
			t.Errorf("%s asks for a node although its gang is incomplete", pod.Name)
		}
	}

	e.awaitAskingForNodes(append(job, e.AddMember("job", 1))...)
}

func TestAutoscalerMarksGoWhenTheGangIsIncompleteAgain(t *testing.T) {
	e := parallel(t)
	e.AddNode(0)
	job := e.AddGang("job", 3, 1)
	e.awaitMarked(corev1.PodReasonUnschedulable, 3, job...)
	e.DeleteAndWait(job[0])
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, job[1:]...)
	e.AwaitPods(job[1:], "no Unschedulable mark", func(pod *corev1.Pod) bool { return mark(pod) != corev1.PodReasonUnschedulable })
}
