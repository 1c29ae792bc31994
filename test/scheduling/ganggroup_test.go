package scheduling

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// addServersAndWorkers creates a GangGroup called job, and its two PodGroups without their members.
func (e *env) addServersAndWorkers(servers int32, options ...fixture.GangGroupOption) *lockstep.GangGroup {
	e.Helper()
	e.AddPodGroup("servers", servers, partOf("job"))
	e.AddPodGroup("workers", 2, partOf("job"))
	return e.AddGangGroup("job", []string{"servers", "workers"}, options...)
}

func (e *env) awaitGangGroupReason(group *lockstep.GangGroup, reason string) {
	e.Helper()
	e.Await(group, reason, func() bool {
		condition := meta.FindStatusCondition(group.Status.Conditions, scheduling.ConditionScheduled)
		return condition != nil && condition.Reason == reason
	})
}

func TestGangGroupStartsAllItsGroupsOrNone(t *testing.T) {
	e := parallel(t)
	occupant := e.AddPod(2, on(e.AddNode(5)))
	job := e.addServersAndWorkers(1)
	servers := e.AddMembers("servers", 1, 1)
	e.awaitWaiting(scheduling.ReasonWaitingForGangGroup, servers...)
	e.AwaitReason("servers", scheduling.ReasonWaitingForGangGroup, "workers")

	all := slices.Concat(servers, e.AddMembers("workers", 2, 2))
	e.awaitUnschedulable(all...)
	e.awaitGangGroupReason(job, scheduling.ReasonUnschedulable)
	e.DeleteAndWait(occupant)
	e.AwaitBound(all...)
	e.awaitGangGroupReason(job, scheduling.ReasonScheduled)
}

func TestSurplusOfOneGroupDoesNotStandInForAnother(t *testing.T) {
	e := parallel(t)
	e.AddNode(8)
	e.addServersAndWorkers(2)
	workers := e.AddMembers("workers", 4, 1)
	server := e.AddMember("servers", 1)
	e.awaitWaiting(scheduling.ReasonWaitingForGangGroup, workers...)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, server)
	e.AwaitBound(append(workers, server, e.AddMember("servers", 1))...)
}

func TestNonStrictGangGroupGathersForAllItsGroups(t *testing.T) {
	e := parallel(t)
	occupant := e.AddPod(1, on(e.AddNode(4)))
	job := e.addServersAndWorkers(2, func(group *lockstep.GangGroup) {
		group.Spec.Mode = scheduling.ModeNonStrict
		group.Spec.ScheduleTimeoutSeconds = new(int32(forever))
	})
	all := slices.Concat(e.AddMembers("servers", 2, 1), e.AddMembers("workers", 2, 1))
	e.AwaitReason("workers", scheduling.ReasonReserving, "^holding room for 3 members")
	e.awaitAskingForNodes(all...)
	e.awaitGangGroupReason(job, scheduling.ReasonReserving)
	nextSecond()
	e.awaitUnschedulable(e.AddPod(1))
	e.DeleteAndWait(occupant)
	e.AwaitBound(all...)
}

func TestGangGroupPolicyOverridesItsPodGroups(t *testing.T) {
	e := parallel(t)
	e.AddPod(1, on(e.AddNode(2)))
	e.AddPodGroup("workers", 2, partOf("job"), nonStrict(forever))
	e.AddGangGroup("job", []string{"workers"}, func(group *lockstep.GangGroup) { group.Spec.Mode = scheduling.ModeStrict })
	e.awaitUnschedulable(e.AddMembers("workers", 2, 1)...)
	e.AwaitBound(e.AddPod(1))
}

func TestPodGroupWaitsForTheGangGroupThatItNames(t *testing.T) {
	e := parallel(t)
	e.AddNode(8)
	e.AddPodGroup("workers", 2, partOf("job"))
	workers := e.AddMembers("workers", 2, 1)
	e.awaitWaiting(scheduling.ReasonWaitingForGangGroup, workers...)
	e.AddGangGroup("job", []string{"workers"})
	e.AwaitBound(workers...)
}

func TestGangGroupWaitsForAMissingPodGroup(t *testing.T) {
	e := parallel(t)
	e.AddNode(8)
	e.AddGangGroup("job", []string{"servers", "workers"})
	e.AddPodGroup("workers", 2, partOf("job"))
	workers := e.AddMembers("workers", 2, 1)
	e.awaitWaiting(scheduling.ReasonWaitingForGangGroup, workers...)
	e.AwaitReason("workers", scheduling.ReasonWaitingForGangGroup, "servers")
	e.AwaitBound(slices.Concat(workers, e.AddGang("servers", 1, 1))...)
}

func TestPodGroupListedTwiceBelongsToTheGangGroupThatItNames(t *testing.T) {
	e := parallel(t)
	e.AddNode(8)
	e.AddPodGroup("shared", 1, partOf("named"))
	e.AddPodGroup("other", 1, partOf("older"))
	loser := e.AddGangGroup("older", []string{"shared", "other"})
	nextSecond()
	e.AddGangGroup("named", []string{"shared"})
	other := e.AddMember("other", 1)
	shared := e.AddMember("shared", 1)

	e.AwaitBound(shared)
	e.awaitWaiting(scheduling.ReasonConflict, other)
	e.awaitGangGroupReason(loser, scheduling.ReasonConflict)
	e.Edit(loser, func() { loser.Spec.PodGroups = loser.Spec.PodGroups[1:] })
	e.AwaitBound(other)
}
