package scheduling

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// awaitTicks lets the scheduler act on whatever it does by its clock alone, for a test that shows that it does not act.
func (e *env) awaitTicks() {
	e.Helper()
	e.expectSchedulerAwake()
	time.Sleep(time.Second)
}

func TestNobodyWaitsForABarePodThatRestartsForEver(t *testing.T) {
	e := parallel(t)
	node := e.AddNode(4)
	notebook := e.AddPod(1, on(node), func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways })
	e.expectNoWaitFor(notebook.Name, node)
}

func TestGangGivesUpOnAPodThatDoesNotEndAndAgesAgainIfItDoes(t *testing.T) {
	t.Parallel()
	const patience = 4
	for name, addSleeper := range map[string]func(*env) *corev1.Pod{
		"no end": func(e *env) *corev1.Pod { return e.AddPod(1) },
		"a promise of a year": func(e *env) *corev1.Pod {
			e.AddPodGroup("sleeper", 1, promising(365*24*3600))
			return e.AddMember("sleeper", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.startOwnScheduler(withArguments(fmt.Sprintf(`{"maxHoldSeconds": %d, "maxAgeingSeconds": %d}`, patience, forever)))
			e.AddNode(4)
			sleeper := addSleeper(e)
			e.AwaitRunning(sleeper)
			start := time.Now()
			e.AddPodGroup("large", 1, reserveAfter(0))
			large := e.AddMember("large", 4)
			small := e.AddPod(1, limit(forever*1000))
			e.AwaitBound(small)
			e.expectElapsed(start, patience)
			e.awaitDiagnosis("large", scheduling.ReasonUnschedulable, "holds no room.*"+sleeper.Name[:3]+".*waited for in vain")
			e.expectSurvivors(1, sleeper)

			e.SetPhase(corev1.PodSucceeded, sleeper)
			e.AwaitStatus("large", "more patience", func(s scheduling.PodGroupStatus) bool {
				return s.Scheduler != nil && s.Scheduler.PatienceSeconds >= 2*patience && s.QueuePosition == 1
			})
			e.SetPhase(corev1.PodSucceeded, small)
			e.AwaitBound(large)
		})
	}
}

func TestAgedGangWaitsForRoomThatIsHeldForAnothersRepair(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 2)
	e.AddPodGroup("ahead", 2, repairFor(forever))
	ahead := e.AddMembers("ahead", 2, 2)
	e.AwaitRunning(ahead...)
	large := e.addAgeingGang("large", 3, 2)
	later := e.AddPod(1)
	e.awaitUnschedulable(later)

	e.SetPhase(corev1.PodFailed, ahead[0])
	e.awaitTicks()
	ahead[0] = e.AddMember("ahead", 2)
	e.AwaitRunning(ahead...)
	e.expectUnbound(later)
	e.SetPhase(corev1.PodSucceeded, ahead...)
	e.AwaitBound(large...)
}

func TestAgedGangKeepsItsOtherRoomForAWhileIfANodeIsOutOfService(t *testing.T) {
	t.Parallel()
	const grace = 6
	for name, takeOut := range map[string]func(*corev1.Node){
		"cordoned": cordoned,
		"not ready": func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.startOwnScheduler(withArguments(fmt.Sprintf(`{"reserveAfterSeconds": %d}`, grace)))
			nodes := e.AddNodes(3, 1)
			e.AddPod(1, on(nodes[0]))
			e.addAgeingGang("large", 3, 1)
			later := e.AddPod(1)
			e.awaitUnschedulable(later)

			start := time.Now()
			e.Edit(nodes[2], func() { takeOut(nodes[2]) })
			e.awaitBoundOn(nodes[1], later)
			e.expectElapsed(start, grace)
			e.awaitDiagnosis("large", scheduling.ReasonUnschedulable, "cordoned or not ready, such as "+nodes[2].Name+"$")
			e.AwaitStatus("large", "its place in line", func(s scheduling.PodGroupStatus) bool { return s.QueuePosition == 1 })
		})
	}
}

func TestPlainPodThatAsksForDevicesAges(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler(withArguments(`{"reserveAfterSeconds": 0}`))
	small := e.AddPods(2, 1, on(e.AddNode(2)))
	large := e.AddPod(2)
	e.awaitUnschedulable(large)
	e.awaitTicks()
	e.SetPhase(corev1.PodSucceeded, small[0])
	later := e.AddPod(1)
	e.AwaitEvent("FailedScheduling", "room held for Pod .*/"+large.Name, later)
	e.expectUnbound(later)

	e.SetPhase(corev1.PodSucceeded, small[1])
	e.AwaitRunning(large)
	e.SetPhase(corev1.PodSucceeded, large)
	e.AwaitBound(later)
}

func TestGangThatLacksOnlyItsMinResourcesAges(t *testing.T) {
	e := alone(t)
	nodes := e.AddNodes(2, 1)
	running := []*corev1.Pod{e.AddPod(1, on(nodes[0])), e.AddPod(1, on(nodes[1]))}
	e.AddPodGroup("driver", 1, minGPUs(2), reserveAfter(0))
	driver := e.AddMember("driver", 0)
	e.awaitDiagnosis("driver", scheduling.ReasonReserving, "^holding room for 1 member and minResources")
	e.SetPhase(corev1.PodSucceeded, running[0])
	later := e.AddPod(1)
	e.awaitUnschedulable(later)
	e.SetPhase(corev1.PodSucceeded, running[1])
	e.AwaitBound(driver)
	e.expectUnbound(later)
}

func TestGangBehindAHoldIsToldOfTheHoldAndOfItsGracePeriod(t *testing.T) {
	e := parallel(t)
	e.addLender()
	e.AddPodGroup("job", 1)
	slow := e.AddMember("job", 2, limit(inTime), grace(600))
	e.AwaitReason("job", scheduling.ReasonUnschedulable, `1 node\(s\) had room held for others.*terminationGracePeriodSeconds of `+slow.Name+" is over 300")
}
