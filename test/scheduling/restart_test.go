package scheduling

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

func leaderElection(enabled bool) configOption {
	return func(config *schedulerv1.KubeSchedulerConfiguration) { config.LeaderElection.LeaderElect = &enabled }
}

func TestSchedulerKilledWhileBindingFinishesTheGangFirst(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	node := e.AddNode(4, tainted)
	older := e.AddGang("older", 2, 1)
	e.awaitUnschedulable(older...)
	nextSecond()
	stall := e.stall(e.bindsOf("job-2", "job-3"), testcluster.ErrInjected)
	job := e.AddGang("job", 4, 1, tolerant)
	e.AwaitBound(job[:2]...)
	e.AwaitHits(stall, 2)
	e.scheduler.Kill()
	stall.Lift()

	e.Edit(node, func() { node.Spec.Taints = nil })
	e.startOwnScheduler()
	e.AwaitBound(job...)
	e.expectUnbound(older...)
}

func TestRestartedSchedulerPlansNothingBeforeItKnowsTheGroups(t *testing.T) {
	e := parallel(t)
	e.leaveSharedScheduler()
	e.AddNode(8)
	e.AddGangGroup("job", []string{"servers", "workers"})
	e.AddPodGroup("servers", 1)
	workers := e.AddGang("workers", 2, 1)

	stall := e.stall(func(r testcluster.Request) bool { return r.Resource == "ganggroups" }, nil)
	e.scheduler = e.launchScheduler()
	e.AwaitHits(stall, 1)
	time.Sleep(quietPeriod)
	stall.Lift()
	e.awaitWaiting(scheduling.ReasonWaitingForGangGroup, workers...)
	e.AwaitBound(append(workers, e.AddMember("servers", 1))...)
}

func TestSIGTERMLetsReleasedGangsFinishBinding(t *testing.T) {
	t.Parallel()
	for _, elected := range []bool{false, true} {
		t.Run(fmt.Sprintf("leader election %t", elected), func(t *testing.T) {
			e := parallel(t)
			e.startOwnScheduler(leaderElection(elected))
			// More members than the scheduler binds at once, so that some binds have not begun.
			e.AddNodes(2, 40)
			stall := e.stall(e.bindsOf(), nil)
			job := e.AddGang("job", 80, 1)
			e.AwaitHits(stall, 1)
			e.Must(e.scheduler.Terminate())
			time.Sleep(quietPeriod)
			stall.Lift()
			e.AwaitExit(e.scheduler.Process)

			e.AwaitBound(job...)
			e.AwaitEvent("Scheduled", "", job...)
		})
	}
}

func TestSIGTERMWritesTheEventsThatItCanAndLogsHowManyItCannot(t *testing.T) {
	e := parallel(t)
	e.leaveSharedScheduler()
	e.AddNodes(2, 40)
	const members, accepted = 60, 25
	var stopping atomic.Bool
	var written atomic.Int32
	e.refuse(func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Resource == "events" && (!stopping.Load() || written.Add(1) > accepted)
	})
	// The pods come while no scheduler could tell them to wait, so each has one Event.
	pods := append(e.AddGang("job", members, 1), e.AddPod(1))
	e.startOwnScheduler()
	e.AwaitBound(pods...)

	e.Must(e.scheduler.Terminate())
	e.awaitLog(e.scheduler, `Finishing binds and writes.* events=\d+`)
	stopping.Store(true)
	e.AwaitExit(e.scheduler.Process)
	e.awaitLog(e.scheduler, fmt.Sprintf(`Stopping before all binds and writes are done.* binds=0 events=%d `, len(pods)-accepted))
	if events := e.ListEvents("Scheduled"); len(events) != accepted {
		t.Errorf("%d Events were written, want %d", len(events), accepted)
	}
}

func TestStandbyStaysSilentUntilItTakesOver(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler(leaderElection(true))
	e.AddNode(2)
	e.expectSchedulerAwake()
	leader := e.scheduler
	standbyProxy := fixture.StartProxy(t, cluster)
	standby := e.launchScheduler(leaderElection(true), func(config *schedulerv1.KubeSchedulerConfiguration) {
		config.ClientConnection.Kubeconfig = standbyProxy.Kubeconfig
	})
	e.awaitLog(standby, "(?i)attempting to acquire leader lease")

	e.AddPodGroup("job", 2)
	first := e.AddMember("job", 1)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, first)
	time.Sleep(quietPeriod)
	if writes := standbyProxy.Writes(e.Namespace); len(writes) > 0 {
		t.Errorf("the standby wrote %v", summarize(writes))
	}
	e.Terminate(leader.Process)
	e.AwaitBound(first, e.AddMember("job", 1))
}

func TestTheNextSchedulerFinishesAnEvictionThatNobodyNeedsAnyMore(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddNode(3)
	victims := e.AddGang("victim", 3, 1)
	e.AwaitRunning(victims...)
	refusal := e.refuse(e.deletionsOf(victims[1:]...))
	urgent := e.AddPod(1, priority(high))
	e.AwaitBound(urgent)
	e.scheduler.Kill()
	refusal.Lift()

	e.startOwnScheduler()
	e.AwaitGone(victims...)
	e.AwaitStatus("victim", "without an eviction", func(s scheduling.PodGroupStatus) bool { return s.Scheduler == nil })
}

func TestTheRoomOfAMemberThatFailsWhileNoSchedulerRunsIsHeld(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddNode(2)
	e.AddPodGroup("job", 2, repairFor(forever))
	job := e.AddMembers("job", 2, 1)
	e.AwaitRunning(job...)
	e.scheduler.Kill()
	e.Annotate(kubelet.Crash, "1", job[0])
	e.AwaitPodPhase(corev1.PodFailed, job[0])

	e.startOwnScheduler()
	e.awaitUnschedulable(e.AddPod(1))
	e.AwaitBound(e.AddMember("job", 1))
}

func TestHoldsKeepTheirDeadlinesOverARestart(t *testing.T) {
	e := alone(t)
	e.startOwnScheduler()
	running := e.addRunningGang(repairFor(forever))
	e.SetPhase(corev1.PodFailed, running[0])
	e.AddPod(1, on(e.AddNode(2, tainted)))
	e.AddPodGroup("gathering", 2, nonStrict(forever))
	e.AddMembers("gathering", 2, 1, tolerant)
	var deadline *metav1.Time
	e.AwaitStatus("job", "with a repair hold", func(s scheduling.PodGroupStatus) bool { return s.Scheduler != nil && len(s.Scheduler.Repairs) == 1 })
	e.AwaitStatus("gathering", "with a deadline", func(s scheduling.PodGroupStatus) bool {
		deadline = ptr.Deref(s.Scheduler, scheduling.SchedulerStatus{}).GathersUntil
		return deadline != nil
	})
	e.scheduler.Kill()
	rival := e.AddPod(1)
	nextSecond()

	e.startOwnScheduler()
	e.awaitUnschedulable(rival)
	e.awaitMetric("lockstep_held_members", "gathering", 1)
	e.awaitNoWrites()
	e.AwaitStatus("gathering", "with the same deadline", func(s scheduling.PodGroupStatus) bool { return s.Scheduler.GathersUntil.Equal(deadline) })
	e.AwaitBound(e.AddMember("job", 1))
}

func TestARestartedSchedulerCountsMembersThatWereCleanedUp(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddNode(3)
	job := e.AddGang("job", 3, 1)
	e.AwaitRunning(job...)
	e.SetPhase(corev1.PodSucceeded, job[0])
	e.DeleteAndWait(job[0])
	e.AwaitStatus("job", "with a member cleaned up", func(s scheduling.PodGroupStatus) bool { return s.Departures.CleanedUp == 1 })
	e.scheduler.Kill()

	e.startOwnScheduler()
	e.SetPhase(corev1.PodFailed, job[1])
	e.AwaitBound(e.AddMember("job", 1))
}

func TestAGangAgesOnAfterARestart(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	occupant, holder := e.addLender()
	group := &scheduling.PodGroup{ObjectMeta: e.Meta("holder")}
	e.Refresh(group)
	deadline := group.Status.Scheduler.AgesUntil.DeepCopy()
	if deadline == nil || time.Until(deadline.Time) < 6*24*time.Hour {
		t.Fatalf("the gang ages until %v, want about a week from now", deadline)
	}
	e.scheduler.Kill()
	nextSecond()
	rival := e.AddPod(2)

	e.startOwnScheduler()
	e.awaitUnschedulable(rival)
	// A loan has the new scheduler write the status.
	borrower := e.AddPod(2, limit(inTime))
	e.awaitLoans(1)
	if e.Refresh(group); !group.Status.Scheduler.AgesUntil.Equal(deadline) {
		t.Errorf("the deadline went from %v to %v", deadline, group.Status.Scheduler.AgesUntil)
	}
	e.AwaitRunning(borrower)
	e.SetPhase(corev1.PodSucceeded, borrower, occupant)
	e.AwaitBound(holder...)
}

func TestTheOrderOutlivesARestart(t *testing.T) {
	t.Parallel()
	// Each case makes an order that the pods' timestamps would not give.
	for name, queue := range map[string]func(*env) (first, second []*corev1.Pod){
		"a kept age": func(e *env) (rerun, rival []*corev1.Pod) {
			rerun, rival = e.rerunAfter(func(member *corev1.Pod) { e.SetPhase(corev1.PodFailed, member) })
			e.AwaitStatus("job", "its age", func(s scheduling.PodGroupStatus) bool { return s.Scheduler != nil && s.Scheduler.WaitingSince != nil })
			return rerun, rival
		},
		"a raised minMember": func(e *env) (older, growth []*corev1.Pod) {
			older, growth = e.raiseMinMember()
			e.AwaitStatus("growing", "a raised minimum", func(s scheduling.PodGroupStatus) bool { return s.Scheduler != nil && s.Scheduler.MinimumRaised })
			return older, growth
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.startOwnScheduler()
			occupant := e.AddPod(2, on(e.AddNode(2)))
			first, second := queue(e)
			e.scheduler.Kill()
			e.DeleteAndWait(occupant)

			e.startOwnScheduler()
			e.AwaitBound(first...)
			e.expectUnbound(second...)
		})
	}
}
