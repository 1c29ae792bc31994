package scheduling

import (
	"fmt"
	"testing"
	"time"

	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

func leaderElection(enabled bool) configOption {
	return func(config *schedulerv1.KubeSchedulerConfiguration) { config.LeaderElection.LeaderElect = &enabled }
}

func TestSchedulerKilledWhileBindingFinishesTheGangFirst(t *testing.T) {
	a := parallel(t)
	a.ownScheduler()
	node := a.node(4, tainted)
	older := a.gang("older", 2, 1)
	a.unschedulable(older...)
	nextSecond()
	stall := a.stall(a.bindsOf("job-2", "job-3"), errInjected)
	job := a.gang("job", 4, 1, tolerant)
	a.binds(job[:2]...)
	stall.strikes(2)
	a.scheduler.Kill()
	stall.lift()

	a.edit(node, func() { node.Spec.Taints = nil })
	a.ownScheduler()
	a.binds(job...)
	a.unbound(older...)
}

func TestRestartedSchedulerPlansNothingBeforeItKnowsTheGroups(t *testing.T) {
	a := parallel(t)
	a.leaveSharedScheduler()
	a.node(8)
	a.gangGroup("job", []string{"servers", "workers"})
	a.group("servers", 1)
	workers := a.gang("workers", 2, 1)

	stall := a.stall(func(r testcluster.Request) bool { return r.Resource == "ganggroups" }, nil)
	a.scheduler = a.launchScheduler()
	stall.strikes(1)
	time.Sleep(quietPeriod)
	stall.lift()
	a.waits(scheduling.ReasonWaitingForGangGroup, workers...)
	a.binds(append(workers, a.member("servers", 1))...)
}

func TestSIGTERMLetsReleasedGangsFinishBinding(t *testing.T) {
	for _, elected := range []bool{false, true} {
		t.Run(fmt.Sprintf("leader election %t", elected), func(t *testing.T) {
			a := parallel(t)
			a.ownScheduler(leaderElection(elected))
			// More members than the scheduler binds at once, so that some binds have not begun.
			a.nodes(2, 40)
			stall := a.stall(a.bindsOf(), nil)
			job := a.gang("job", 80, 1)
			stall.strikes(1)
			a.must(a.scheduler.Terminate())
			time.Sleep(quietPeriod)
			stall.lift()
			_, err := a.scheduler.Wait(t.Context())
			a.must(err)

			a.binds(job...)
			a.told("Scheduled", "", job...)
		})
	}
}

func TestStandbyStaysSilentUntilItTakesOver(t *testing.T) {
	a := parallel(t)
	a.ownScheduler(leaderElection(true))
	a.node(2)
	a.awake()
	leader := a.scheduler
	standbyProxy, err := cluster.StartProxy()
	a.must(err)
	t.Cleanup(standbyProxy.Close)
	standby := a.launchScheduler(leaderElection(true), func(config *schedulerv1.KubeSchedulerConfiguration) {
		config.ClientConnection.Kubeconfig = standbyProxy.Kubeconfig
	})
	a.logs(standby, "(?i)attempting to acquire leader lease")

	a.group("job", 2)
	first := a.member("job", 1)
	a.waits(scheduling.ReasonWaitingForMembers, first)
	time.Sleep(quietPeriod)
	if writes := standbyProxy.Writes(a.name); len(writes) > 0 {
		t.Errorf("the standby wrote %v", summarize(writes))
	}
	a.must(leader.Terminate())
	_, err = leader.Wait(t.Context())
	a.must(err)
	a.binds(first, a.member("job", 1))
}
