package scheduling

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// addAgeingGang creates a gang that does not fit, and waits until it holds room for its age. Whatever is created afterwards is younger.
func (e *env) addAgeingGang(name string, size int32, gpus int64, options ...fixture.PodOption) []*corev1.Pod {
	e.Helper()
	e.AddPodGroup(name, size, reserveAfter(0))
	members := e.AddMembers(name, int(size), gpus, options...)
	e.awaitHolding(len(members), members...)
	return members
}

func TestAgedGangHoldsTheNodesClosestToFreeAndNoOthers(t *testing.T) {
	e := parallel(t)
	nodes := e.AddNodes(3, 4)
	crowd := e.AddPods(4, 1, on(nodes[0]))
	stragglers := []*corev1.Pod{e.AddPod(1, on(nodes[1])), e.AddPod(1, on(nodes[2]))}
	large := e.addAgeingGang("large", 2, 4)
	e.awaitWaiting(scheduling.ReasonReserving, large...)
	small := e.AddPod(1)
	e.awaitUnschedulable(small)

	e.SetPhase(corev1.PodSucceeded, crowd[0])
	e.awaitBoundOn(nodes[0], small)

	e.SetPhase(corev1.PodSucceeded, stragglers[0])
	latecomers := e.AddGang("small", 2, 1)
	e.awaitUnschedulable(latecomers...)
	e.SetPhase(corev1.PodSucceeded, stragglers[1])
	e.AwaitBound(large...)
	e.expectUnbound(latecomers...)
}

func TestGangStartsToHoldRoomOnlyAfterReserveAfterSeconds(t *testing.T) {
	const wait = 4
	e := parallel(t)
	e.AddPod(1, on(e.AddNode(2)))
	e.AddPodGroup("large", 2, reserveAfter(wait))
	// Age may be taken from timestamps, which are rounded down.
	start := time.Now().Truncate(time.Second)
	e.awaitHolding(2, e.AddMembers("large", 2, 1)...)
	e.expectElapsed(start, wait)
	e.awaitUnschedulable(e.AddPod(1))
}

func TestGangThatNeverAgesHoldsNothing(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler(withArguments(`{"reserveAfterSeconds": 0}`))
	e.AddPod(1, on(e.AddNode(3)))
	e.AddPodGroup("patient", 3, reserveAfter(-1))
	e.awaitUnschedulable(e.AddMembers("patient", 3, 1)...)
	e.AwaitBound(e.AddPod(1))

	e.awaitHolding(3, e.AddGang("by-default", 3, 1)...)
}

func TestOneGangAgesInAPoolAndPoolsAgeSideBySide(t *testing.T) {
	e := parallel(t)
	left := e.AddPod(1, on(e.AddNode(2, in(rack, "left"))))
	e.AddPod(1, on(e.AddNode(2, in(rack, "left"))))
	e.AddPod(1, on(e.AddNode(3, in(rack, "right"))))
	e.AddPodGroup("impossible", 9, reserveAfter(0))
	e.awaitUnschedulable(e.AddMembers("impossible", 9, 1)...)
	first := e.addAgeingGang("first", 1, 2, selectingRack("left"))
	e.AddPodGroup("second", 1, reserveAfter(0))
	second := e.AddMembers("second", 1, 2, selectingRack("left"))
	e.AwaitReason("second", scheduling.ReasonUnschedulable, "room is held for PodGroup .*/first")
	e.addAgeingGang("elsewhere", 3, 1, selectingRack("right"))
	e.awaitUnschedulable(e.AddPod(1, selectingRack("right")))

	e.DeleteAndWait(left)
	e.AwaitBound(first...)
	e.awaitHolding(1, second...)
}

func TestAgedGangHoldsTheNodeWhosePodsEndFirst(t *testing.T) {
	e := parallel(t)
	unknown := e.AddNode(4)
	late := e.AddNode(4)
	soon := e.AddNode(4)
	e.AddPod(1, on(unknown))
	e.AddPod(1, on(late), limit(2*forever))
	e.AddPodGroup("brief", 3, promising(forever))
	brief := e.AddMembers("brief", 3, 1, on(soon))
	e.AwaitRunning(brief...)
	large := e.addAgeingGang("large", 1, 4)

	e.awaitBoundAcross(2, corev1.LabelHostname, e.AddPods(2, 3)...)
	e.awaitUnschedulable(e.AddPod(1))
	e.SetPhase(corev1.PodSucceeded, brief...)
	e.awaitBoundOn(soon, large...)
}

func TestHoldTakesOnlyWhatTheLeavingPodsDoNotGiveBack(t *testing.T) {
	e := parallel(t)
	// Of the 3 free GPUs the gang needs 1, besides the 5 that it waits for.
	occupant := e.AddPod(5, on(e.AddNode(8)))
	large := e.addAgeingGang("large", 1, 6)
	e.AwaitBound(e.AddPod(1))
	e.AwaitBound(e.AddGang("small", 1, 1)...)
	e.awaitUnschedulable(e.AddPod(1))
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitBound(large...)
}

// addService runs the one pod of a ReplicaSet on node.
func (e *env) addService(node *corev1.Node, group string) {
	e.Helper()
	pod := e.NewPod("", group, 1)
	pod.Labels["app"] = "web"
	pod.Spec.NodeName = node.Name
	pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	service := &appsv1.ReplicaSet{ObjectMeta: e.Meta("web"), Spec: appsv1.ReplicaSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}
	e.Create(service)
	e.Await(service, "a ready pod", func() bool { return service.Status.ReadyReplicas == 1 })
}

// expectNoWaitFor requires that a gang holds nothing on a node of 4 GPUs, of which a pod that does not end has 1,
// and that it holds another node although more is in its way there.
func (e *env) expectNoWaitFor(endless string, node *corev1.Node) {
	e.Helper()
	e.AddPodGroup("large", 1, reserveAfter(0))
	large := e.AddMembers("large", 1, 4)
	e.AwaitReason("large", scheduling.ReasonUnschedulable, "holds no room.*a service or a stuck pod.*/"+endless)
	e.AwaitBound(e.AddPod(1))

	busy := e.AddNode(4, tainted)
	occupant := e.AddPod(3, on(busy))
	e.expectSchedulerAwake()
	e.Edit(busy, func() { busy.Spec.Taints = nil })
	e.awaitHolding(1, large...)
	e.awaitBoundOn(node, e.AddPods(2, 1)...)
	e.awaitUnschedulable(e.AddPod(1))
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.awaitBoundOn(busy, large...)
}

func TestNobodyWaitsForAService(t *testing.T) {
	e := parallel(t)
	node := e.AddNode(4)
	e.addService(node, "")
	e.expectNoWaitFor("web-", node)
}

func TestAPodOfAReplicaSetIsNoServiceIfItsGangPromisesAnEnd(t *testing.T) {
	e := parallel(t)
	e.AddPodGroup("web", 1, promising(forever))
	e.addService(e.AddNode(4), "web")
	e.addAgeingGang("large", 1, 4)
	e.awaitExpectedStart("large", e.ListMembers("web")[0], forever)
	e.awaitUnschedulable(e.AddPod(1))
}

func TestNobodyWaitsForAStuckPod(t *testing.T) {
	e := alone(t)
	// Until it is needed the node is cordoned, or its GPUs would count for the minResources of other tests.
	node := e.AddNode(4, cordoned)
	stuck := e.AddPod(1, on(node), slowToStop, grace(1))
	e.AwaitRunning(stuck)
	e.Delete(stuck)
	e.awaitTerminating(stuck)
	// A pod is stuck a minute after its grace period. That passes while the tests that run alone have their turn.
	t.Parallel()
	time.Sleep(time.Until(stuck.DeletionTimestamp.Add(time.Minute + time.Second)))
	e.Edit(node, func() { node.Spec.Unschedulable = false })
	e.expectNoWaitFor(stuck.Name, node)
}

func TestAgeingOutlastsMaxHoldSecondsAndEndsAtMaxAgeingSeconds(t *testing.T) {
	const maxAgeing = 6
	e := parallel(t)
	e.startOwnScheduler(withArguments(fmt.Sprintf(`{"maxHoldSeconds": 1, "maxAgeingSeconds": %d}`, maxAgeing)))
	// Its end is within the life of every hold, so the gang never takes it for a service.
	e.AddPod(1, on(e.AddNode(2)), limit(1), grace(0), slowToStop)
	e.awaitNodesKnown()
	start := time.Now()
	e.addAgeingGang("large", 1, 2)
	e.AwaitBound(e.AddPod(1))
	e.expectElapsed(start, maxAgeing)
}

func TestNonStrictGangThatCannotAgeGathers(t *testing.T) {
	e := parallel(t)
	e.AddPod(1, on(e.AddNode(2)))
	e.AddPod(1, on(e.AddNode(2)))
	e.addAgeingGang("first", 1, 2)
	e.AddPodGroup("second", 2, reserveAfter(0), nonStrict(forever))
	e.awaitHolding(1, e.AddMembers("second", 2, 1)...)
	e.AwaitReason("second", scheduling.ReasonReserving, "while the gang gathers")
}
