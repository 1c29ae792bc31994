package scheduling

import (
	"slices"
	"strconv"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func ranked(rank int) fixture.PodOption {
	return labelled(batchv1.JobCompletionIndexAnnotation, strconv.Itoa(rank))
}

// addRanks adds a member for each rank from first to last. It creates the last one first, so that age is no guide.
func (e *env) addRanks(group string, first, last int, gpus int64, options ...fixture.PodOption) (members []*corev1.Pod) {
	e.Helper()
	for rank := last; rank >= first; rank-- {
		members = append(members, e.AddMember(group, gpus, append(options, ranked(rank))...))
	}
	slices.Reverse(members)
	return members
}

// awaitPairs waits until the members, which are in the order of their ranks, are bound with each segment of two in one rack.
func (e *env) awaitPairs(members []*corev1.Pod) {
	e.Helper()
	for segment := range slices.Chunk(members, 2) {
		e.awaitBoundAcross(1, rack, segment...)
	}
}

func TestSegmentsWaitForWholeRacksAndNameTheMiss(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 3, "b": 3})
	e.AddPodGroup("job", 6, inPairs)
	job := e.addRanks("job", 0, 5, 1)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "segment 2 needs 2 members in one test/rack; the best, a, fits 1.*would not fit an empty cluster")
	e.AddNode(1, in(rack, "b"))
	e.awaitPairs(job)
}

func TestMembersWithBadRanksAreNamedUntilTheyAreReplaced(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 2})
	e.AddPodGroup("job", 2, inPairs)
	first := e.AddMember("job", 1, ranked(0))
	unranked := e.AddMember("job", 1)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, unranked.Name+" has none")
	e.DeleteAndWait(unranked)
	twin := e.AddMember("job", 1, ranked(0))
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "have the same rank, 0")
	e.Patch(twin, `{"metadata": {"labels": {"`+batchv1.JobCompletionIndexAnnotation+`": "1"}}}`)
	e.AwaitBound(first, twin)
}

func TestAReplacementRejoinsItsSegment(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 2, "b": 2})
	e.AddPodGroup("job", 4, inPairs, repairFor(0))
	job := e.addRanks("job", 0, 3, 1)
	e.awaitPairs(job)
	e.addRacks(map[string]int{"tight": 1})
	e.DeleteAndWait(job[0])
	e.DeleteAndWait(job[3])
	job[3], job[0] = e.AddMember("job", 1, ranked(3)), e.AddMember("job", 1, ranked(0))
	e.awaitPairs(job)
}

func TestPreemptionClearsARackForEachSegmentAndNoMore(t *testing.T) {
	e := parallel(t)
	var victims []*corev1.Pod
	for _, name := range []string{"a", "b"} {
		victims = append(victims, e.AddPod(1, on(e.AddNode(2, in(rack, name)))))
	}
	spared := slices.Concat(e.AddPods(2, 1, on(e.AddNode(2, in(rack, "c-full")))), e.AddPods(1, 1, on(e.AddNode(1, in(rack, "d-small")))))
	e.AddPodGroup("urgent", 4, inPairs)
	e.awaitPairs(e.addRanks("urgent", 0, 3, 1, priority(high)))
	e.AwaitGone(victims...)
	e.expectSurvivors(len(spared), spared...)
}

func TestAnAgeingGangHoldsARackForEachSegmentAndLendsIt(t *testing.T) {
	e := alone(t)
	nodes := e.addRacks(map[string]int{"a": 2, "b": 2, "odd": 1})
	last := e.AddPod(1, on(nodes["b"][0]), limit(forever))
	e.AwaitRunning(last)
	e.AddPodGroup("job", 4, inPairs, reserveAfter(0))
	job := e.addRanks("job", 0, 3, 1)
	e.AwaitReason("job", scheduling.ReasonReserving, "segment 1 needs 2 members")
	nextSecond()
	e.awaitBoundIn(rack, "odd", e.AddPod(1))
	e.awaitUnschedulable(e.AddPod(1))
	borrower := e.AddPod(1, limit(600))
	e.AwaitBound(borrower)
	e.DeleteAndWait(borrower)
	e.DeleteAndWait(last)
	e.awaitPairs(job)
}

func TestAGangGroupsSegmentsSpanItsPodGroups(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 3, "b": 3})
	e.AddPodGroup("leader", 1, partOf("job"))
	e.AddPodGroup("workers", 3, partOf("job"))
	e.AddGangGroup("job", []string{"leader", "workers"}, func(group *lockstep.GangGroup) {
		group.Spec.Topology = &scheduling.Topology{Segments: &scheduling.Segments{Size: 2, Required: rack}}
	})
	e.awaitPairs(slices.Concat(e.addRanks("leader", 0, 0, 1), e.addRanks("workers", 1, 3, 1)))
}

func TestSegmentsCountDevices(t *testing.T) {
	inEachStyle(t, func(e *env, style deviceStyle) {
		for _, name := range []string{"a", "b", "a", "c", "c", "c"} {
			e.Patch(e.addDeviceNode(style), `{"metadata": {"labels": {"`+rack+`": "`+name+`"}}}`)
		}
		e.AddPodGroup("job", 4, inPairs)
		e.awaitPairs(e.addRanks("job", 0, 3, 0, style.ask(e, 2)))
	})
}

func TestLevelsKeepAGangCloseInRankOrderAndTellRacksOfOneNameApart(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler(withArguments(`{"topologyLevels": ["` + zone + `", "` + rack + `"]}`))
	e.addRacks(map[string]int{"r1": 3, "r2": 2}, in(zone, "east"))
	e.addRacks(map[string]int{"r1": 2, "r2": 1, "r3": 1}, in(zone, "west"))
	e.AddPodGroup("split", 4, topology(rack, ""), reserveAfter(-1))
	e.AwaitEvent(scheduling.ReasonUnschedulable, "the best, east/r1, fits 3", e.AddMembers("split", 4, 1)...)

	e.AddPodGroup("job", 5)
	job := e.addRanks("job", 0, 4, 1)
	e.awaitBoundIn(zone, "east", job...)
	e.awaitBoundIn(rack, "r1", job[:3]...)
	e.awaitBoundIn(rack, "r2", job[3:]...)
}
