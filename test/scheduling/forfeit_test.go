package scheduling

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

func restarting(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure }

func TestGangThatHasNeverRunIsEvictedOnlyIfThatLetsAnotherStart(t *testing.T) {
	const maxHold = 3
	e := parallel(t)
	e.startOwnScheduler(withArguments(fmt.Sprintf(`{"maxHoldSeconds": %d}`, maxHold)))
	e.AddNode(4)
	ranOnce := e.AddGang("ran-once", 2, 1, restarting)
	e.AwaitRunning(ranOnce...)
	e.Annotate(kubelet.CrashLoop, "1", ranOnce[0])
	typo := []*corev1.Pod{e.AddMember("typo", 1, restarting, annotated(kubelet.CrashLoop, "1")), e.AddMember("typo", 1)}
	e.AddPodGroup("typo", 2)
	e.AwaitBound(typo...)

	e.AddPodGroup("large", 3, reserveAfter(-1))
	e.awaitUnschedulable(e.AddMembers("large", 3, 1)...)
	time.Sleep(maxHold * time.Second)
	e.awaitTicks()
	e.expectSurvivors(4, slices.Concat(ranOnce, typo)...)

	e.AwaitBound(e.AddGang("sound", 2, 1)...)
	e.AwaitEvent("NeverRan", "for PodGroup .*/sound, because an image or a crash loop", typo...)
	e.expectSurvivors(2, ranOnce...)
}

func TestTheTimeForMendingAGangCountsFromItsTrouble(t *testing.T) {
	const maxHold = 3
	e := parallel(t)
	e.startOwnScheduler(withArguments(fmt.Sprintf(`{"maxHoldSeconds": %d}`, maxHold)))
	e.AddNode(1)
	slow := e.AddMember("slow", 1, restarting, annotated(kubelet.StartSeconds, fmt.Sprint(forever)), annotated(kubelet.CrashLoop, "1"))
	e.AddPodGroup("slow", 1)
	e.AwaitBound(slow)
	time.Sleep(maxHold * time.Second)

	began := time.Now()
	e.Annotate(kubelet.StartSeconds, "0", slow)
	e.AwaitBound(e.AddGang("sound", 1, 1)...)
	e.expectElapsed(began, maxHold)
}

func TestTheLaterOfTwoBrokenGangsThatWaitForEachOtherIsEvicted(t *testing.T) {
	const maxHold = 3
	e := parallel(t)
	e.startOwnScheduler(withArguments(fmt.Sprintf(`{"maxHoldSeconds": %d}`, maxHold)))
	shared := e.AddNode(4)
	lost := e.AddNode(2)
	start := func(name string) (survivors []*corev1.Pod, doomed *corev1.Pod) {
		e.AddPodGroup(name, 3, repairFor(0))
		return e.AddMembers(name, 2, 1, on(shared)), e.AddMember(name, 1, on(lost))
	}
	first, firstLost := start("first")
	second, secondLost := start("second")
	e.AwaitRunning(firstLost, secondLost)
	e.Delete(lost)
	e.DeleteAndWait(firstLost)
	e.DeleteAndWait(secondLost)

	began := time.Now()
	replacement := e.AddMember("first", 1)
	e.awaitUnschedulable(replacement)
	e.AddMember("second", 1)
	e.AwaitBound(replacement)
	e.expectElapsed(began, maxHold)
	e.AwaitEvent("Deadlocked", "for PodGroup .*/first", second...)
	e.expectSurvivors(2, first...)
}

func TestALargerReplacementDoesNotGoFirst(t *testing.T) {
	e := parallel(t)
	node := e.AddNode(4)
	busy := e.AddPod(4, on(node))
	e.AddPodGroup("light", 2, repairFor(forever))
	light := e.AddMembers("light", 2, 0)
	e.AwaitRunning(light...)
	aged := e.addAgeingGang("aged", 1, 4)

	e.DeleteAndWait(light[0])
	larger := e.AddMember("light", 4)
	e.AwaitStatus("light", "second place in line", func(s scheduling.PodGroupStatus) bool { return s.QueuePosition == 2 })
	e.SetPhase(corev1.PodSucceeded, busy)
	e.AwaitBound(aged...)
	e.expectUnbound(larger)
}
