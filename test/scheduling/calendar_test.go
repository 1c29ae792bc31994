package scheduling

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// The tests that have a reservation run alone, because each change of the calendar has other tests' gangs planned again.

const (
	reservedLabel = "example.com/reserved"
	minute        = 60
	day           = 24 * 60 * minute
)

var reserved = in(reservedLabel, "yes")

// reserve takes those of the test's nodes that are marked as reserved, for an hour. It returns once the scheduler knows of that.
func (e *env) reserve(startsIn time.Duration, namespaces ...string) *lockstep.NodeReservation {
	e.Helper()
	start := time.Now().Add(startsIn)
	selector := labels.Merge(e.Labels(), labels.Set{reservedLabel: "yes"})
	reservation := testcluster.NodeReservation(e.NextName(e.Namespace+"-window"), selector, start, start.Add(time.Hour))
	reservation.Spec.Namespaces = namespaces
	e.Create(reservation)
	e.Cleanup(func() { e.Must(client.IgnoreNotFound(e.Cluster.Delete(context.Background(), reservation))) })
	e.awaitReservationKnown(reservation)
	return reservation
}

func (e *env) awaitReservationKnown(reservation *lockstep.NodeReservation) {
	e.Helper()
	e.Await(reservation, "a status", func() bool { return reservation.Status.ObservedGeneration == reservation.Generation })
}

// endSoon makes a reservation one that has begun, and ends in a moment. The end comes by the clock, with no further write.
func (e *env) endSoon(reservation *lockstep.NodeReservation) {
	e.Helper()
	e.Edit(reservation, func() {
		reservation.Spec.Start = metav1.NewTime(time.Now().Add(-time.Hour))
		reservation.Spec.End = new(metav1.NewTime(time.Now().Add(2 * time.Second)))
	})
}

func (e *env) awaitKeptOff(reservation *lockstep.NodeReservation, pods ...*corev1.Pod) {
	e.Helper()
	e.AwaitEvent("", "NodeReservation "+reservation.Name, pods...)
	e.expectUnbound(pods...)
}

func TestMaintenanceTakesOnlyWhatEndsInTime(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		e.AddNode(8, reserved)
		window := e.reserve(time.Hour)
		late := []*corev1.Pod{
			add(e, 1, limit(day)),
			add(e, 1),
			add(e, 0),
			add(e, 1, limit(minute), grace(day)),
		}
		e.AwaitBound(add(e, 1, limit(minute)))
		e.awaitKeptOff(window, late...)

		e.endSoon(window)
		e.AwaitBound(late...)
		if time.Now().Before(window.Spec.End.Time) {
			t.Errorf("the pods were bound before %v", window.Spec.End)
		}
	})
}

func TestPodWithoutLimitPrefersNodesThatAreNotReserved(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		soonDown := e.AddNode(2, reserved)
		other := e.AddNode(1)
		// Packing would choose the node that is partly in use.
		e.AwaitRunning(e.AddPod(1, on(soonDown)))
		window := e.reserve(14 * 24 * time.Hour)

		e.awaitBoundOn(other, add(e, 1))
		weeks := add(e, 1, limit(21*day))
		e.awaitKeptOff(window, weeks)
		e.awaitBoundOn(soonDown, add(e, 1))
	})
}

func TestPromiseDoesNotCountForAReservation(t *testing.T) {
	e := alone(t)
	e.AddNode(2, reserved)
	window := e.reserve(time.Hour)
	promised := e.addPromisingGang("job", minute)
	e.awaitKeptOff(window, promised...)
	e.Delete(window)
	e.AwaitBound(promised...)
}

func TestDaemonSetIgnoresAReservation(t *testing.T) {
	e := alone(t)
	e.AddNode(1, reserved)
	e.reserve(0)
	owner := e.newOwner()
	e.AwaitBound(e.AddPod(0, owner, func(pod *corev1.Pod) {
		// The garbage collector leaves a pod alone whose owner is of a kind that it does not know.
		pod.OwnerReferences[0].APIVersion = "example.com/v1"
		pod.OwnerReferences[0].Kind = "DaemonSet"
	}))
}

func TestReservedNodesGoToTheirNamespaceAndNobodyIsEvicted(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		node := e.AddNode(1, reserved)
		guest, here := e.neighbour()
		running := guest.AddPod(1, on(node))
		guest.AwaitRunning(running)
		window := e.reserve(0, e.Namespace)

		outsider := add(guest, 1, here, priority(top))
		guest.awaitKeptOff(window, outsider)
		owner := add(e, 1)
		e.awaitUnschedulable(owner)
		guest.expectSurvivors(1, running)

		guest.SetPhase(corev1.PodSucceeded, running)
		e.AwaitBound(owner)
		guest.expectUnbound(outsider)
	})
}

func TestNamespaceUsesItsReservedNodesFirst(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		own := e.AddNode(2, reserved)
		e.AwaitRunning(e.AddPod(1, on(e.AddNode(2))))
		e.reserve(0, e.Namespace)
		e.awaitBoundOn(own, add(e, 1))
	})
}

func TestGangThatWaitsForAMaintenanceHoldsTheOtherNodesAndLendsThem(t *testing.T) {
	e := alone(t)
	e.AddNode(2, reserved)
	e.AddNode(2)
	window := e.reserve(time.Hour)
	large := e.addAgeingGang("large", 2, 2, limit(day))
	e.awaitDiagnosis("large", scheduling.ReasonReserving, "waits for NodeReservation "+window.Name)
	e.AwaitStatus("large", "a start at the end", func(s scheduling.PodGroupStatus) bool { return s.ExpectedStartTime.Equal(window.Spec.End) })

	long := e.AddPod(1, limit(day))
	e.awaitUnschedulable(long)
	short := e.AddPod(2, limit(90*minute))
	e.AwaitRunning(short)

	e.SetPhase(corev1.PodSucceeded, short)
	e.endSoon(window)
	e.AwaitBound(large...)
	e.expectUnbound(long)
}

func TestNobodyIsEvictedForRoomThatWouldBeFreeTooLate(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		slow := e.AddPod(1, on(e.AddNode(1, reserved)), grace(20*minute))
		e.AwaitRunning(slow)
		window := e.reserve(time.Hour)

		urgent := add(e, 1, priority(high), limit(50*minute))
		e.awaitUnschedulable(urgent)
		e.expectSurvivors(1, slow)

		e.Edit(window, func() {
			window.Spec.Start = metav1.NewTime(window.Spec.Start.Add(30 * time.Minute))
		})
		e.AwaitBound(urgent)
	})
}

func TestReplacementTakesItsPlaceUntilTheStart(t *testing.T) {
	e := alone(t)
	e.AddNode(3, reserved)
	members := e.AddGang("job", 2, 1)
	e.AwaitRunning(members...)
	window := e.reserve(time.Hour)

	e.SetPhase(corev1.PodFailed, members[0])
	replacement := e.AddMember("job", 1)
	e.AwaitRunning(replacement)
	surplus := e.AddMember("job", 1)
	e.awaitKeptOff(window, surplus)
	e.DeleteAndWait(surplus)

	e.Edit(window, func() { window.Spec.Start = metav1.Now() })
	e.awaitReservationKnown(window)
	e.SetPhase(corev1.PodFailed, replacement)
	e.awaitKeptOff(window, e.AddMember("job", 1))
}

func TestGangLeavesDrainingNodesWhenItCan(t *testing.T) {
	e := alone(t)
	e.AddNode(2, reserved)
	members := e.AddGang("job", 2, 1)
	e.AwaitRunning(members...)
	window := e.reserve(time.Hour)

	e.SetPhase(corev1.PodFailed, members...)
	e.AwaitPhase("job", scheduling.PhaseFailed)
	restarted := e.AddMembers("job", 2, 1)
	e.awaitKeptOff(window, restarted...)
	e.Delete(window)
	e.AwaitRunning(restarted...)

	e.reserve(time.Hour)
	other := e.AddNode(1)
	e.SetPhase(corev1.PodFailed, restarted[0])
	e.awaitBoundOn(other, e.AddMember("job", 1))
}

func TestShortJobUsesWhatItsTeamKeepsForAfterAMaintenance(t *testing.T) {
	e := alone(t)
	node := e.AddNode(4, reserved)
	small := e.AddNode(2)
	entry := guaranteed(4)
	entry.Max = new(int32(4))
	e.addTeam(entry)
	guest, _ := e.neighbour()
	outsider := guest.AddPod(2, on(small))
	guest.AwaitRunning(outsider, guest.AddPod(4, on(node), limit(5*60*minute)))
	window := e.reserve(10 * time.Hour)
	week := e.addAgeingGang("week", 1, 4, limit(7*day))

	hour := e.AddGang("hour", 2, 1, limit(60*minute))
	e.AwaitRunning(hour...)
	e.awaitGuarantee("hour", scheduling.GuaranteeWithin)
	guest.AwaitGone(outsider)

	e.SetPhase(corev1.PodSucceeded, hour...)
	e.endSoon(window)
	e.AwaitBound(week...)
}

func TestOverlappingReservationsMustAllLetAGangIn(t *testing.T) {
	e := alone(t)
	node := e.AddNode(0, reserved)
	e.AddDevices(node, 2)
	e.reserve(0, e.Namespace)
	first := e.reserve(0)
	second := e.reserve(30 * time.Minute)
	members := e.AddGang("job", 2, 0, e.WithDevice())
	e.awaitKeptOff(first, members...)
	e.awaitDiagnosis("job", scheduling.ReasonUnschedulable, "it can start after NodeReservation "+second.Name)
	e.AwaitStatus("job", "a start after both", func(s scheduling.PodGroupStatus) bool { return s.ExpectedStartTime.Equal(second.Spec.End) })

	e.Delete(first)
	e.awaitDiagnosis("job", scheduling.ReasonUnschedulable, "waits for NodeReservation "+second.Name)
	e.expectUnbound(members...)
	e.Delete(second)
	e.AwaitBound(members...)
}

func TestRelabelledNodeLeavesItsReservation(t *testing.T) {
	e := alone(t)
	rack := func(name string) fixture.NodeOption { return in("example.com/shelf", name) }
	e.AddNode(1, rack("a"))
	node := e.AddNode(1, rack("a"), reserved)
	e.AddNode(1, rack("b"))
	window := e.reserve(0)
	e.AddPodGroup("job", 2, topology("example.com/shelf", ""))
	members := e.AddMembers("job", 2, 1)
	e.awaitKeptOff(window, members...)

	e.Edit(node, func() { delete(node.Labels, reservedLabel) })
	e.awaitBoundIn("example.com/shelf", "a", members...)
}

func TestRestartedSchedulerPlacesNothingBeforeItKnowsTheReservations(t *testing.T) {
	e := alone(t)
	e.AddNode(4, reserved)
	window := e.reserve(time.Hour)
	e.leaveSharedScheduler()
	pods := append(e.AddGang("job", 2, 1), e.AddPod(1))

	stall := e.stall(func(r testcluster.Request) bool { return r.Resource == "nodereservations" }, nil)
	e.scheduler = e.launchScheduler()
	e.AwaitHits(stall, 1)
	time.Sleep(quietPeriod)
	stall.Lift()
	e.awaitKeptOff(window, pods...)
}
