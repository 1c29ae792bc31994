package scheduling

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// runningGang fills a new node with a gang of three, called job.
func (a *arena) runningGang(options ...groupOption) []*corev1.Pod {
	a.Helper()
	const name = "job"
	a.node(3)
	a.group(name, 3, options...)
	members := a.members(name, 3, 1)
	a.runs(members...)
	a.reaches(name, scheduling.PhaseRunning)
	return members
}

func TestMemberWhoseBindIsRefusedKeepsItsRoom(t *testing.T) {
	a := parallel(t)
	a.node(3)
	refusal := a.refuse(a.bindsOf("job-2"))
	job := a.gang("job", 3, 1)
	a.binds(job[:2]...)
	refusal.strikes(1)
	rival := a.pod(1)
	a.unschedulable(rival)
	refusal.strikes(refusal.hits.Load() + 1)

	refusal.lift()
	a.binds(job...)
	a.unbound(rival)
}

func TestLostMembersRoomWaitsForItsReplacement(t *testing.T) {
	for name, lose := range map[string]func(*arena, *corev1.Pod){
		"failed":  func(a *arena, pod *corev1.Pod) { a.end(corev1.PodFailed, pod) },
		"deleted": func(a *arena, pod *corev1.Pod) { a.remove(pod) },
		"deleted by force": func(a *arena, pod *corev1.Pod) {
			a.must(cluster.Delete(a.Context(), pod, client.GracePeriodSeconds(0)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			job := a.runningGang(repairFor(forever))
			waiter := a.pod(1)
			a.unschedulable(waiter)
			lose(a, job[0])
			a.unschedulable(a.pod(1))
			a.binds(a.member("job", 1))
			a.unbound(waiter)
		})
	}
}

func TestRepairHoldEndsAfterRepairSeconds(t *testing.T) {
	for _, seconds := range []int32{0, 3} {
		t.Run(fmt.Sprint(seconds), func(t *testing.T) {
			a := parallel(t)
			job := a.runningGang(repairFor(seconds))
			waiter := a.pod(1)
			a.unschedulable(waiter)
			start := time.Now()
			a.end(corev1.PodFailed, job[0])
			a.binds(waiter)
			a.notBefore(start, seconds)
		})
	}
}

func TestRepairHoldEndsWhenTheRestOfTheGangGoes(t *testing.T) {
	a := parallel(t)
	job := a.runningGang(repairFor(forever))
	a.remove(job[0])
	a.unschedulable(a.pod(1))
	a.remove(job[1])
	a.remove(job[2])
	a.binds(a.pod(2))
}

func TestRepairHoldYieldsToHigherPriority(t *testing.T) {
	a := parallel(t)
	job := a.runningGang(repairFor(forever))
	a.remove(job[0])
	a.unschedulable(a.pod(1))
	a.binds(a.pod(1, priority(highPolite)))
}

func TestCompletionLeavesNoRepairHold(t *testing.T) {
	a := parallel(t)
	job := a.runningGang(repairFor(forever))
	a.end(corev1.PodSucceeded, job[:2]...)
	a.binds(a.pod(1))
	a.remove(job[1])
	a.binds(a.pod(1))
}

func TestKeepLeavesABrokenGangAndReportsIt(t *testing.T) {
	a := parallel(t)
	job := a.runningGang(repairFor(0))
	a.remove(job[0])
	a.awaitStatus("job", "Degraded", func(status scheduling.PodGroupStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, scheduling.ConditionDegraded)
	})
	a.deleteGroupStrikes()
	a.survive(2, job[1:]...)
}

// deleteGroupStrikes breaks a new gang under DeleteGroup and sees it cleared.
// Whatever the controller was going to delete before then has gone by now.
func (a *arena) deleteGroupStrikes() {
	a.Helper()
	const repair = 2
	a.group("broken", 2, deleteOnLoss, repairFor(repair))
	broken := a.members("broken", 2, 0)
	a.reaches("broken", scheduling.PhaseRunning)
	start := time.Now().Truncate(time.Second)
	a.end(corev1.PodFailed, broken[0])
	a.evicted(broken[1])
	a.notBefore(start, repair)
	a.told("GroupDeleted", broken[0].Name, broken[1])
}

func TestDeleteGroupSparesHealthyGangs(t *testing.T) {
	policy := []groupOption{deleteOnLoss, repairFor(0)}
	for name, healthy := range map[string]func(*arena) []*corev1.Pod{
		"a member succeeds and is cleaned up": func(a *arena) []*corev1.Pod {
			job := a.runningGang(policy...)
			a.end(corev1.PodSucceeded, job[0])
			a.remove(job[0])
			return job[1:]
		},
		"minMember is raised": func(a *arena) []*corev1.Pod {
			job, group := a.runningGang(policy...), &scheduling.PodGroup{ObjectMeta: a.meta("job")}
			a.edit(group, func() { group.Spec.MinMember++ })
			return job
		},
		"a bind is slow": func(a *arena) []*corev1.Pod {
			a.node(3)
			a.stall(a.bindsOf("job-2"), nil)
			a.group("job", 3, policy...)
			job := a.members("job", 3, 1)
			a.runs(job[:2]...)
			return job
		},
		"a surplus member is lost": func(a *arena) []*corev1.Pod {
			job, surplus := a.runningGang(policy...), a.member("job", 0)
			a.runs(surplus)
			a.remove(surplus)
			return job
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			job := healthy(a)
			a.deleteGroupStrikes()
			a.survive(len(job), job...)
		})
	}
}

func TestMaxHoldSecondsEndsEveryKindOfHold(t *testing.T) {
	const maxHold = 5
	for name, hold := range map[string]func(*arena){
		"gathering": func(a *arena) {
			a.pod(1, on(a.node(2)))
			a.group("job", 2, nonStrict(forever))
			a.reserving(1, a.members("job", 2, 1)...)
		},
		"ageing": func(a *arena) {
			a.pod(1, on(a.node(2)))
			a.group("job", 2, reserveAfter(0))
			a.reserving(1, a.members("job", 2, 1)...)
		},
		"preemption": func(a *arena) {
			a.pod(1, on(a.node(2)), slowToStop)
			a.reserving(2, a.gang("job", 2, 1, priority(high))...)
		},
		"bind": func(a *arena) {
			a.node(2)
			refusal := a.refuse(a.bindsOf("job-1"))
			a.gang("job", 2, 1)
			refusal.strikes(1)
		},
		"repair": func(a *arena) { a.remove(a.runningGang(repairFor(forever))[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			a.ownScheduler(withArguments(fmt.Sprintf(`{"maxHoldSeconds": %d}`, maxHold)))
			start := time.Now()
			hold(a)
			nextSecond()
			a.binds(a.pod(1))
			a.notBefore(start, maxHold)
		})
	}
}
