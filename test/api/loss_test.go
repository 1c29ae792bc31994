package api_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

func (s site) fragileGroup(name string, minMember int32) *schedulingv1alpha1.PodGroup {
	pg := s.group(name, minMember)
	pg.Spec.Policy = schedulingv1alpha1.Policy{MemberLossPolicy: schedulingv1alpha1.MemberLossDeleteGroup, RepairSeconds: new(int32(1))}
	return pg
}

// runningSite has a DeleteGroup gang, a, whose members a0, a1 and a2 run.
func runningSite(t *testing.T) site {
	t.Helper()
	s := newSite(t, cluster)
	s.create(s.fragileGroup("a", 3))
	s.start("a0", "a1", "a2")
	return s
}

// deleted lists the pods that the controller has deleted. With no kubelet, they stay terminating.
func (s site) deleted() (names []string) {
	s.t.Helper()
	var pods corev1.PodList
	must(s.t, s.List(s.t.Context(), &pods, client.InNamespace(s.namespace)))
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp != nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

// awaitDeleted waits until exactly these pods are deleted and have an Event that says so.
func (s site) awaitDeleted(want ...string) {
	s.t.Helper()
	must(s.t, testcluster.Eventually(s.t.Context(), func() error {
		var events eventsv1.EventList
		must(s.t, s.List(s.t.Context(), &events, client.InNamespace(s.namespace), client.MatchingFields{"reason": schedulingv1alpha1.ReasonGroupDeleted}))
		var told []string
		for _, event := range events.Items {
			told = append(told, event.Regarding.Name)
		}
		if got := s.deleted(); !slices.Equal(got, want) || !slices.Equal(told, want) {
			return fmt.Errorf("%v are deleted and %v have an Event, want %v", got, told, want)
		}
		return nil
	}))
}

// expectSpared shows that the controller clears a gang that breaks later, and has still deleted nothing in the sites.
func expectSpared(t *testing.T, sites map[string]site) {
	t.Helper()
	letTimePass(t, cluster)
	broken := runningSite(t)
	broken.await("a", "Running")
	broken.remove("a0")
	broken.awaitDeleted("a1", "a2")
	for name, s := range sites {
		if deleted := s.deleted(); len(deleted) > 0 {
			t.Errorf("%s: %v were deleted", name, deleted)
		}
	}
}

func TestDeleteGroupClearsTheWholeGang(t *testing.T) {
	controller := startController(t, cluster)
	s := newSite(t, cluster)
	gg := testcluster.GangGroup(s.namespace, "g", "a", "b")
	gg.Spec.Policy = s.fragileGroup("", 1).Spec.Policy
	s.create(gg, s.group("a", 2), s.group("b", 2), s.group("c", 1))
	s.start("a0", "a1", "b0", "b1", "c0")
	s.setPhase(corev1.PodSucceeded, "b1")
	s.awaitGang("g", "Running 2/2")

	s.createPods("a2")
	s.setCondition(noRoom, "a2")
	s.setPhase(corev1.PodFailed, "a0")
	s.awaitDeleted("a1", "b0")
	s.awaitGang("g", "Degraded=True GroupDeleted", "PodGroup a", "member a0 failed")
	if members, err := s.Members(t.Context(), s.namespace, "a"); err != nil || len(members) != 3 {
		t.Errorf("the failed and the waiting member should stay: %d members, %v", len(members), err)
	}
	metrics, err := controller.Metrics(t.Context())
	must(t, err)
	if n := metrics["lockstep_member_loss_deletions_total"].GetMetric()[0].GetCounter().GetValue(); n != 2 {
		t.Errorf("the metric counts %v deletions, want 2", n)
	}
}

func TestDeleteGroupSparesHealthyGangs(t *testing.T) {
	startController(t, cluster)
	changes := map[string]func(site){
		"completion": func(s site) { s.setPhase(corev1.PodSucceeded, "a0") },
		"instant clean-up": func(s site) {
			s.setPhase(corev1.PodSucceeded, "a0")
			s.remove("a0")
		},
		"raised minMember": func(s site) { s.patch(s.group("a", 0), `{"spec":{"minMember":5}}`) },
		"changed label": func(s site) {
			s.patch(s.pod("a0"), `{"metadata":{"labels":{"`+schedulingv1alpha1.PodGroupLabel+`":null}}}`)
		},
		"slow bind of a replacement": func(s site) {
			s.createPods("a3")
			s.remove("a0")
		},
		"rerun with a slow bind": func(s site) {
			s.setPhase(corev1.PodSucceeded, "a0", "a1", "a2")
			s.remove("a0", "a1", "a2")
			s.createPods("a0", "a1", "a2")
			s.bind("a0")
		},
		"recreated group": func(s site) {
			s.patch(s.group("a", 0), `{"spec":{"repairSeconds":3600}}`)
			s.remove("a0")
			s.await("a", "Degraded=True")
			must(t, s.Delete(t.Context(), s.group("a", 0)))
			s.create(s.fragileGroup("a", 3))
		},
		"Keep": func(s site) {
			s.patch(s.group("a", 0), `{"spec":{"memberLossPolicy":null}}`)
			s.remove("a0")
			s.await("a", "Degraded=True MemberLost", "Keep")
		},
	}
	sites := map[string]site{}
	for name := range changes {
		sites[name] = runningSite(t)
	}
	for name, change := range changes {
		sites[name].await("a", "Running 3/3/3/0/0")
		change(sites[name])
	}
	expectSpared(t, sites)
}

func TestARestartedControllerDeletesOnlyOnEvidence(t *testing.T) {
	controller := startController(t, cluster)
	cleanedEarly, cleanedLate, lostEarly, failedLate := runningSite(t), runningSite(t), runningSite(t), runningSite(t)
	for _, s := range []site{cleanedEarly, cleanedLate, lostEarly, failedLate} {
		s.await("a", "Running 3/3/3/0/0")
	}
	cleanedEarly.setPhase(corev1.PodSucceeded, "a0")
	cleanedEarly.remove("a0")
	// A replacement that is still waiting keeps this gang from being cleared before the restart.
	lostEarly.createPods("a3")
	lostEarly.remove("a0")
	cleanedEarly.await("a", "Running 2/2/2/0/0")
	lostEarly.await("a", "Degraded=True")

	controller.Kill()
	cleanedLate.setPhase(corev1.PodSucceeded, "a0")
	cleanedLate.remove("a0")
	lostEarly.remove("a3")
	failedLate.setPhase(corev1.PodFailed, "a0")
	startController(t, cluster)

	lostEarly.awaitDeleted("a1", "a2")
	failedLate.awaitDeleted("a1", "a2")
	expectSpared(t, map[string]site{"clean-up before the restart": cleanedEarly, "clean-up during it": cleanedLate})
	cleanedEarly.await("a", "Running 2/2/2/0/0 Scheduled=True")
	cleanedLate.await("a", "Degraded=Unknown MemberMissing")
}

// holdFirst runs meanwhile while the first request of a verb in the site is kept from the API server.
func (s site) holdFirst(proxy *testcluster.Proxy, verb string, trigger, meanwhile func()) {
	s.t.Helper()
	held, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	hold := sync.OnceFunc(func() { close(held) })
	defer proxy.Intercept(func(_ context.Context, r testcluster.Request) *apierrors.StatusError {
		if r.Namespace == s.namespace && r.Verb == verb {
			hold()
			<-release
		}
		return nil
	})()
	trigger()
	select {
	case <-held:
		meanwhile()
	case <-time.After(testcluster.Patience):
		s.t.Fatalf("the controller sent no %s", verb)
	}
}

func TestAStaleViewDeletesNothing(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	sites := map[string]site{}
	for name, change := range map[string]func(site){
		"repaired":      func(s site) { s.start("a3") },
		"scaled down":   func(s site) { s.patch(s.group("a", 0), `{"spec":{"minMember":2}}`) },
		"group deleted": func(s site) { must(t, s.Delete(t.Context(), s.group("a", 0))) },
		"policy changed": func(s site) {
			s.create(parse(t, "g", gangGroup+"spec: {podGroups: [{name: a}], memberLossPolicy: Keep}"))
		},
	} {
		s := runningSite(t)
		s.await("a", "Running")
		s.holdFirst(proxy, "list", func() { s.remove("a0") }, func() { change(s) })
		sites[name] = s
	}
	expectSpared(t, sites)
}

func TestANamesakeIsNotDeleted(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	s := runningSite(t)
	s.await("a", "Running")
	s.holdFirst(proxy, "delete", func() { s.remove("a0") }, func() {
		s.remove("a1")
		s.createPods("a1")
	})
	s.awaitDeleted("a2")
	letTimePass(t, cluster)
	if members, err := s.Members(t.Context(), s.namespace, "a"); err != nil || members[0].Name != "a1" {
		t.Errorf("the new a1 is gone (%v)", err)
	}
}

func TestARefusedDeletionIsRetried(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	s := runningSite(t)
	var deletions atomic.Int64
	proxy.Intercept(func(_ context.Context, r testcluster.Request) *apierrors.StatusError {
		if r.Namespace == s.namespace && r.Verb == "delete" && r.Name == "a2" && deletions.Add(1) <= 2 {
			return apierrors.NewInternalError(errors.New("injected"))
		}
		return nil
	})
	s.await("a", "Running")
	s.remove("a0")
	s.awaitDeleted("a1", "a2")
}
