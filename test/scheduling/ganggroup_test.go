package scheduling

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// serversAndWorkers creates a GangGroup called job, and its two PodGroups without their members.
func (a *arena) serversAndWorkers(servers int32, options ...gangGroupOption) *lockstep.GangGroup {
	a.Helper()
	a.group("servers", servers, partOf("job"))
	a.group("workers", 2, partOf("job"))
	return a.gangGroup("job", []string{"servers", "workers"}, options...)
}

func (a *arena) gangGroupReports(group *lockstep.GangGroup, reason string) {
	a.Helper()
	a.eventually(func() error {
		a.refresh(group)
		if condition := meta.FindStatusCondition(group.Status.Conditions, scheduling.ConditionScheduled); condition == nil || condition.Reason != reason {
			return fmt.Errorf("GangGroup %s does not report %s: %+v", group.Name, reason, group.Status)
		}
		return nil
	})
}

func TestGangGroupStartsAllItsGroupsOrNone(t *testing.T) {
	a := parallel(t)
	occupant := a.pod(2, on(a.node(5)))
	job := a.serversAndWorkers(1)
	servers := a.members("servers", 1, 1)
	a.waits(scheduling.ReasonWaitingForGangGroup, servers...)
	a.reports("servers", scheduling.ReasonWaitingForGangGroup, "workers")

	all := slices.Concat(servers, a.members("workers", 2, 2))
	a.unschedulable(all...)
	a.gangGroupReports(job, scheduling.ReasonUnschedulable)
	a.remove(occupant)
	a.binds(all...)
	a.gangGroupReports(job, scheduling.ReasonScheduled)
}

func TestSurplusOfOneGroupDoesNotStandInForAnother(t *testing.T) {
	a := parallel(t)
	a.node(8)
	a.serversAndWorkers(2)
	workers, server := a.members("workers", 4, 1), a.member("servers", 1)
	a.waits(scheduling.ReasonWaitingForGangGroup, workers...)
	a.waits(scheduling.ReasonWaitingForMembers, server)
	a.binds(append(workers, server, a.member("servers", 1))...)
}

func TestNonStrictGangGroupGathersForAllItsGroups(t *testing.T) {
	a := parallel(t)
	occupant := a.pod(1, on(a.node(4)))
	job := a.serversAndWorkers(2, func(group *lockstep.GangGroup) {
		group.Spec.Mode, group.Spec.ScheduleTimeoutSeconds = scheduling.ModeNonStrict, new(int32(forever))
	})
	all := slices.Concat(a.members("servers", 2, 1), a.members("workers", 2, 1))
	a.reserving(3, all...)
	a.gangGroupReports(job, scheduling.ReasonReserving)
	nextSecond()
	a.unschedulable(a.pod(1))
	a.remove(occupant)
	a.binds(all...)
}

func TestGangGroupPolicyOverridesItsPodGroups(t *testing.T) {
	a := parallel(t)
	a.pod(1, on(a.node(2)))
	a.group("workers", 2, partOf("job"), nonStrict(forever))
	a.gangGroup("job", []string{"workers"}, func(group *lockstep.GangGroup) { group.Spec.Mode = scheduling.ModeStrict })
	a.unschedulable(a.members("workers", 2, 1)...)
	a.binds(a.pod(1))
}

func TestPodGroupWaitsForTheGangGroupThatItNames(t *testing.T) {
	a := parallel(t)
	a.node(8)
	a.group("workers", 2, partOf("job"))
	workers := a.members("workers", 2, 1)
	a.waits(scheduling.ReasonWaitingForGangGroup, workers...)
	a.gangGroup("job", []string{"workers"})
	a.binds(workers...)
}

func TestGangGroupWaitsForAMissingPodGroup(t *testing.T) {
	a := parallel(t)
	a.node(8)
	a.gangGroup("job", []string{"servers", "workers"})
	a.group("workers", 2, partOf("job"))
	workers := a.members("workers", 2, 1)
	a.waits(scheduling.ReasonWaitingForGangGroup, workers...)
	a.reports("workers", scheduling.ReasonWaitingForGangGroup, "servers")
	a.binds(slices.Concat(workers, a.gang("servers", 1, 1))...)
}

func TestPodGroupListedTwiceBelongsToTheGangGroupThatItNames(t *testing.T) {
	a := parallel(t)
	a.node(8)
	a.group("shared", 1, partOf("named"))
	a.group("other", 1, partOf("older"))
	loser := a.gangGroup("older", []string{"shared", "other"})
	nextSecond()
	a.gangGroup("named", []string{"shared"})
	other, shared := a.member("other", 1), a.member("shared", 1)

	a.binds(shared)
	a.waits(scheduling.ReasonConflict, other)
	a.gangGroupReports(loser, scheduling.ReasonConflict)
	a.edit(loser, func() { loser.Spec.PodGroups = loser.Spec.PodGroups[1:] })
	a.binds(other)
}
