package api_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestStatusFollowsAGroupThroughItsLife(t *testing.T) {
	startController(t, cluster)
	e := newEnv(t, cluster)
	elsewhere := newEnv(t, cluster)
	elsewhere.start("a0", "a1")
	e.AddPodGroup("a", 2)
	e.createPods("a0")
	e.await("a", "Pending 1/0/0/0/0 Scheduled=False WaitingForMembers", "1 of 2")

	e.createPods("a1")
	e.reportNoRoom(e.group("a", 0), "1 of 2 members fit", "")
	e.await("a", "Pending 2/0/0/0/0 Scheduled=False Unschedulable: 1 of 2 members fit")
	table := e.Kubectl("get", "pg", "-o", "wide", "-n", e.Namespace)
	columns := regexp.MustCompile(`NAME +PHASE +MIN +SCHEDULED +RUNNING +REASON +GUARANTEE +POSITION +EXPECTED START +AGE +WORKLOAD +MODE +DEVICES +PRIORITY +BLOCKED BY +MESSAGE\n` +
		`a +Pending +2 +0 +0 +Unschedulable +\w+ +Strict +1 of 2 members fit`)
	if !columns.MatchString(table) {
		t.Errorf("kubectl shows:\n%s", table)
	}

	e.bind("a0", "a1")
	e.await("a", "Scheduling 2/2/0/0/0 Scheduled=True Scheduled")
	e.setPhaseOf(corev1.PodRunning, "a0", "a1")
	e.await("a", "Running 2/2/2/0/0")
	e.setPhaseOf(corev1.PodFailed, "a1")
	e.await("a", "Failed 2/1/1/0/1", "Degraded=True MemberLost: member a1 failed")
	e.start("a2")
	e.await("a", "Running 3/2/2/0/1 Scheduled=True", "Degraded=False")
	e.setPhaseOf(corev1.PodSucceeded, "a0", "a2")
	e.remove("a0", "a1", "a2")
	e.await("a", "Finished 0/0/0/0/0")
	e.createPods("a0")
	e.await("a", "Pending 1/0/0/0/0 Scheduled=False WaitingForMembers")
}

func TestStatusFollowsGangGroups(t *testing.T) {
	startController(t, cluster)
	e := newEnv(t, cluster)
	a := e.group("a", 1)
	older := testcluster.GangGroup(e.Namespace, "first", "a", "b")
	a.Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: "first"}
	e.Create(a, e.pod("a0"))
	e.await("a", "WaitingForGangGroup: GangGroup first does not exist")

	e.Create(older, testcluster.GangGroup(e.Namespace, "second", "b"))
	e.awaitGang("first", "Pending 1/2 Scheduled=False WaitingForGangGroup: PodGroup b")
	e.AddPodGroup("b", 1)
	e.awaitGang("second", "Pending 0/1 Scheduled=False Conflict")
	e.await("a", "WaitingForGangGroup: PodGroup b has 0 of 1")

	e.bind("a0")
	e.start("b0")
	e.awaitGang("first", "Scheduling 2/2 Scheduled=True")
	e.Delete(older)
	e.awaitGang("second", "Running 1/1 Scheduled=True")
}

func TestStatusSaysWhyAGangWasEvictedAndNamesNoOtherTenant(t *testing.T) {
	startController(t, cluster)
	e := newEnv(t, cluster)
	e.AddPodGroup("a", 2)
	e.start("a0", "a1")
	e.setCondition(corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler, Message: "preempted by PodGroup team/urgent",
	}, "a0", "a1")
	e.remove("a0", "a1")
	e.await("a", "Pending 0/0/0/0/0", "Degraded=True Evicted", "preempted by PodGroup in another namespace")
}

func TestSchedulerNamesComeFromTheSchedulersConfiguration(t *testing.T) {
	config, err := cluster.WriteFile("scheduler-*.yaml", []byte("profiles: [{schedulerName: ray}]"))
	fixture.Must(t, err)
	startController(t, cluster, "--scheduler-config="+config)
	e := newEnv(t, cluster)
	ours := e.pod("a0")
	ours.Spec.SchedulerName = "ray"
	e.Create(e.group("a", 3), ours, e.pod("a1"), e.pod("a2"))
	e.await("a", "3/0/0/0/0 Scheduled=False WaitingForMembers", "1 of 3", "2 more name another scheduler")
}

func TestExtremeGroupsGetAStatus(t *testing.T) {
	startController(t, cluster)
	e := newEnv(t, cluster)
	longest := strings.Repeat("l", 63)
	tooLong := strings.Repeat("m", 253)
	member := testcluster.Member(e.Namespace, strings.Repeat("p", 253), longest, 0)
	e.Create(e.group("huge", 2_000_000_000), e.group(longest, 1), e.group(tooLong, 1), member,
		e.parse("wild", podGroup+`spec: {minResources: {cpu: "1e-999999999"}}`), e.parse("widest", gangGroup+"spec: {"+listOf(256)+"}"))
	e.reportNoRoom(e.group(longest, 0), strings.Repeat("é", 1024), "")

	const most = "scheduleTimeoutSeconds: 2147483647, reserveAfterSeconds: 2147483647, repairSeconds: 2147483647, expectedRunSeconds: 2147483647, " +
		"memberLossPolicy: DeleteGroup, topology: {segments: {size: 2147483647, required: rack}}"
	e.Create(
		e.parse("most", "apiVersion: lockstep-scheduler.io/v1alpha1\nkind: GangTemplate\nspec: {"+most+"}"),
		e.parse("g", gangGroup+"spec: {podGroups: [{name: a}, {name: b}], "+most+"}"),
		e.parse("a", podGroup+`spec: {minMember: 2147483647, placeholder: {resources: {cpu: "1e999999999"}}, `+most+"}"),
		e.parse("b", podGroup+"spec: {minMember: 2147483647, placeholder: {}, gangTemplate: {name: most}}"),
		e.parse("c", podGroup+"spec: {minMember: 2, gangTemplate: {name: most}}"))
	e.start("a0", "b0", "c0", "c1")
	e.remove("c0")

	e.awaitGang("g", "Unschedulable")
	e.await("c", "Degraded=True MemberLost")
	e.await("huge", "Unschedulable", "at most 100000")
	e.await(longest, "Unschedulable", "é...")
	e.await(tooLong, "WaitingForMembers", "too long for a label")
	e.await("wild", "WaitingForMembers")
	e.awaitGang("widest", "Pending 0/256")
}

func TestOnlyChangesAreWritten(t *testing.T) {
	controller, proxy := startProxiedController(t, cluster)
	e := newEnv(t, cluster)
	e.createPods("a0", "a1", "a2")
	e.bind("a0", "a1", "a2")
	e.AddPodGroup("a", 3)
	e.setPhaseOf(corev1.PodRunning, "a0", "a1", "a2")
	e.await("a", "Running 3/3/3/0/0")
	writes := len(proxy.Writes(e.Namespace))
	if writes > 2 {
		t.Errorf("the start took %d writes", writes)
	}

	e.Patch(e.pod("a0"), `{"metadata":{"labels":{"step":"1"}}}`)
	e.Patch(e.group("a", 0), `{"metadata":{"annotations":{"step":"1"}}}`)
	letTimePass(t, cluster)
	controller.Kill()
	startController(t, cluster, "--kubeconfig="+proxy.Kubeconfig)
	letTimePass(t, cluster)
	if later := proxy.Writes(e.Namespace)[writes:]; len(later) > 0 {
		t.Errorf("nothing changed, yet the controller wrote %v", later)
	}
}

func TestAWriteLeavesWhatOthersOwn(t *testing.T) {
	startController(t, cluster)
	e := newEnv(t, cluster)
	pg := e.group("a", 1)
	pg.Annotations = map[string]string{"team": "vision"}
	e.Create(pg)
	e.await("a", "WaitingForMembers")
	overwrite := `{"status":{"phase":"Unknown","conditions":[{"type":"Admitted","status":"True","reason":"Quota","message":"","lastTransitionTime":"2026-01-02T03:04:05Z"}]}}`
	e.Must(e.Cluster.Status().Patch(t.Context(), pg, client.RawPatch(types.MergePatchType, []byte(overwrite))))
	e.await("a", "Pending", "WaitingForMembers")

	e.Refresh(pg)
	if pg.Annotations["team"] != "vision" || !slices.ContainsFunc(pg.Status.Conditions, func(c metav1.Condition) bool { return c.Type == "Admitted" }) {
		t.Errorf("left with annotations %v and conditions %v", pg.Annotations, pg.Status.Conditions)
	}
}

func TestARefusedWriteIsRetried(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	e := newEnv(t, cluster)
	var writes atomic.Int64
	proxy.Refuse(func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Verb == "update" && writes.Add(1) <= 3
	})
	e.AddPodGroup("a", 1)
	e.await("a", "WaitingForMembers")
	if n := writes.Load(); n != 4 {
		t.Errorf("%d writes, want 3 refused and 1 more", n)
	}
}

func TestPostponedStatusIsFlushedOnShutdown(t *testing.T) {
	const backlog = 500
	e := newEnv(t, cluster)
	e.AddPodGroup("a", backlog+1)
	for i := range backlog {
		e.createPods(fmt.Sprint("a", i))
	}
	defer e.DeleteAll(&corev1.Pod{})

	if code := e.Terminate(startController(t, cluster).Process); code != 0 {
		t.Errorf("exit code %d", code)
	}
	e.await("a", "Pending 500/0/0/0/0")
}

func TestAStandbyWritesNothingUntilItLeads(t *testing.T) {
	leader := startController(t, cluster, "--leader-elect=true")
	letTimePass(t, cluster)
	_, proxy := startProxiedController(t, cluster, "--leader-elect=true")

	e := newEnv(t, cluster)
	e.AddPodGroup("a", 1)
	e.await("a", "WaitingForMembers")
	if writes := proxy.Writes(e.Namespace); len(writes) > 0 {
		t.Errorf("the standby wrote %v", writes)
	}
	e.Terminate(leader.Process)
	e.start("a0")
	e.await("a", "Running")
}
