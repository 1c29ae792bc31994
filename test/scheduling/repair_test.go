package scheduling

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// addRunningGang fills a new node with a gang of three, called job.
func (e *env) addRunningGang(options ...fixture.PodGroupOption) []*corev1.Pod {
	e.Helper()
	const name = "job"
	e.AddNode(3)
	e.AddPodGroup(name, 3, options...)
	members := e.AddMembers(name, 3, 1)
	e.AwaitRunning(members...)
	e.AwaitPhase(name, scheduling.PhaseRunning)
	return members
}

func TestMemberWhoseBindIsRefusedKeepsItsRoom(t *testing.T) {
	e := parallel(t)
	e.AddNode(3)
	refusal := e.refuse(e.bindsOf("job-2"))
	job := e.AddGang("job", 3, 1)
	e.AwaitBound(job[:2]...)
	e.AwaitHits(refusal, 1)
	rival := e.AddPod(1)
	e.awaitUnschedulable(rival)
	e.AwaitHits(refusal, refusal.Hits()+1)

	refusal.Lift()
	e.AwaitBound(job...)
	e.expectUnbound(rival)
}

func TestLostMembersRoomWaitsForItsReplacement(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*env, *corev1.Pod){
		"failed":  func(e *env, pod *corev1.Pod) { e.SetPhase(corev1.PodFailed, pod) },
		"deleted": func(e *env, pod *corev1.Pod) { e.DeleteAndWait(pod) },
		"deleted by force": func(e *env, pod *corev1.Pod) {
			e.Delete(pod, client.GracePeriodSeconds(0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			job := e.addRunningGang(repairFor(forever))
			waiter := e.AddPod(1)
			e.awaitUnschedulable(waiter)
			lose(e, job[0])
			e.awaitUnschedulable(e.AddPod(1))
			e.AwaitBound(e.AddMember("job", 1))
			e.expectUnbound(waiter)
		})
	}
}

func TestRepairHoldEndsAfterRepairSeconds(t *testing.T) {
	t.Parallel()
	for _, seconds := range []int32{0, 3} {
		t.Run(fmt.Sprint(seconds), func(t *testing.T) {
			e := parallel(t)
			job := e.addRunningGang(repairFor(seconds))
			waiter := e.AddPod(1)
			e.awaitUnschedulable(waiter)
			start := time.Now()
			e.SetPhase(corev1.PodFailed, job[0])
			e.AwaitBound(waiter)
			e.expectElapsed(start, seconds)
		})
	}
}

func TestRepairHoldEndsWhenTheRestOfTheGangGoes(t *testing.T) {
	e := parallel(t)
	job := e.addRunningGang(repairFor(forever))
	e.DeleteAndWait(job[0])
	e.awaitUnschedulable(e.AddPod(1))
	e.DeleteAndWait(job[1])
	e.DeleteAndWait(job[2])
	e.AwaitBound(e.AddPod(2))
}

func TestRepairHoldYieldsToHigherPriority(t *testing.T) {
	e := parallel(t)
	job := e.addRunningGang(repairFor(forever))
	e.DeleteAndWait(job[0])
	e.awaitUnschedulable(e.AddPod(1))
	e.AwaitBound(e.AddPod(1, priority(highPolite)))
}

func TestCompletionLeavesNoRepairHold(t *testing.T) {
	e := parallel(t)
	job := e.addRunningGang(repairFor(forever))
	e.SetPhase(corev1.PodSucceeded, job[:2]...)
	e.AwaitBound(e.AddPod(1))
	e.DeleteAndWait(job[1])
	e.AwaitBound(e.AddPod(1))
}

func TestKeepLeavesABrokenGangAndReportsIt(t *testing.T) {
	e := parallel(t)
	job := e.addRunningGang(repairFor(0))
	e.DeleteAndWait(job[0])
	e.AwaitStatus("job", "Degraded", func(status scheduling.PodGroupStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, scheduling.ConditionDegraded)
	})
	e.awaitDeleteGroupOfAnotherGang()
	e.expectSurvivors(2, job[1:]...)
}

// awaitDeleteGroupOfAnotherGang breaks a new gang under DeleteGroup and sees it cleared.
// Whatever the controller was going to delete before then has gone by now.
func (e *env) awaitDeleteGroupOfAnotherGang() {
	e.Helper()
	const repair = 2
	e.AddPodGroup("broken", 2, deleteOnLoss, repairFor(repair))
	broken := e.AddMembers("broken", 2, 0)
	e.AwaitPhase("broken", scheduling.PhaseRunning)
	start := time.Now().Truncate(time.Second)
	e.SetPhase(corev1.PodFailed, broken[0])
	e.AwaitGone(broken[1])
	e.expectElapsed(start, repair)
	e.AwaitEvent("GroupDeleted", broken[0].Name, broken[1])
}

func TestDeleteGroupSparesHealthyGangs(t *testing.T) {
	t.Parallel()
	policy := []fixture.PodGroupOption{deleteOnLoss, repairFor(0)}
	for name, healthy := range map[string]func(*env) []*corev1.Pod{
		"a member succeeds and is cleaned up": func(e *env) []*corev1.Pod {
			job := e.addRunningGang(policy...)
			e.SetPhase(corev1.PodSucceeded, job[0])
			e.DeleteAndWait(job[0])
			return job[1:]
		},
		"minMember is raised": func(e *env) []*corev1.Pod {
			job := e.addRunningGang(policy...)
			group := &scheduling.PodGroup{ObjectMeta: e.Meta("job")}
			e.Edit(group, func() { group.Spec.MinMember++ })
			return job
		},
		"a bind is slow": func(e *env) []*corev1.Pod {
			e.AddNode(3)
			e.stall(e.bindsOf("job-2"), nil)
			e.AddPodGroup("job", 3, policy...)
			job := e.AddMembers("job", 3, 1)
			e.AwaitRunning(job[:2]...)
			return job
		},
		"a surplus member is lost": func(e *env) []*corev1.Pod {
			job := e.addRunningGang(policy...)
			surplus := e.AddMember("job", 0)
			e.AwaitRunning(surplus)
			e.DeleteAndWait(surplus)
			return job
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			job := healthy(e)
			e.awaitDeleteGroupOfAnotherGang()
			e.expectSurvivors(len(job), job...)
		})
	}
}

func TestTheAdministratorsBoundsEndEveryHold(t *testing.T) {
	t.Parallel()
	const maxHold = 5
	for name, hold := range map[string]func(*env){
		"gathering": func(e *env) {
			e.AddPod(1, on(e.AddNode(2)))
			e.AddPodGroup("job", 2, nonStrict(forever))
			e.awaitHolding(1, e.AddMembers("job", 2, 1)...)
		},
		"ageing": func(e *env) {
			e.AddPod(1, on(e.AddNode(2)))
			e.AddPodGroup("job", 2, reserveAfter(0))
			e.awaitHolding(2, e.AddMembers("job", 2, 1)...)
		},
		"preemption": func(e *env) {
			e.AddPod(1, on(e.AddNode(2)), slowToStop)
			e.awaitNominated(e.AddGang("job", 2, 1, priority(high))...)
		},
		"bind": func(e *env) {
			e.AddNode(2)
			refusal := e.refuse(e.bindsOf("job-1"))
			e.AddGang("job", 2, 1)
			e.AwaitHits(refusal, 1)
		},
		"repair": func(e *env) { e.DeleteAndWait(e.addRunningGang(repairFor(forever))[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.startOwnScheduler(withArguments(fmt.Sprintf(`{"maxHoldSeconds": %d, "maxAgeingSeconds": %[1]d}`, maxHold)))
			start := time.Now()
			hold(e)
			nextSecond()
			e.AwaitBound(e.AddPod(1))
			e.expectElapsed(start, maxHold)
		})
	}
}

func TestARerunIsRepairedAndDeletedThoughTheFirstRunsPodsRemain(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	group := e.AddPodGroup("job", 2, repairFor(forever), deleteOnLoss)
	first := e.AddMembers("job", 2, 1, e.newOwner())
	e.AwaitRunning(first...)
	e.SetPhase(corev1.PodSucceeded, first...)
	second := e.AddMembers("job", 2, 1, e.newOwner())
	e.AwaitRunning(second...)
	rival := e.AddPod(1)

	e.SetPhase(corev1.PodFailed, second[0])
	e.AwaitStatus("job", "degraded", func(s scheduling.PodGroupStatus) bool {
		return s.Scheduled == 1 && meta.IsStatusConditionTrue(s.Conditions, scheduling.ConditionDegraded)
	})
	e.expectUnbound(rival)
	e.Edit(group, func() { group.Spec.RepairSeconds = new(int32(0)) })
	e.AwaitGone(second[1])
	e.expectSurvivors(2, first...)
}

func TestDeleteGroupSparesAGangWhoseReplacementHasJustFoundRoom(t *testing.T) {
	e := alone(t)
	nodes := e.AddNodes(2, 1)
	group := e.AddPodGroup("job", 2, repairFor(forever), deleteOnLoss)
	job := e.AddMembers("job", 2, 1)
	e.AwaitRunning(job...)
	for _, node := range nodes {
		e.Edit(node, func() { tainted(node) })
	}
	e.AddNode(0)
	e.SetPhase(corev1.PodFailed, job[0])
	replacement := e.AddMember("job", 1)
	e.AwaitStatus("job", "with an unplaceable member", func(s scheduling.PodGroupStatus) bool {
		return s.Scheduler != nil && s.Scheduler.UnplaceableMember == replacement.UID
	})
	e.awaitUnschedulable(replacement)

	// The replacement is released, and its bind is slow. Its pod goes on saying Unschedulable.
	bind := e.stall(e.bindsOf(replacement.Name), nil)
	e.stall(func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Resource == "pods" && r.Verb == "patch"
	}, nil)
	e.AddNode(1)
	e.AwaitHits(bind, 1)
	e.Edit(group, func() { group.Spec.RepairSeconds = new(int32(0)) })
	e.AwaitStatus("job", "up to date", func(scheduling.PodGroupStatus) bool { return true })
	time.Sleep(quietPeriod)
	e.expectSurvivors(1, job[1])
	bind.Lift()
	e.AwaitBound(replacement)
}
