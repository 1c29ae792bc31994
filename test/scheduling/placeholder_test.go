package scheduling

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// expecting gives a group a placeholder of so many GPUs on the test's nodes.
func (e *env) expecting(gpus string) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.Placeholder = &scheduling.Placeholder{Resources: corev1.ResourceList{testcluster.GPU: resource.MustParse(gpus)}, NodeSelector: e.Labels()}
	}
}

// addLeader creates the gang "job": a leader of 2 GPUs, and two workers of 2 GPUs that do not exist yet.
func (e *env) addLeader() *corev1.Pod {
	e.Helper()
	e.AddGangGroup("job", []string{"leader", "workers"})
	e.AddPodGroup("workers", 2, partOf("job"), e.expecting("2"))
	e.AddPodGroup("leader", 1, partOf("job"))
	return e.AddMember("leader", 2)
}

func TestLeaderStartsOnlyWithRoomForWorkersThatComeLater(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 2)
	leader := e.addLeader()
	e.awaitUnschedulable(leader)
	e.AwaitReason("leader", scheduling.ReasonUnschedulable, "2 of 3 members fit")

	e.AddNode(2)
	e.AwaitBound(leader)
	e.AwaitReason("workers", scheduling.ReasonReserving, "2 more have yet to be created")
	rival := e.AddPod(1)
	e.awaitUnschedulable(rival)

	// Neither is quite what the placeholder said, and they come one at a time.
	e.AwaitBound(e.AddMember("workers", 2, withHostPort))
	e.expectUnbound(rival)
	e.AwaitBound(e.AddMember("workers", 1), rival)
}

func TestSurplusKeepsOffTheRoomOfItsOwnGangsPlaceholders(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 2)
	e.AwaitBound(e.addLeader())
	surplus := e.AddMember("leader", 2)
	e.awaitUnschedulable(surplus)
	e.AwaitBound(e.AddMembers("workers", 2, 2)...)
	e.expectUnbound(surplus)
}

func TestPlaceholdersMoveWhenTheirRoomIsLost(t *testing.T) {
	e := parallel(t)
	nodes := e.AddNodes(3, 2)
	leader := e.addLeader()
	e.AwaitBound(leader)
	for _, node := range nodes {
		if node.Name != leader.Spec.NodeName {
			e.Delete(node)
			break
		}
	}
	e.AwaitBound(e.AddPod(2, priority(high)))
	e.AwaitReason("workers", scheduling.ReasonUnschedulable, "0 of 2 members fit")

	e.AddNodes(2, 2)
	e.AwaitReason("workers", scheduling.ReasonReserving, "2 more have yet to be created")
	e.awaitUnschedulable(e.AddPod(1))
	e.AwaitBound(e.AddMembers("workers", 2, 2)...)
}

func TestPlaceholdersLetGoWhenTheGangEnds(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 2)
	leader := e.addLeader()
	e.AwaitRunning(leader)
	rivals := e.AddPods(3, 2)
	e.awaitUnschedulable(rivals...)
	e.SetPhase(corev1.PodSucceeded, leader)
	e.AwaitBound(rivals...)
}

func TestPlaceholdersAreHeldOverARestartAndNoLongerThanMaxHoldSeconds(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddNodes(3, 2)
	e.AwaitBound(e.addLeader())
	// A gang that another scheduler has started is left to that one.
	e.AddPodGroup("foreign", 2, e.expecting("2"))
	e.AddMember("foreign", 0, scheduledBy("other"), on(e.AddNode(0)))
	e.awaitNodesKnown()
	e.scheduler.Kill()
	rival := e.AddPod(2)
	e.startOwnScheduler()
	e.awaitUnschedulable(rival)
	e.scheduler.Kill()
	e.startOwnScheduler(withArguments(`{"maxHoldSeconds": 3}`))
	e.AwaitBound(rival)
}

func TestImpossiblePlaceholderIsNamed(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	for _, amount := range []string{"-1", "9E"} {
		group := e.AddPodGroup(e.NextName("job"), 2, e.expecting(amount))
		member := e.AddMember(group.Name, 1)
		e.AwaitReason(group.Name, scheduling.ReasonUnschedulable, "amount of nvidia.com/gpu must be from 0 to 1P")
		e.expectUnbound(member)
	}

	e.AddPodGroup("wide", 2, e.expecting("1"), func(group *scheduling.PodGroup) {
		for i := range 100 {
			group.Spec.Placeholder.Resources[corev1.ResourceName(fmt.Sprint("example.com/r", i))] = resource.Quantity{}
		}
	})
	member := e.AddMember("wide", 1)
	e.AwaitReason("wide", scheduling.ReasonUnschedulable, "names 101 resources, and may name 100")
	e.expectUnbound(member)
}

func TestUnusedMinResourcesAreHeldUntilMembersUseThem(t *testing.T) {
	e := alone(t)
	e.startOwnScheduler()
	e.AddNodes(2, 3)
	timeout := func(group *scheduling.PodGroup) { group.Spec.ScheduleTimeoutSeconds = new(int32(forever)) }
	e.AddPodGroup("first", 1, minGPUs(5), timeout)
	e.AwaitBound(e.AddMember("first", 1))
	e.AddPodGroup("second", 1, minGPUs(2))
	second := e.AddMember("second", 1)
	e.awaitDiagnosis("second", scheduling.ReasonUnschedulable, "minResources needs 2 nvidia.com/gpu, and 1 is free")

	e.AwaitStatus("first", "the held resources", func(s scheduling.PodGroupStatus) bool {
		return s.Scheduler != nil && len(s.Scheduler.UnusedResources) > 0
	})
	e.scheduler.Kill()
	e.startOwnScheduler()
	executors := e.AddMembers("first", 4, 1)
	e.AwaitBound(executors...)
	e.expectUnbound(second)
	// Nothing is held any more, so the GPUs of members that end are free.
	e.AwaitRunning(executors[0])
	e.SetPhase(corev1.PodSucceeded, executors[0])
	e.AwaitBound(second)
}

func TestUnusedMinResourcesAreHeldForTheTimeoutOnly(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	e.AddPodGroup("job", 1, minGPUs(2), func(group *scheduling.PodGroup) { group.Spec.ScheduleTimeoutSeconds = new(int32(2)) })
	e.AwaitBound(e.AddMember("job", 1))
	e.AwaitBound(e.AddPod(1))
}
