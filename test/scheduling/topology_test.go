package scheduling

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// addRacks creates, for each rack, that many nodes of one GPU.
func (e *env) addRacks(sizes map[string]int, options ...fixture.NodeOption) map[string][]*corev1.Node {
	e.Helper()
	nodes := map[string][]*corev1.Node{}
	for name, size := range sizes {
		nodes[name] = e.AddNodes(size, 1, append(options, in(rack, name))...)
	}
	return nodes
}

func TestRequiredTakesTheTightestDomainThatFits(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a-small": 2, "b-roomy": 6, "c-tight": 4, "d-roomy": 5})
	e.AddNode(3)
	e.AddPodGroup("job", 3, topology(rack, ""))
	e.awaitBoundIn(rack, "c-tight", e.AddMembers("job", 3, 1)...)
}

func TestRequiredWaitsAndNamesTheClosestMiss(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"r1": 2, "r2": 3})
	e.AddNode(8)
	e.AddPodGroup("job", 4, topology(rack, ""))
	job := e.AddMembers("job", 4, 1)
	e.awaitUnschedulable(job...)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "needs 4 members in one test/rack; the best, r2, fits 3")
	e.AddNode(1, in(rack, "r2"))
	e.awaitBoundIn(rack, "r2", job...)
}

func TestKeyThatNoNodeCarriesIsNamed(t *testing.T) {
	e := parallel(t)
	e.AddNode(8)
	e.AddPodGroup("job", 2, topology("test/misspelt", ""))
	e.awaitUnschedulable(e.AddMembers("job", 2, 1)...)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "(?i)no node.*test/misspelt")
}

func TestPreferredUsesFewDomains(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 1, "b": 3, "c": 1, "d": 2, "e": 1})
	e.AddPodGroup("job", 5, topology("", rack))
	e.awaitBoundAcross(2, rack, e.AddMembers("job", 5, 1)...)
}

func TestPreferredNeverKeepsAGangWaiting(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 1, "b": 1})
	e.AddNode(1)
	e.AddPodGroup("job", 3, topology("", rack))
	e.AwaitBound(e.AddMembers("job", 3, 1)...)
}

func TestPreferredAppliesInsideRequired(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 3}, in(zone, "small"))
	e.addRacks(map[string]int{"b": 1, "c": 2, "d": 1, "e": 2}, in(zone, "large"))
	e.AddPodGroup("job", 4, topology(zone, rack))
	job := e.AddMembers("job", 4, 1)
	e.awaitBoundIn(zone, "large", job...)
	e.awaitBoundAcross(2, rack, job...)
}

func TestTopologiesOfGangGroupAndPodGroupBothApply(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"a": 3}, in(zone, "no-room-for-servers"))
	e.addRacks(map[string]int{"b": 2, "c": 2, "d": 1}, in(zone, "no-rack-for-workers"))
	e.addRacks(map[string]int{"e": 3, "f": 1, "g": 1, "h": 1}, in(zone, "fits"))
	e.AddPodGroup("servers", 2, partOf("job"))
	e.AddPodGroup("workers", 3, partOf("job"), topology(rack, ""))
	e.AddGangGroup("job", []string{"servers", "workers"}, func(group *lockstep.GangGroup) {
		group.Spec.Topology = &scheduling.Topology{Required: zone}
	})
	servers := e.AddMembers("servers", 2, 1)
	workers := e.AddMembers("workers", 3, 1)
	e.awaitBoundIn(rack, "e", workers...)
	e.awaitBoundIn(zone, "fits", servers...)
}

func TestSurplusMembersAndReplacementsJoinTheirGangsDomain(t *testing.T) {
	e := parallel(t)
	e.addRacks(map[string]int{"home": 3, "away": 8})
	e.AddPodGroup("job", 2, topology(rack, ""), repairFor(0))
	job := e.AddMembers("job", 2, 1)
	e.awaitBoundIn(rack, "home", job...)
	surplus := e.AddMember("job", 1)
	e.awaitBoundIn(rack, "home", surplus)
	excess := e.AddMember("job", 1)
	e.awaitUnschedulable(excess)

	e.DeleteAndWait(excess)
	e.DeleteAndWait(surplus)
	e.DeleteAndWait(job[0])
	e.awaitBoundIn(rack, "home", e.AddMember("job", 1))
}

func TestHoldsGatherInOneDomain(t *testing.T) {
	for name, policy := range map[string]fixture.PodGroupOption{"NonStrict": nonStrict(forever), "ageing": reserveAfter(0)} {
		t.Run(name, func(t *testing.T) {
			e := alone(t)
			nodes := e.addRacks(map[string]int{"nearly-free": 3, "busy": 3})
			last := e.AddPod(1, on(nodes["nearly-free"][0]))
			e.AddPod(1, on(nodes["busy"][0]))
			e.AddPod(1, on(nodes["busy"][1]))
			e.AddPodGroup("job", 3, topology(rack, ""), policy)
			job := e.AddMembers("job", 3, 1)
			e.AwaitReason("job", scheduling.ReasonReserving, "the best, nearly-free, fits 2")
			nextSecond()
			e.awaitBoundIn(rack, "busy", e.AddPod(1))
			e.awaitUnschedulable(e.AddPod(1))
			e.DeleteAndWait(last)
			e.awaitBoundIn(rack, "nearly-free", job...)
		})
	}
}

func TestPreemptionClearsTheCheapestDomainAndNoOther(t *testing.T) {
	e := parallel(t)
	cheap := e.AddPods(2, 1, on(e.AddNode(3, in(rack, "b-cheap"))))
	spared := slices.Concat(
		e.AddPods(3, 1, on(e.AddNode(3, in(rack, "a-full")))),
		e.AddPods(1, 1, on(e.AddNode(3, in(rack, "c-important"))), priority(high)),
		e.AddPods(1, 1, on(e.AddNode(2, in(rack, "d-small")))),
	)
	e.AddPodGroup("urgent", 3, topology(rack, ""))
	e.awaitBoundIn(rack, "b-cheap", e.AddMembers("urgent", 3, 1, priority(top))...)
	e.AwaitGone(cheap...)
	e.expectSurvivors(len(spared), spared...)
}
