package scheduling

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// One gang ages at a time, so these tests run alone.

func TestAgedGangHoldsTheNodesClosestToFreeAndNoOthers(t *testing.T) {
	a := alone(t)
	nodes := a.nodes(3, 4)
	crowd := a.pods(4, 1, on(nodes[0]))
	stragglers := []*corev1.Pod{a.pod(1, on(nodes[1])), a.pod(1, on(nodes[2]))}
	a.group("large", 2, reserveAfter(0))
	large := a.members("large", 2, 4)
	a.waits(scheduling.ReasonReserving, large...)
	// None of the held room is free yet, so autoscalers should still add nodes.
	a.marked(corev1.PodReasonUnschedulable, 2, large...)
	nextSecond()
	small := a.pod(1)
	a.unschedulable(small)

	a.end(corev1.PodSucceeded, crowd[0])
	a.bindOn(nodes[0], small)

	a.end(corev1.PodSucceeded, stragglers[0])
	latecomers := a.gang("small", 2, 1)
	a.unschedulable(latecomers...)
	a.end(corev1.PodSucceeded, stragglers[1])
	a.binds(large...)
	a.unbound(latecomers...)
}

func TestGangStartsToHoldRoomOnlyAfterReserveAfterSeconds(t *testing.T) {
	const wait = 4
	a := alone(t)
	a.pod(1, on(a.node(2)))
	a.group("large", 2, reserveAfter(wait))
	// Age may be taken from timestamps, which are rounded down.
	start := time.Now().Truncate(time.Second)
	a.reserving(1, a.members("large", 2, 1)...)
	a.notBefore(start, wait)
	a.unschedulable(a.pod(1))
}

func TestGangThatNeverAgesHoldsNothing(t *testing.T) {
	a := alone(t)
	a.ownScheduler(withArguments(`{"reserveAfterSeconds": 0}`))
	a.pod(1, on(a.node(3)))
	a.group("patient", 3, reserveAfter(-1))
	a.unschedulable(a.members("patient", 3, 1)...)
	a.binds(a.pod(1))

	a.reserving(1, a.gang("by-default", 3, 1)...)
}

func TestOneGangAgesAtATime(t *testing.T) {
	a := alone(t)
	left := a.pod(1, on(a.node(2, in(rack, "left"))))
	a.pod(1, on(a.node(3, in(rack, "right"))))
	for name, size := range map[string]int32{"impossible": 9, "first": 2, "second": 3} {
		a.group(name, size, reserveAfter(0))
	}
	a.unschedulable(a.members("impossible", 9, 1)...)
	first := a.members("first", 2, 1, selectingRack("left"))
	a.reserving(1, first...)
	nextSecond()
	second := a.members("second", 3, 1, selectingRack("right"))
	a.unschedulable(second...)
	a.binds(a.pod(1, selectingRack("right")))

	a.remove(left)
	a.binds(first...)
	a.reserving(1, second...)
}
