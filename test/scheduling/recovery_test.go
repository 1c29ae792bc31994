package scheduling

import (
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func indexed(index int) fixture.PodOption {
	return labelled(batchv1.JobCompletionIndexAnnotation, fmt.Sprint(index))
}

func (e *env) deleteAndWait(pods ...*corev1.Pod) {
	e.Helper()
	for _, pod := range pods {
		e.Delete(pod)
	}
	e.AwaitGone(pods...)
}

func (e *env) awaitDegraded(group, reason string) {
	e.Helper()
	e.AwaitStatus(group, "Degraded "+reason, func(s scheduling.PodGroupStatus) bool {
		c := meta.FindStatusCondition(s.Conditions, scheduling.ConditionDegraded)
		return c != nil && c.Reason == reason
	})
}

func TestRestartKeepsItsRoomAndItsDomain(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 1, in(rack, "own"))
	e.AddPodGroup("job", 2, topology(rack, ""), repairFor(forever))
	job := e.AddMembers("job", 2, 1)
	e.AwaitRunning(job...)
	rival := e.AddGang("rival", 2, 1, selectingRack("own"))
	e.awaitUnschedulable(rival...)
	// A gang that started afresh would take this rack, which it fills exactly.
	e.AddNodes(2, 1, in(rack, "tight"))

	e.SetPhase(corev1.PodFailed, job[0])
	e.deleteAndWait(job...)
	e.expectUnbound(rival...)
	e.awaitBoundIn(rack, "own", e.AddMembers("job", 2, 1)...)
	e.expectUnbound(rival...)
}

func TestTimeForARestartCountsFromWhenTheOldPodsHaveGone(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 1)
	e.AddPodGroup("job", 2, repairFor(10))
	job := e.AddMembers("job", 2, 1, slowToStop, grace(forever))
	e.AwaitRunning(job...)
	rival := e.AddPod(1)
	e.SetPhase(corev1.PodFailed, job[0])
	e.Delete(job[1])
	until := func(s scheduling.PodGroupStatus) int64 {
		if s.Scheduler == nil || len(s.Scheduler.Repairs) != 2 {
			return 0
		}
		return s.Scheduler.Repairs[0].Until.Unix()
	}
	var first int64
	e.AwaitStatus("job", "two holds", func(s scheduling.PodGroupStatus) bool { first = until(s); return first > 0 })
	e.AwaitStatus("job", "a later end", func(s scheduling.PodGroupStatus) bool { return until(s) > first })
	e.expectUnbound(rival)
	e.Delete(job[1], client.GracePeriodSeconds(0))
	e.AwaitBound(rival)
}

func TestGangThatLostItsRoomIsNotRecovered(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 1)
	e.AddPodGroup("job", 2, repairFor(0))
	job := e.AddMembers("job", 2, 1)
	e.AwaitRunning(job...)
	rival := e.AddGang("rival", 2, 1)
	e.SetPhase(corev1.PodFailed, job[0])
	e.awaitDegraded("job", scheduling.ReasonMemberLost)
	e.deleteAndWait(job...)
	e.AwaitRunning(rival...)

	again := e.AddMembers("job", 2, 1)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "member job-0 failed")
	e.awaitDegraded("job", scheduling.ReasonMemberLost)
	e.SetPhase(corev1.PodSucceeded, rival...)
	e.AwaitBound(again...)
	e.awaitDegraded("job", scheduling.ReasonRecovered)
}

func TestDeleteGroupFreesTheRoomAtOnce(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 1)
	e.AddPodGroup("job", 2, repairFor(3), deleteOnLoss)
	job := e.AddMembers("job", 2, 1)
	e.AwaitRunning(job...)
	e.SetPhase(corev1.PodFailed, job[0])
	e.AwaitGone(job[1])
	e.expectSchedulerAwake()
	// A gang that is refused even once is told so.
	rival := e.AddGang("rival", 2, 1)
	e.AwaitRunning(rival...)
	if events := e.ListEvents(scheduling.ReasonUnschedulable); len(events) > 0 {
		t.Errorf("the room was still held: %s", events[0].Message)
	}
}

func TestReplacementLeavesANodeThatKeepsFailingIfItCan(t *testing.T) {
	e := parallel(t)
	e.AddNode(1, in(rack, "good"))
	faulty := e.AddNode(1)
	e.AddPodGroup("job", 2)
	e.AddMember("job", 1, selectingRack("good"))
	member := e.AddMember("job", 1)
	for range 2 {
		e.AwaitRunning(member)
		e.SetPhase(corev1.PodFailed, member)
		member = e.AddMember("job", 1)
		e.awaitBoundOn(faulty, member)
	}
	e.Eventually(func() error {
		if events := e.ListEvents("NodeAvoided"); len(events) != 1 || events[0].InvolvedObject.Name != "job" {
			return fmt.Errorf("want one NodeAvoided Event on the group, got %v", events)
		}
		return nil
	})
	spare := e.AddNode(1)
	e.AwaitRunning(member)
	e.SetPhase(corev1.PodFailed, member)
	e.awaitBoundOn(spare, e.AddMember("job", 1))
	// The room that was held on the faulty node is given up.
	e.awaitBoundOn(faulty, e.AddPod(1))
}

func TestReplacementStartsWhateverOtherReplacementsDo(t *testing.T) {
	e := parallel(t)
	e.AddNodes(4, 1)
	job := e.AddGang("job", 4, 1)
	e.AwaitRunning(job...)
	e.SetPhase(corev1.PodFailed, job[:3]...)
	// One has no room, and one does not exist.
	stuck := e.AddMember("job", 1, selectingRack("none"))
	e.awaitUnschedulable(stuck)
	e.AwaitBound(e.AddMember("job", 1))
}

func TestGangThatLosesItsRackMovesWhole(t *testing.T) {
	e := parallel(t)
	lost := e.AddNodes(2, 1, in(rack, "lost"))
	e.AddPodGroup("job", 2, topology(rack, ""))
	job := e.AddMembers("job", 2, 1)
	e.AwaitRunning(job...)
	for _, node := range lost {
		e.Delete(node)
	}
	e.AddNode(1, in(rack, "tiny"))
	e.AddNodes(2, 1, in(rack, "spare"))

	e.deleteAndWait(job[0])
	first := e.AddMember("job", 1)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, first)
	e.deleteAndWait(job[1])
	e.awaitBoundIn(rack, "spare", first, e.AddMember("job", 1))
}

func TestMinimumIsByPriorityThenIndexThenAge(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 1)
	workers := []*corev1.Pod{e.AddMember("job", 1, indexed(3)), e.AddMember("job", 1, indexed(2)), e.AddMember("job", 1, indexed(1))}
	chief := e.AddMember("job", 1, indexed(9), priority(highPolite))
	e.AddPodGroup("job", 2)
	e.AwaitRunning(chief, workers[1], workers[2])
	e.expectUnbound(workers[0])

	e.AwaitBound(e.AddPod(1, priority(top)))
	e.AwaitGone(workers[1])
	e.expectSurvivors(2, chief, workers[2])
}

func TestVictimOnAnUnreachableNodeIsGivenUp(t *testing.T) {
	e := parallel(t)
	nodes := e.AddNodes(2, 1)
	victims := []*corev1.Pod{e.AddPod(1, on(nodes[0]), slowToStop, grace(forever)), e.AddPod(1, on(nodes[1]), priority(high))}
	e.AwaitRunning(victims...)
	job := e.AddGang("job", 1, 1, priority(top))
	e.awaitNominated(job...)
	e.expectSurvivors(1, victims...)
	e.Edit(nodes[0], func() {
		nodes[0].Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
	})
	e.awaitBoundOn(nodes[1], job...)
}

func TestStuckVictimIsGivenUp(t *testing.T) {
	e := parallel(t)
	nodes := e.AddNodes(2, 1)
	e.AwaitRunning(e.AddPod(1, on(nodes[0]), slowToStop, grace(1)), e.AddPod(1, on(nodes[1]), priority(high)))
	job := e.AddGang("job", 1, 1, priority(top))
	e.awaitNominated(job...)
	e.awaitBoundOn(nodes[1], job...)
}

func TestNobodyIsEvictedAgainWhileAnEarlierVictimLingers(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler(withArguments(fmt.Sprintf(`{"maxHoldSeconds": 2, "maxAgeingSeconds": %d}`, forever)))
	nodes := e.AddNodes(2, 1)
	slow := e.AddPod(1, on(nodes[0]), slowToStop, grace(forever))
	bystander := e.AddPod(1, on(nodes[1]))
	e.AwaitRunning(slow, bystander)
	e.AddPodGroup("job", 2, reserveAfter(0))
	job := e.AddMembers("job", 2, 1, priority(high))
	e.AwaitGone(bystander)

	// After its pause the gang ages, and lends its room to a lower priority.
	bystander = e.AddPod(1)
	e.AwaitRunning(bystander)
	e.awaitDiagnosis("job", scheduling.ReasonReserving, "past reserveAfterSeconds")
	e.expectSurvivors(1, bystander)
	e.LetStop(slow)
	e.AwaitBound(job...)
}

func TestPlainPodKeepsNoNodeIdleForAVictimThatLingers(t *testing.T) {
	const maxHold = 2
	e := parallel(t)
	e.startOwnScheduler(withArguments(fmt.Sprintf(`{"maxHoldSeconds": %d, "reserveAfterSeconds": -1}`, maxHold)))
	node := e.AddNode(4)
	slow := e.AddPod(1, on(node), slowToStop, grace(forever))
	e.AwaitRunning(slow)
	urgent := e.AddPod(4, priority(high))
	e.Await(urgent, "a nomination", func() bool { return urgent.Status.NominatedNodeName != "" })
	e.awaitTerminating(slow)
	small := e.AddPod(1)
	time.Sleep(maxHold * time.Second)
	// kube-scheduler would try the pod again by itself after five minutes.
	e.Edit(node, func() { node.Labels["changed"] = "yes" })
	e.AwaitBound(small)
}

func TestGangBacksOffWhenAnotherSchedulerTakesTheRoomThatItFreed(t *testing.T) {
	e := parallel(t)
	nodes := e.AddNodes(2, 1)
	quick := e.AddPod(1, on(nodes[0]))
	slow := e.AddPod(1, on(nodes[1]), slowToStop)
	e.AwaitRunning(quick, slow)
	job := e.AddGang("job", 2, 1, priority(high))
	e.AwaitGone(quick)
	thief := e.AddPod(1, on(nodes[0]), scheduledBy("other"))
	e.Delete(slow, client.GracePeriodSeconds(0))
	e.AwaitReason("job", scheduling.ReasonUnschedulable, fmt.Sprintf("taken by Pod %s/%s, of the scheduler other", e.Namespace, thief.Name))
	e.expectSurvivors(1, thief)
	// It still starts in room that is free.
	e.deleteAndWait(thief)
	e.AwaitBound(job...)
}

func TestYoungGangsAndPodsAreSafeForMinRunSeconds(t *testing.T) {
	const minRun = 12
	e := parallel(t)
	e.startOwnScheduler(withArguments(fmt.Sprintf(`{"minRunSeconds": %d}`, minRun)))
	e.AddNodes(2, 1, in(rack, "gangs"))
	e.AddNode(1, in(rack, "pods"))
	victims := append(e.AddGang("young", 2, 1, selectingRack("gangs")), e.AddPod(1, selectingRack("pods")))
	e.AwaitRunning(victims...)
	preemptors := append(e.AddGang("urgent", 2, 1, selectingRack("gangs"), priority(high)), e.AddPod(1, selectingRack("pods"), priority(high)))
	// No event tells either preemptor that the time has come.
	e.AwaitBound(preemptors...)
	for i, pod := range preemptors {
		boundAt := func(pod *corev1.Pod) int64 {
			i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
			return pod.Status.Conditions[i].LastTransitionTime.Unix()
		}
		if ran := boundAt(pod) - boundAt(victims[i]); ran < minRun-1 {
			t.Errorf("%s got the room of %s after %d s", pod.Name, victims[i].Name, ran)
		}
	}
}
