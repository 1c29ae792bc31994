package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func TestGangWaitsForItsLastMember(t *testing.T) {
	a := parallel(t)
	a.nodes(2, 2)
	a.group("job", 4)
	job := a.members("job", 3, 1)
	a.waits(scheduling.ReasonWaitingForMembers, job...)
	a.reports("job", scheduling.ReasonWaitingForMembers, `3\D+4`)

	job = append(job, a.member("job", 1))
	a.binds(job...)
	a.told("Scheduled", "", job...)
	a.reaches("job", scheduling.PhaseRunning)
	a.end(corev1.PodSucceeded, job...)
	a.reaches("job", scheduling.PhaseFinished)
}

func TestNoMemberBindsUntilAllFit(t *testing.T) {
	a := parallel(t)
	a.nodes(3, 1)
	job := a.gang("job", 4, 1)
	a.unschedulable(job...)
	a.told(scheduling.ReasonUnschedulable, "3 of 4 members fit", job...)
	a.reports("job", scheduling.ReasonUnschedulable, "3 of 4 members fit.*Insufficient nvidia.com/gpu")

	a.node(1)
	a.binds(job...)
	a.reports("job", scheduling.ReasonScheduled, "")
}

func TestStrictHoldsNothingWhileItWaits(t *testing.T) {
	a := parallel(t)
	a.pod(1, on(a.node(4)))
	large := a.gang("large", 4, 1)
	a.unschedulable(large...)
	a.binds(a.gang("small", 2, 1)...)
	a.binds(a.pod(1))
	a.unbound(large...)
}

func TestMembersThatCannotStartDoNotCount(t *testing.T) {
	for name, spoil := range map[string]func(*arena, *corev1.Node){
		"gated":  func(a *arena, _ *corev1.Node) { a.member("job", 1, gated) },
		"failed": func(a *arena, node *corev1.Node) { a.end(corev1.PodFailed, a.member("job", 1, on(node))) },
		"terminating": func(a *arena, node *corev1.Node) {
			a.must(cluster.Delete(a.Context(), a.member("job", 1, on(node), slowToStop)))
		},
		"deleted": func(a *arena, _ *corev1.Node) { a.remove(a.member("job", 1)) },
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			a.group("job", 3)
			spoil(a, a.node(8))
			job := a.members("job", 2, 1)
			a.waits(scheduling.ReasonWaitingForMembers, job...)
			a.binds(append(job, a.member("job", 1))...)
		})
	}
}

func TestYoungestMembersAreSurplusAndStartAsRoomAllows(t *testing.T) {
	a := parallel(t)
	occupant := a.pod(2, on(a.node(2)))
	needed := a.gang("job", 2, 1)
	a.unschedulable(needed...)
	surplus := a.members("job", 2, 1)

	a.remove(occupant)
	a.binds(needed...)
	a.unschedulable(surplus...)

	a.node(1)
	_, err := cluster.AwaitBound(t.Context(), a.name, "job", 3)
	a.must(err)
}

func TestMixedShapesArePlacedHardestFirst(t *testing.T) {
	a := parallel(t)
	large, small := a.node(8), a.node(4)
	a.group("job", 3)
	helpers, chief := a.members("job", 2, 2), a.member("job", 8)
	a.bindOn(large, chief)
	a.bindOn(small, helpers...)
}

// minResources is about the whole cluster, so other tests' nodes would satisfy it.
func TestMinResourcesMustBeFreeAtTheStartOnly(t *testing.T) {
	a := alone(t)
	occupant := a.pod(1, on(a.node(4)))
	a.group("job", 2, minGPUs(4))
	job := a.members("job", 2, 1)
	a.unschedulable(job...)
	a.reports("job", scheduling.ReasonUnschedulable, "nvidia.com/gpu")

	a.remove(occupant)
	a.runs(job...)
	a.binds(a.pod(2))
	a.end(corev1.PodFailed, job[0])
	a.binds(a.member("job", 1))
}

func TestAutoscalersSeeEveryMemberThatLacksRoom(t *testing.T) {
	a := parallel(t)
	a.node(2)
	a.group("job", 5)
	job := a.members("job", 4, 1)
	a.waits(scheduling.ReasonWaitingForMembers, job...)
	for _, pod := range job {
		if mark(pod) == corev1.PodReasonUnschedulable {
			t.Errorf("%s asks for a node although its gang is incomplete", pod.Name)
		}
	}

	job = append(job, a.member("job", 1))
	for _, pod := range a.marked(corev1.PodReasonUnschedulable, 3, job...) {
		if pod.Status.NominatedNodeName != "" {
			t.Errorf("%s is nominated to %s, so autoscalers would ignore it", pod.Name, pod.Status.NominatedNodeName)
		}
	}
}

func TestAutoscalerMarksGoWhenTheGangIsIncompleteAgain(t *testing.T) {
	a := parallel(t)
	a.node(0)
	job := a.gang("job", 3, 1)
	a.marked(corev1.PodReasonUnschedulable, 3, job...)
	a.remove(job[0])
	a.waits(scheduling.ReasonWaitingForMembers, job[1:]...)
	a.awaitEach(job[1:], "rid of its mark", func(pod *corev1.Pod) bool { return mark(pod) != corev1.PodReasonUnschedulable })
}
