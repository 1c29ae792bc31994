package api_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func (e *env) deleteOnLossGroup(name string, minMember int32) *schedulingv1alpha1.PodGroup {
	pg := e.group(name, minMember)
	pg.Spec.Policy = schedulingv1alpha1.Policy{MemberLossPolicy: schedulingv1alpha1.MemberLossDeleteGroup, RepairSeconds: new(int32(1))}
	return pg
}

// withRunningGang returns an environment with a DeleteGroup gang, a, whose members a0, a1 and a2 run.
func withRunningGang(t *testing.T) *env {
	t.Helper()
	e := newEnv(t, cluster)
	e.Create(e.deleteOnLossGroup("a", 3))
	e.start("a0", "a1", "a2")
	return e
}

// deleted lists the pods that the controller has deleted. With no kubelet, they stay terminating.
func (e *env) deleted() (names []string) {
	e.Helper()
	for _, pod := range e.ListPods() {
		if pod.DeletionTimestamp != nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

// awaitDeleted waits until exactly these pods are deleted and have an Event that says so.
func (e *env) awaitDeleted(want ...string) {
	e.Helper()
	e.Eventually(func() error {
		var told []string
		for _, event := range e.ListEvents(schedulingv1alpha1.ReasonGroupDeleted) {
			told = append(told, event.InvolvedObject.Name)
		}
		if got := e.deleted(); !slices.Equal(got, want) || !slices.Equal(told, want) {
			return fmt.Errorf("%v are deleted and %v have an Event, want %v", got, told, want)
		}
		return nil
	})
}

// expectSpared shows that the controller clears a gang that breaks later, and has still deleted nothing in these namespaces.
func expectSpared(t *testing.T, envs map[string]*env) {
	t.Helper()
	letTimePass(t, cluster)
	broken := withRunningGang(t)
	broken.await("a", "Running")
	broken.remove("a0")
	broken.awaitDeleted("a1", "a2")
	for name, e := range envs {
		if deleted := e.deleted(); len(deleted) > 0 {
			t.Errorf("%s: %v were deleted", name, deleted)
		}
	}
}

func TestDeleteGroupClearsTheWholeGang(t *testing.T) {
	controller := startController(t, cluster)
	e := newEnv(t, cluster)
	gg := testcluster.GangGroup(e.Namespace, "g", "a", "b")
	gg.Spec.Policy = e.deleteOnLossGroup("", 1).Spec.Policy
	e.Create(gg, e.group("a", 2), e.group("b", 2), e.group("c", 1))
	e.start("a0", "a1", "b0", "b1", "c0")
	e.setPhaseOf(corev1.PodSucceeded, "b1")
	e.awaitGang("g", "Running 2/2")

	e.createPods("a2")
	replacement := e.pod("a2")
	e.Refresh(replacement)
	e.reportNoRoom(gg, "0 of 1 members fit", replacement.UID)
	e.setPhaseOf(corev1.PodFailed, "a0")
	e.awaitDeleted("a1", "b0")
	e.awaitGang("g", "Degraded=True GroupDeleted", "PodGroup a", "member a0 failed")
	if members := e.ListMembers("a"); len(members) != 3 {
		t.Errorf("the failed and the waiting member should stay: %d members", len(members))
	}
	metrics, err := controller.Metrics(t.Context())
	fixture.Must(t, err)
	if n := metrics["lockstep_member_loss_deletions_total"].GetMetric()[0].GetCounter().GetValue(); n != 2 {
		t.Errorf("the metric counts %v deletions, want 2", n)
	}
}

func TestDeleteGroupSparesHealthyGangs(t *testing.T) {
	startController(t, cluster)
	changes := map[string]func(*env){
		"completion": func(e *env) { e.setPhaseOf(corev1.PodSucceeded, "a0") },
		"instant clean-up": func(e *env) {
			e.setPhaseOf(corev1.PodSucceeded, "a0")
			e.remove("a0")
		},
		"raised minMember": func(e *env) { e.Patch(e.group("a", 0), `{"spec":{"minMember":5}}`) },
		"changed label": func(e *env) {
			e.Patch(e.pod("a0"), `{"metadata":{"labels":{"`+schedulingv1alpha1.PodGroupLabel+`":null}}}`)
		},
		"slow bind of a replacement": func(e *env) {
			e.createPods("a3")
			e.remove("a0")
		},
		"rerun with a slow bind": func(e *env) {
			e.setPhaseOf(corev1.PodSucceeded, "a0", "a1", "a2")
			e.remove("a0", "a1", "a2")
			e.createPods("a0", "a1", "a2")
			e.bind("a0")
		},
		"recreated group": func(e *env) {
			e.Patch(e.group("a", 0), `{"spec":{"repairSeconds":3600}}`)
			e.remove("a0")
			e.await("a", "Degraded=True")
			e.Delete(e.group("a", 0))
			e.Create(e.deleteOnLossGroup("a", 3))
		},
		"Keep": func(e *env) {
			e.Patch(e.group("a", 0), `{"spec":{"memberLossPolicy":null}}`)
			e.remove("a0")
			e.await("a", "Degraded=True MemberLost", "Keep")
		},
	}
	envs := map[string]*env{}
	for name := range changes {
		envs[name] = withRunningGang(t)
	}
	for name, change := range changes {
		envs[name].await("a", "Running 3/3/3/0/0")
		change(envs[name])
	}
	expectSpared(t, envs)
}

func TestDeleteGroupWaitsUntilAReplacementCouldExist(t *testing.T) {
	startController(t, cluster)
	stopping := withRunningGang(t)
	stopping.await("a", "Running")
	stopping.Delete(stopping.pod("a0"), client.GracePeriodSeconds(600))

	backingOff := newEnv(t, cluster)
	backingOff.Create(backingOff.deleteOnLossGroup("a", 8))
	for i := range 8 {
		pod := backingOff.pod(fmt.Sprint("a", i))
		pod.Spec.NodeName = manualNode
		pod.Finalizers = []string{batchv1.JobTrackingFinalizer}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "job", UID: "job", Controller: new(true)}}
		backingOff.Create(pod)
	}
	backingOff.setPhaseOf(corev1.PodFailed, "a0", "a1", "a2", "a3", "a4", "a5", "a6")

	replaced := newEnv(t, cluster)
	pg := replaced.deleteOnLossGroup("a", 3)
	pg.Spec.Placeholder = &schedulingv1alpha1.Placeholder{}
	replaced.Create(pg)
	replaced.start("a0", "a1")
	replaced.await("a", "1 more has yet to be created")
	replaced.remove("a1")
	replaced.start("a2")

	stopping.await("a", "Degraded=True MemberLost")
	backingOff.await("a", "Degraded=True MemberLost")
	expectSpared(t, map[string]*env{"the Job controller's backoff": backingOff, "replaced, with a member still to come": replaced})
	if deleted := stopping.deleted(); !slices.Equal(deleted, []string{"a0"}) {
		t.Errorf("while a0 is stopping, %v are deleted", deleted)
	}
	stopping.remove("a0")
	stopping.awaitDeleted("a1", "a2")
}

func TestARestartedControllerDeletesOnlyOnEvidence(t *testing.T) {
	controller := startController(t, cluster)
	cleanedEarly := withRunningGang(t)
	cleanedLate := withRunningGang(t)
	lostEarly := withRunningGang(t)
	failedLate := withRunningGang(t)
	for _, e := range []*env{cleanedEarly, cleanedLate, lostEarly, failedLate} {
		e.await("a", "Running 3/3/3/0/0")
	}
	cleanedEarly.setPhaseOf(corev1.PodSucceeded, "a0")
	cleanedEarly.remove("a0")
	// A replacement that is still waiting keeps this gang from being cleared before the restart.
	lostEarly.createPods("a3")
	lostEarly.remove("a0")
	cleanedEarly.await("a", "Running 2/2/2/0/0")
	lostEarly.await("a", "Degraded=True")

	controller.Kill()
	cleanedLate.setPhaseOf(corev1.PodSucceeded, "a0")
	cleanedLate.remove("a0")
	lostEarly.remove("a3")
	failedLate.setPhaseOf(corev1.PodFailed, "a0")
	startController(t, cluster)

	lostEarly.awaitDeleted("a1", "a2")
	failedLate.awaitDeleted("a1", "a2")
	expectSpared(t, map[string]*env{"clean-up before the restart": cleanedEarly, "clean-up during it": cleanedLate})
	cleanedEarly.await("a", "Running 2/2/2/0/0 Scheduled=True")
	cleanedLate.await("a", "Degraded=Unknown MemberMissing")
}

// holdFirst runs meanwhile while the first request of a verb in the namespace is kept from the API server.
func (e *env) holdFirst(proxy *testcluster.Proxy, verb string, trigger, meanwhile func()) {
	e.Helper()
	stall := proxy.Stall(func(r testcluster.Request) bool { return r.Namespace == e.Namespace && r.Verb == verb }, nil)
	defer stall.Lift()
	trigger()
	e.AwaitHits(stall, 1)
	meanwhile()
}

func TestAStaleViewDeletesNothing(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	envs := map[string]*env{}
	for name, change := range map[string]func(*env){
		"repaired":      func(e *env) { e.start("a3") },
		"scaled down":   func(e *env) { e.Patch(e.group("a", 0), `{"spec":{"minMember":2}}`) },
		"group deleted": func(e *env) { e.Delete(e.group("a", 0)) },
		"policy changed": func(e *env) {
			e.Create(e.parse("g", gangGroup+"spec: {podGroups: [{name: a}], memberLossPolicy: Keep}"))
		},
	} {
		e := withRunningGang(t)
		e.await("a", "Running")
		e.holdFirst(proxy, "list", func() { e.remove("a0") }, func() { change(e) })
		envs[name] = e
	}
	expectSpared(t, envs)
}

func TestAWordThatTheSchedulerHasTakenBackDeletesNothing(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	e := withRunningGang(t)
	e.createPods("a3")
	replacement := e.pod("a3")
	e.Refresh(replacement)
	e.reportNoRoom(e.group("a", 0), "0 of 1 members fit", replacement.UID)
	e.await("a", "Running 4/3/3/0/0")
	e.holdFirst(proxy, "list", func() { e.remove("a0") }, func() { e.reportNoRoom(e.group("a", 0), "0 of 1 members fit", "") })
	expectSpared(t, map[string]*env{"taken back": e})
}

func TestANamesakeIsNotDeleted(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	e := withRunningGang(t)
	e.await("a", "Running")
	e.holdFirst(proxy, "delete", func() { e.remove("a0") }, func() {
		e.remove("a1")
		e.createPods("a1")
	})
	e.awaitDeleted("a2")
	letTimePass(t, cluster)
	if members := e.ListMembers("a"); members[0].Name != "a1" {
		t.Error("the new a1 is gone")
	}
}

func TestARefusedDeletionIsRetried(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	e := withRunningGang(t)
	var deletions atomic.Int64
	proxy.Refuse(func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Verb == "delete" && r.Name == "a2" && deletions.Add(1) <= 2
	})
	e.await("a", "Running")
	e.remove("a0")
	e.awaitDeleted("a1", "a2")
}
