package scheduling

import (
	"fmt"
	"testing"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func (e *env) awaitPosition(group string, position int32) {
	e.Helper()
	e.AwaitStatus(group, fmt.Sprint("position ", position), func(s scheduling.PodGroupStatus) bool { return s.QueuePosition == position })
}

func TestPositionCountsThoseWhoCouldUseTheSameNodes(t *testing.T) {
	e := alone(t)
	nodes := e.addRacks(map[string]int{"a": 1, "b": 1})
	e.AddPod(1, on(nodes["a"][0]))
	occupant := e.AddPod(1, on(nodes["b"][0]), limit(forever))
	plain := e.AddPod(1, selectingRack("a"))
	e.awaitUnschedulable(plain)
	for _, gang := range []struct{ name, rack string }{{"in-a", "a"}, {"in-b", "b"}} {
		nextSecond()
		e.AddGang(gang.name, 1, 1, selectingRack(gang.rack))
	}
	nextSecond()
	e.AddGang("anywhere", 1, 1)
	e.awaitPosition("in-a", 2)
	e.awaitPosition("in-b", 1)
	e.awaitPosition("anywhere", 4)
	e.awaitExpectedStart("in-b", occupant, forever)
	e.DeleteAndWait(plain)
	e.awaitPosition("in-a", 1)
}

func TestBorrowersGracePeriodCountsTowardsItsEnd(t *testing.T) {
	e := alone(t)
	occupant, _ := e.addLender()
	e.awaitExpectedStart("holder", occupant, forever)
	e.awaitUnschedulable(e.AddPod(2, limit(forever-150), grace(300)))
	e.awaitUnschedulable(e.AddGang("slow", 1, 2, limit(forever-150), grace(300))...)
	e.AwaitBound(e.AddPod(2, limit(forever-150), grace(0)))
}
