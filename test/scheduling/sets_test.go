package scheduling

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func inStepsOfTwo(group *scheduling.PodGroup) { group.Spec.SurplusStep = 2 }

// loseRack cordons the nodes of members, and deletes the members.
func (e *env) loseRack(members ...*corev1.Pod) {
	e.Helper()
	for _, member := range members {
		node := &corev1.Node{}
		e.Get("", member.Spec.NodeName, node)
		e.Patch(node, `{"spec": {"unschedulable": true}}`)
	}
	// The scheduler sees nodes in order, so it knows of the cordons once it knows this one.
	e.AddNode(0)
	e.awaitNodesKnown()
	for _, member := range members {
		e.DeleteAndWait(member)
	}
}

func TestSurplusSegmentWaitsForItsMembersAndForARackThatTakesThemAll(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 3})
	e.AddPodGroup("job", 2, inPairs)
	e.awaitPairs(e.addRanks("job", 0, 1, 1))
	surplus := e.addRanks("job", 3, 3, 1)
	e.AwaitEvent(scheduling.ReasonUnschedulable, "segment 1 starts together, and has 1 of 2 members so far", surplus...)
	surplus = append(surplus, e.AddMember("job", 1, ranked(2)))
	e.AwaitEvent(scheduling.ReasonUnschedulable, "segment 1 needs 2 members in one test/rack; the best, a, fits 1", surplus[1])
	e.expectUnbound(surplus...)
	e.addRacks(map[string]int{"b": 2})
	e.awaitBoundIn(rack, "b", surplus...)
}

func TestShortLastSegmentOfSurplusStartsWhereItCouldGrow(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 2})
	e.AddPodGroup("job", 2, inPairs)
	e.awaitPairs(e.addRanks("job", 0, 1, 1))
	e.addRacks(map[string]int{"single": 1, "pair": 2})
	e.awaitBoundIn(rack, "pair", e.AddMember("job", 1, ranked(2)))
}

func TestStepOfSurplusStartsWhole(t *testing.T) {
	for name, hasRanks := range map[string]bool{"by rank": true, "by number": false} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			add := func(rank int) *corev1.Pod {
				if hasRanks {
					return e.AddMember("job", 1, ranked(rank))
				}
				return e.AddMember("job", 1)
			}
			e.AddNodes(3, 1)
			e.AddPodGroup("job", 2, inStepsOfTwo)
			e.AwaitBound(add(0), add(1))
			first := add(2)
			e.AwaitEvent(scheduling.ReasonUnschedulable, "starts together, and has 1 of 2 members so far", first)
			second := add(3)
			e.AwaitEvent(scheduling.ReasonUnschedulable, "2 surplus members start together, and 1 of them fit", second)
			e.expectUnbound(first, second)
			e.AddNode(1)
			e.AwaitBound(first, second)
		})
	}
}

func TestLostSetMovesOnlyWhereAllOfItFitsAndKeepsThatRoom(t *testing.T) {
	for name, option := range map[string]func(*scheduling.PodGroup){"segment": inPairs, "step": inStepsOfTwo} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.addRacks(map[string]int{"a": 2, "b": 2})
			e.AddPodGroup("job", 4, option)
			job := e.addRanks("job", 0, 3, 1)
			e.AwaitBound(job...)
			e.loseRack(job[2:]...)
			e.addRacks(map[string]int{"c": 1})
			first := e.AddMember("job", 1, ranked(2))
			e.awaitUnschedulable(first)
			e.addRacks(map[string]int{"c": 1})
			e.awaitBoundIn(rack, "c", first)
			e.awaitUnschedulable(e.AddPod(1))
			e.awaitBoundIn(rack, "c", e.AddMember("job", 1, ranked(3)))
		})
	}
}

func TestLostShortSegmentNeedsNoMoreRoomThanItHad(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 2, "b": 1})
	e.AddPodGroup("job", 3, inPairs)
	job := e.addRanks("job", 0, 2, 1)
	e.AwaitBound(job...)
	e.loseRack(job[1:]...)
	e.addRacks(map[string]int{"c": 1})
	e.awaitBoundIn(rack, "c", e.AddMember("job", 1, ranked(2)))
}

func TestLostPodGroupMovesToADomainThatTakesAllOfIt(t *testing.T) {
	inEachStyle(t, func(e *env, style deviceStyle) {
		addNode := func(name string) {
			e.Patch(e.addDeviceNode(style), `{"metadata": {"labels": {"`+rack+`": "`+name+`"}}}`)
		}
		addNode("a")
		addNode("a")
		e.AddPodGroup("leader", 1, partOf("job"))
		e.AddPodGroup("workers", 2, partOf("job"), topology(rack, ""))
		e.AddGangGroup("job", []string{"leader", "workers"})
		leader := e.AddMember("leader", 0)
		workers := e.AddMembers("workers", 2, 0, style.ask(e, 2))
		e.AwaitBound(append(workers, leader)...)
		for _, name := range []string{"single", "pair", "pair"} {
			addNode(name)
		}
		e.loseRack(workers...)
		for range 2 {
			e.awaitBoundIn(rack, "pair", e.AddMember("workers", 0, style.ask(e, 2)))
		}
	})
}

func TestSetOfSurplusEvictsWholeOrNotAtAll(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 2})
	e.AddPodGroup("job", 2, inPairs)
	e.awaitPairs(e.addRanks("job", 0, 1, 1, priority(high)))
	spared := e.AddPod(1, on(e.AddNode(1, in(rack, "b"))))
	surplus := e.addRanks("job", 2, 3, 1, priority(high))
	e.awaitUnschedulable(surplus...)
	e.expectSurvivors(1, spared)
	second := e.AddNode(1, in(rack, "b"), cordoned)
	e.AwaitRunning(e.AddPod(1, on(second)))
	e.Patch(second, `{"spec": {"unschedulable": false}}`)
	e.awaitBoundIn(rack, "b", surplus...)
}

func TestSetOfSurplusIsEvictedWhole(t *testing.T) {
	for name, option := range map[string]func(*scheduling.PodGroup){"segment": inPairs, "step": inStepsOfTwo} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.addRacks(map[string]int{"a": 2, "b": 2, "c": 2})
			e.AddPodGroup("job", 2, option)
			job := e.addRanks("job", 0, 1, 1)
			e.AwaitBound(job...)
			job = append(job, e.addRanks("job", 2, 5, 1)...)
			e.AwaitRunning(job...)
			urgent := e.AddPod(1, priority(high))
			e.AwaitBound(urgent)
			i := slices.IndexFunc(job, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == urgent.Spec.NodeName })
			e.AwaitGone(job[i/2*2 : i/2*2+2]...)
			e.expectSurvivors(4, job...)
		})
	}
}

func TestSegmentsCountFromTheFirstRank(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 1, "b": 1})
	e.AddPodGroup("job", 2, inPairs, func(group *scheduling.PodGroup) { group.Spec.FirstRank = 1 })
	job := e.addRanks("job", 1, 2, 1)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "segment 0 needs 2 members")
	e.addRacks(map[string]int{"b": 1})
	e.awaitBoundIn(rack, "b", job...)
}

func TestReplicasWithoutDevicesAreSpreadAsTheProfileSays(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler(withArguments(`{"topologyLevels": ["` + rack + `"]}`))
	for _, name := range []string{"a", "b", "c", "d"} {
		e.AddNode(0, in(rack, name))
	}
	// The profile spreads the pods that one Service selects.
	e.Create(&corev1.Service{ObjectMeta: e.Meta("web"), Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{scheduling.PodGroupLabel: "web"},
	}})
	web := e.AddGang("web", 6, 0, func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways })
	byNode := e.AwaitDomains(corev1.LabelHostname, web...)
	if counts := slices.Sorted(maps.Values(byNode)); !slices.Equal(counts, []int{1, 1, 2, 2}) {
		e.Errorf("the replicas are on %v, want one or two on each node", byNode)
	}
}
