package api_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

var noRoom = corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "1 of 2 members fit"}

func TestStatusFollowsAGroupThroughItsLife(t *testing.T) {
	startController(t, cluster)
	s, elsewhere := newSite(t, cluster), newSite(t, cluster)
	elsewhere.start("a0", "a1")
	s.create(s.group("a", 2))
	s.createPods("a0")
	s.await("a", "Pending 1/0/0/0/0 Scheduled=False WaitingForMembers", "1 of 2")

	s.createPods("a1")
	s.setCondition(noRoom, "a0", "a1")
	s.await("a", "Pending 2/0/0/0/0 Scheduled=False Unschedulable: 1 of 2 members fit")
	table, err := s.Kubectl(t.Context(), "get", "pg", "-o", "wide", "-n", s.namespace)
	must(t, err)
	columns := regexp.MustCompile(`NAME +PHASE +MIN +SCHEDULED +RUNNING +REASON +AGE +MODE +MESSAGE\na +Pending +2 +0 +0 +Unschedulable +\w+ +Strict +1 of 2 members fit`)
	if !columns.MatchString(table) {
		t.Errorf("kubectl shows:\n%s", table)
	}

	s.bind("a0", "a1")
	s.await("a", "Scheduling 2/2/0/0/0 Scheduled=True Scheduled")
	s.setPhase(corev1.PodRunning, "a0", "a1")
	s.await("a", "Running 2/2/2/0/0")
	s.setPhase(corev1.PodFailed, "a1")
	s.await("a", "Failed 2/1/1/0/1", "Degraded=True MemberLost: member a1 failed")
	s.start("a2")
	s.await("a", "Running 3/2/2/0/1 Scheduled=True", "Degraded=False")
	s.setPhase(corev1.PodSucceeded, "a0", "a2")
	s.remove("a0", "a1", "a2")
	s.await("a", "Finished 0/0/0/0/0")
	s.createPods("a0")
	s.await("a", "Pending 1/0/0/0/0 Scheduled=False WaitingForMembers")
}

func TestStatusFollowsGangGroups(t *testing.T) {
	startController(t, cluster)
	s := newSite(t, cluster)
	a, older := s.group("a", 1), testcluster.GangGroup(s.namespace, "first", "a", "b")
	a.Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: "first"}
	s.create(a, s.pod("a0"))
	s.await("a", "WaitingForGangGroup: GangGroup first does not exist")

	s.create(older, testcluster.GangGroup(s.namespace, "second", "b"))
	s.awaitGang("first", "Pending 1/2 Scheduled=False WaitingForGangGroup: PodGroup b")
	s.create(s.group("b", 1))
	s.awaitGang("second", "Pending 0/1 Scheduled=False Conflict")
	s.await("a", "WaitingForGangGroup: PodGroup b has 0 of 1")

	s.bind("a0")
	s.start("b0")
	s.awaitGang("first", "Scheduling 2/2 Scheduled=True")
	must(t, s.Delete(t.Context(), older))
	s.awaitGang("second", "Running 1/1 Scheduled=True")
}

func TestStatusSaysWhoEvictedAGang(t *testing.T) {
	startController(t, cluster)
	s := newSite(t, cluster)
	s.create(s.group("a", 2))
	s.start("a0", "a1")
	s.setCondition(corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler, Message: "preempted by team/urgent",
	}, "a0", "a1")
	s.remove("a0", "a1")
	s.await("a", "Pending 0/0/0/0/0", "Degraded=True Evicted", "team/urgent")
}

func TestSchedulerNamesComeFromTheSchedulersConfiguration(t *testing.T) {
	config, err := cluster.WriteFile("scheduler-*.yaml", []byte("profiles: [{schedulerName: ray}]"))
	must(t, err)
	startController(t, cluster, "--scheduler-config="+config)
	s := newSite(t, cluster)
	ours := s.pod("a0")
	ours.Spec.SchedulerName = "ray"
	s.create(s.group("a", 3), ours, s.pod("a1"), s.pod("a2"))
	s.await("a", "3/0/0/0/0 Scheduled=False WaitingForMembers", "1 of 3", "2 more name another scheduler")
}

func TestExtremeGroupsGetAStatus(t *testing.T) {
	startController(t, cluster)
	s := newSite(t, cluster)
	longest, tooLong := strings.Repeat("l", 63), strings.Repeat("m", 253)
	member := testcluster.Member(s.namespace, strings.Repeat("p", 253), longest, 0)
	s.create(s.group("huge", 2_000_000_000), s.group(longest, 1), s.group(tooLong, 1), member,
		parse(t, "wild", podGroup+`spec: {minResources: {cpu: "1e-999999999"}}`), parse(t, "widest", gangGroup+"spec: {"+listOf(256)+"}"))
	rambling := noRoom
	rambling.Message = strings.Repeat("x", 50_000)
	s.setCondition(rambling, member.Name)

	s.await("huge", "Unschedulable", "at most 100000")
	s.await(longest, "Unschedulable", "x...")
	s.await(tooLong, "WaitingForMembers", "too long for a label")
	s.await("wild", "WaitingForMembers")
	s.awaitGang("widest", "Pending 0/256")
}

func TestOnlyChangesAreWritten(t *testing.T) {
	controller, proxy := startProxiedController(t, cluster)
	s := newSite(t, cluster)
	s.createPods("a0", "a1", "a2")
	s.bind("a0", "a1", "a2")
	s.create(s.group("a", 3))
	s.setPhase(corev1.PodRunning, "a0", "a1", "a2")
	s.await("a", "Running 3/3/3/0/0")
	writes := len(proxy.Writes(s.namespace))
	if writes > 2 {
		t.Errorf("the start took %d writes", writes)
	}

	s.patch(s.pod("a0"), `{"metadata":{"labels":{"step":"1"}}}`)
	s.patch(s.group("a", 0), `{"metadata":{"annotations":{"step":"1"}}}`)
	letTimePass(t, cluster)
	controller.Kill()
	startController(t, cluster, "--kubeconfig="+proxy.Kubeconfig)
	letTimePass(t, cluster)
	if later := proxy.Writes(s.namespace)[writes:]; len(later) > 0 {
		t.Errorf("nothing changed, yet the controller wrote %v", later)
	}
}

func TestAWriteLeavesWhatOthersOwn(t *testing.T) {
	startController(t, cluster)
	s := newSite(t, cluster)
	pg := s.group("a", 1)
	pg.Annotations = map[string]string{"team": "vision"}
	s.create(pg)
	s.await("a", "WaitingForMembers")
	overwrite := `{"status":{"phase":"Unknown","conditions":[{"type":"Admitted","status":"True","reason":"Quota","message":"","lastTransitionTime":"2026-01-02T03:04:05Z"}]}}`
	must(t, s.Status().Patch(t.Context(), pg, client.RawPatch(types.MergePatchType, []byte(overwrite))))
	s.await("a", "Pending", "WaitingForMembers")

	must(t, s.Get(t.Context(), client.ObjectKeyFromObject(pg), pg))
	if pg.Annotations["team"] != "vision" || !slices.ContainsFunc(pg.Status.Conditions, func(c metav1.Condition) bool { return c.Type == "Admitted" }) {
		t.Errorf("left with annotations %v and conditions %v", pg.Annotations, pg.Status.Conditions)
	}
}

func TestARefusedWriteIsRetried(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	s := newSite(t, cluster)
	var writes atomic.Int64
	proxy.Intercept(func(_ context.Context, r testcluster.Request) *apierrors.StatusError {
		if r.Namespace == s.namespace && r.Verb == "update" && writes.Add(1) <= 3 {
			return apierrors.NewInternalError(errors.New("injected"))
		}
		return nil
	})
	s.create(s.group("a", 1))
	s.await("a", "WaitingForMembers")
	if n := writes.Load(); n != 4 {
		t.Errorf("%d writes, want 3 refused and 1 more", n)
	}
}

func TestPostponedStatusIsFlushedOnShutdown(t *testing.T) {
	const backlog = 500
	s := newSite(t, cluster)
	s.create(s.group("a", backlog+1))
	for i := range backlog {
		s.createPods(fmt.Sprint("a", i))
	}
	defer func() { must(t, s.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(s.namespace))) }()

	controller := startController(t, cluster)
	must(t, controller.Terminate())
	code, err := controller.Wait(t.Context())
	must(t, err)
	if code != 0 {
		t.Errorf("exit code %d", code)
	}
	s.await("a", "Pending 500/0/0/0/0")
}

func TestAStandbyWritesNothingUntilItLeads(t *testing.T) {
	leader := startController(t, cluster, "--leader-elect=true")
	letTimePass(t, cluster)
	proxy, err := cluster.StartProxy()
	must(t, err)
	t.Cleanup(proxy.Close)
	startController(t, cluster, "--leader-elect=true", "--kubeconfig="+proxy.Kubeconfig)

	s := newSite(t, cluster)
	s.create(s.group("a", 1))
	s.await("a", "WaitingForMembers")
	if writes := proxy.Writes(s.namespace); len(writes) > 0 {
		t.Errorf("the standby wrote %v", writes)
	}
	must(t, leader.Terminate())
	_, err = leader.Wait(t.Context())
	must(t, err)
	s.start("a0")
	s.await("a", "Running")
}
