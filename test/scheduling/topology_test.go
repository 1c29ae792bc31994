package scheduling

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// racks creates, for each rack, that many nodes of one GPU.
func (a *arena) racks(sizes map[string]int, options ...nodeOption) map[string][]*corev1.Node {
	a.Helper()
	nodes := map[string][]*corev1.Node{}
	for name, size := range sizes {
		nodes[name] = a.nodes(size, 1, append(options, in(rack, name))...)
	}
	return nodes
}

func TestRequiredTakesTheTightestDomainThatFits(t *testing.T) {
	a := parallel(t)
	a.racks(map[string]int{"a-small": 2, "b-roomy": 6, "c-tight": 4, "d-roomy": 5})
	a.node(3)
	a.group("job", 3, topology(rack, ""))
	a.bindIn(rack, "c-tight", a.members("job", 3, 1)...)
}

func TestRequiredWaitsAndNamesTheClosestMiss(t *testing.T) {
	a := parallel(t)
	a.racks(map[string]int{"r1": 2, "r2": 3})
	a.node(8)
	a.group("job", 4, topology(rack, ""))
	job := a.members("job", 4, 1)
	a.unschedulable(job...)
	a.reports("job", scheduling.ReasonUnschedulable, "needs 4 members in one test/rack; the best, r2, fits 3")
	a.node(1, in(rack, "r2"))
	a.bindIn(rack, "r2", job...)
}

func TestKeyThatNoNodeCarriesIsNamed(t *testing.T) {
	a := parallel(t)
	a.node(8)
	a.group("job", 2, topology("test/misspelt", ""))
	a.unschedulable(a.members("job", 2, 1)...)
	a.reports("job", scheduling.ReasonUnschedulable, "(?i)no node.*test/misspelt")
}

func TestPreferredUsesFewDomains(t *testing.T) {
	a := parallel(t)
	a.racks(map[string]int{"a": 1, "b": 3, "c": 1, "d": 2, "e": 1})
	a.group("job", 5, topology("", rack))
	a.bindAcross(2, rack, a.members("job", 5, 1)...)
}

func TestPreferredNeverKeepsAGangWaiting(t *testing.T) {
	a := parallel(t)
	a.racks(map[string]int{"a": 1, "b": 1})
	a.node(1)
	a.group("job", 3, topology("", rack))
	a.binds(a.members("job", 3, 1)...)
}

func TestPreferredAppliesInsideRequired(t *testing.T) {
	a := parallel(t)
	a.racks(map[string]int{"a": 3}, in(zone, "small"))
	a.racks(map[string]int{"b": 1, "c": 2, "d": 1, "e": 2}, in(zone, "large"))
	a.group("job", 4, topology(zone, rack))
	job := a.members("job", 4, 1)
	a.bindIn(zone, "large", job...)
	a.bindAcross(2, rack, job...)
}

func TestTopologiesOfGangGroupAndPodGroupBothApply(t *testing.T) {
	a := parallel(t)
	a.racks(map[string]int{"a": 3}, in(zone, "no-room-for-servers"))
	a.racks(map[string]int{"b": 2, "c": 2, "d": 1}, in(zone, "no-rack-for-workers"))
	a.racks(map[string]int{"e": 3, "f": 1, "g": 1, "h": 1}, in(zone, "fits"))
	a.group("servers", 2, partOf("job"))
	a.group("workers", 3, partOf("job"), topology(rack, ""))
	a.gangGroup("job", []string{"servers", "workers"}, func(group *lockstep.GangGroup) {
		group.Spec.Topology = &scheduling.Topology{Required: zone}
	})
	servers, workers := a.members("servers", 2, 1), a.members("workers", 3, 1)
	a.bindIn(rack, "e", workers...)
	a.bindIn(zone, "fits", servers...)
}

func TestSurplusMembersAndReplacementsJoinTheirGangsDomain(t *testing.T) {
	a := parallel(t)
	a.racks(map[string]int{"home": 3, "away": 8})
	a.group("job", 2, topology(rack, ""), repairFor(0))
	job := a.members("job", 2, 1)
	a.bindIn(rack, "home", job...)
	surplus := a.member("job", 1)
	a.bindIn(rack, "home", surplus)
	excess := a.member("job", 1)
	a.unschedulable(excess)

	a.remove(excess)
	a.remove(surplus)
	a.remove(job[0])
	a.bindIn(rack, "home", a.member("job", 1))
}

func TestHoldsGatherInOneDomain(t *testing.T) {
	for name, policy := range map[string]groupOption{"NonStrict": nonStrict(forever), "ageing": reserveAfter(0)} {
		t.Run(name, func(t *testing.T) {
			a := alone(t)
			nodes := a.racks(map[string]int{"nearly-free": 3, "busy": 3})
			last := a.pod(1, on(nodes["nearly-free"][0]))
			a.pod(1, on(nodes["busy"][0]))
			a.pod(1, on(nodes["busy"][1]))
			a.group("job", 3, topology(rack, ""), policy)
			job := a.members("job", 3, 1)
			a.reserving(2, job...)
			nextSecond()
			a.bindIn(rack, "busy", a.pod(1))
			a.unschedulable(a.pod(1))
			a.remove(last)
			a.bindIn(rack, "nearly-free", job...)
		})
	}
}

func TestPreemptionClearsTheCheapestDomainAndNoOther(t *testing.T) {
	a := parallel(t)
	cheap := a.pods(2, 1, on(a.node(3, in(rack, "b-cheap"))))
	spared := slices.Concat(
		a.pods(3, 1, on(a.node(3, in(rack, "a-full")))),
		a.pods(1, 1, on(a.node(3, in(rack, "c-important"))), priority(high)),
		a.pods(1, 1, on(a.node(2, in(rack, "d-small")))),
	)
	a.group("urgent", 3, topology(rack, ""))
	a.bindIn(rack, "b-cheap", a.members("urgent", 3, 1, priority(top))...)
	a.evicted(cheap...)
	a.survive(len(spared), spared...)
}
