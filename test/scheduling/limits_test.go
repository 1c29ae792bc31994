package scheduling

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// addLimits gives the test's namespace a Team that has only run limits. A limit of 0 is none.
func (e *env) addLimits(defaultRun, maxRun int32) *lockstep.Team {
	e.Helper()
	team := e.ownTeam(0)
	team.Spec.Devices = nil
	if defaultRun > 0 {
		team.Spec.DefaultRunSeconds = &defaultRun
	}
	if maxRun > 0 {
		team.Spec.MaxRunSeconds = &maxRun
	}
	e.createTeam(team)
	e.awaitTeamKnown(team)
	return team
}

// awaitLimit waits until the pods are bound, and requires that they have this limit by then.
func (e *env) awaitLimit(seconds int, pods ...*corev1.Pod) {
	e.Helper()
	e.AwaitBound(pods...)
	for _, pod := range pods {
		if got := gang.Limit(pod); got != time.Duration(seconds)*time.Second {
			e.Errorf("%s has the limit %v, want %d s", pod.Name, got, seconds)
		}
	}
}

// reachLimit does to running pods what their kubelet would at their limit.
func (e *env) reachLimit(pods ...*corev1.Pod) {
	e.Helper()
	e.AwaitRunning(pods...)
	for _, pod := range pods {
		e.EditStatus(pod, func() {
			pod.Status.Phase = corev1.PodFailed
			pod.Status.Reason = "DeadlineExceeded"
		})
	}
}

func TestTeamGivesAndCapsLimits(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		e.AddDevices(e.AddNode(8), 1)
		earlier := add(e, 1)
		e.AwaitBound(earlier)
		e.addLimits(day, 7*day)

		e.awaitLimit(day, add(e, 1), add(e, 0, e.WithDevice()))
		e.awaitLimit(2*day, add(e, 1, limit(2*day)))
		e.awaitLimit(7*day, add(e, 1, limit(30*day)), add(e, 0))
		service := add(e, 1, func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways })
		e.awaitLimit(0, service, earlier)
	})
}

func TestLimitThatIsSetWhileAJobWaitsLetsItBorrow(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		e.addLender()
		job := add(e, 2)
		e.awaitUnschedulable(job)
		e.addLimits(inTime, 0)
		e.awaitLimit(inTime, job)
		e.awaitLoans(1)
	})
}

// The scheduler finds both jobs at its start, so it plans the second before the first has been given its limit.
func TestExpectedStartCountsOnATeamsLimitFromTheFirstMoment(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		e.AddNode(1)
		e.addLimits(day, 0)
		e.leaveSharedScheduler()
		first := add(e, 1)
		nextSecond()
		e.AddGang("second", 1, 1)
		e.startOwnScheduler()
		e.awaitExpectedStart("second", first, day)
	})
}

func TestExpectedStartFollowsALimitThatARunningPodIsGiven(t *testing.T) {
	e := alone(t)
	e.AddNode(1)
	running := e.AddPod(1)
	e.AwaitRunning(running)
	e.AddGang("job", 1, 1)
	e.awaitPosition("job", 1)
	e.Edit(running, func() { limit(day)(running) })
	e.awaitExpectedStart("job", running, day)
}

func TestRunEndsWholeWhileNoSchedulerRuns(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	e.addLimits(6, 0)
	e.startOwnScheduler()
	e.AddPodGroup("job", 3)
	members := append(e.AddMembers("job", 2, 1), e.AddMember("job", 0))
	e.awaitLimit(6, members...)
	e.scheduler.Kill()
	e.AwaitPods(members, "an end at the limit", gang.RanOutOfTime)
}

func TestReplacementEndsWithItsRun(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	team := e.addLimits(0, day)
	members := e.AddGang("job", 2, 1)
	e.AwaitRunning(members...)
	e.DeleteAndWait(team)
	time.Sleep(2 * time.Second)

	e.SetPhase(corev1.PodFailed, members[0])
	replacement := e.AddMember("job", 1)
	e.AwaitRunning(replacement)
	if got := gang.Limit(replacement); got < (day-minute)*time.Second || got > (day-2)*time.Second {
		t.Errorf("the replacement has the limit %v, want what is left of a day", got)
	}
}

func TestRunThatBeganWithoutALimitGetsNone(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	members := e.AddGang("job", 2, 1)
	e.AwaitRunning(members...)
	e.addLimits(minute, day)
	e.SetPhase(corev1.PodFailed, members[0])
	e.awaitLimit(0, e.AddMember("job", 1))
}

func TestGangAtItsLimitStartsAgainOnlyWholeAndAtTheEndOfTheLine(t *testing.T) {
	e := alone(t)
	e.AddNodes(2, 1)
	e.addLimits(0, 50)
	owner := e.newOwner()
	members := e.AddGang("job", 2, 1, owner)
	e.AwaitRunning(members...)
	waiting := e.AddGang("waiting", 2, 1)
	e.awaitUnschedulable(waiting...)
	nextSecond()

	e.reachLimit(members[0])
	again := []*corev1.Pod{e.AddMember("job", 1, owner)}
	e.awaitMarked(scheduling.ReasonRunLimitReached, 1, again...)
	again = append(again, e.AddMember("job", 1, owner))
	e.reachLimit(members[1])
	e.AwaitRunning(waiting...)
	e.expectUnbound(again...)

	e.SetPhase(corev1.PodSucceeded, waiting...)
	e.awaitLimit(50, again...)
}

func TestJobThatKeepsReachingItsLimitIsNotStartedAgain(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	e.addLimits(day, 0)
	e.startOwnScheduler()
	owner := e.newOwner()
	group := e.AddPodGroup("job", 2)
	for run := range int32(7) {
		e.reachLimit(e.AddMembers("job", 2, 1, owner)...)
		if run == 3 {
			e.Await(group, fmt.Sprint(run+1, " runs at the limit"), func() bool {
				return group.Status.Scheduler != nil && group.Status.Scheduler.RunsAtLimit != nil && group.Status.Scheduler.RunsAtLimit.Count == run+1
			})
			e.Terminate(e.scheduler.Process)
			e.startOwnScheduler()
		}
	}
	stopped := e.AddMembers("job", 2, 1, owner)
	e.awaitDiagnosis("job", scheduling.ReasonRunLimitReached, "^7 runs in a row")
	e.awaitMarked(scheduling.ReasonRunLimitReached, 2, stopped...)

	nextSecond()
	e.promote(group)
	e.reachLimit(stopped...)
	e.AwaitBound(e.AddMembers("job", 2, 1, e.newOwner())...)
}

func TestNoMemberGetsItsLimitUnlessTheQuotaTakesAll(t *testing.T) {
	e := alone(t)
	e.AddNode(4)
	e.addLimits(day, 0)
	quota := &corev1.ResourceQuota{ObjectMeta: e.Meta("limited"), Spec: corev1.ResourceQuotaSpec{
		Hard:   corev1.ResourceList{corev1.ResourcePods: resource.MustParse("2")},
		Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating},
	}}
	e.Create(quota)
	e.Await(quota, "a status", func() bool { return len(quota.Status.Used) > 0 })
	large := e.AddGang("large", 3, 1)
	e.awaitDiagnosis("large", "ExceedsQuota", "has 2 pods left, and the members need 3 once they have their Team's limit")
	small := e.AddGang("small", 2, 1)
	e.awaitLimit(day, small...)

	e.SetPhase(corev1.PodSucceeded, small...)
	e.Edit(quota, func() { quota.Spec.Hard[corev1.ResourcePods] = resource.MustParse("3") })
	e.awaitLimit(day, large...)
}

func TestOnlyItsControllersSuccessLetsAPodCountFromItsOwnStart(t *testing.T) {
	e := alone(t)
	e.AddNode(4)
	e.addLimits(0, day)
	job := e.newOwner()
	members := e.AddGang("job", 2, 1, job)
	e.AwaitRunning(members...)
	time.Sleep(2 * time.Second)
	e.SetPhase(corev1.PodSucceeded, members[0])

	stranger := e.AddMember("job", 1)
	e.AwaitRunning(stranger)
	if got := gang.Limit(stranger); got == 0 || got >= day*time.Second {
		t.Errorf("a pod without a controller has the limit %v, want what is left of a day", got)
	}
	e.awaitLimit(day, e.AddMember("job", 1, job))
}

func TestNoMemberBindsUnlessAllHaveTheirLimit(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	e.addLimits(day, 0)
	refusal := e.refuse(func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Name == "job-1" && r.Verb == "patch" && r.Subresource == ""
	})
	members := e.AddGang("job", 2, 1)
	e.awaitDiagnosis("job", corev1.PodReasonSchedulerError, "set activeDeadlineSeconds to the limit of Team")
	e.expectUnbound(members...)
	refusal.Lift()
	e.awaitLimit(day, members...)
}
