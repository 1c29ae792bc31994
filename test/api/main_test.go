// Package api_test checks the CRDs and the controller against a real API server. No scheduler runs:
// the tests bind pods and set their phases themselves. A controller serves every namespace, so tests take turns.
package api_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

var (
	cluster    *testcluster.Cluster
	namespaces atomic.Int64
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if cluster, err = testcluster.Start(context.Background(), testcluster.Options{}); err != nil {
		return err
	}
	defer func() { cluster.Stop(err != nil) }()
	if m.Run() != 0 {
		return fmt.Errorf("logs are in %s", cluster.Dir)
	}
	return cluster.Check()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startController returns a ready controller that runs until the test ends.
func startController(t *testing.T, c *testcluster.Cluster, flags ...string) *testcluster.Component {
	t.Helper()
	controller, err := c.StartController(flags...)
	must(t, err)
	t.Cleanup(controller.Kill)
	must(t, controller.Ready(t.Context()))
	return controller
}

func startProxiedController(t *testing.T, c *testcluster.Cluster) (*testcluster.Component, *testcluster.Proxy) {
	t.Helper()
	proxy, err := c.StartProxy()
	must(t, err)
	t.Cleanup(proxy.Close)
	return startController(t, c, "--kubeconfig="+proxy.Kubeconfig), proxy
}

// site is a namespace of a test's own. A pod's group is the first letter of its name.
type site struct {
	*testcluster.Cluster
	t         *testing.T
	namespace string
}

func newSite(t *testing.T, c *testcluster.Cluster) site {
	t.Helper()
	s := site{Cluster: c, t: t, namespace: fmt.Sprint("site-", namespaces.Add(1))}
	must(t, c.CreateNamespace(t.Context(), s.namespace))
	return s
}

func (s site) create(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		object.SetNamespace(s.namespace)
		must(s.t, s.Create(s.t.Context(), object))
	}
}

func (s site) group(name string, minMember int32) *schedulingv1alpha1.PodGroup {
	return testcluster.PodGroup(s.namespace, name, minMember)
}

func (s site) pod(name string) *corev1.Pod { return testcluster.Member(s.namespace, name, name[:1], 0) }

func (s site) patch(object client.Object, patch string) {
	s.t.Helper()
	must(s.t, s.Patch(s.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (s site) createPods(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.create(s.pod(name))
	}
}

func (s site) bind(names ...string) {
	s.t.Helper()
	for _, name := range names {
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Name: "node"}}
		must(s.t, s.Kube.CoreV1().Pods(s.namespace).Bind(s.t.Context(), binding, metav1.CreateOptions{}))
	}
}

func (s site) setPhase(phase corev1.PodPhase, names ...string) {
	s.t.Helper()
	for _, name := range names {
		must(s.t, s.SetPhase(s.t.Context(), s.pod(name), phase))
	}
}

func (s site) start(names ...string) {
	s.t.Helper()
	s.createPods(names...)
	s.bind(names...)
	s.setPhase(corev1.PodRunning, names...)
}

func (s site) remove(names ...string) {
	s.t.Helper()
	for _, name := range names {
		must(s.t, s.Delete(s.t.Context(), s.pod(name), client.GracePeriodSeconds(0)))
	}
}

func (s site) setCondition(c corev1.PodCondition, names ...string) {
	s.t.Helper()
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q,"reason":%q,"message":%q}]}}`, c.Type, c.Status, c.Reason, c.Message)
	for _, name := range names {
		must(s.t, s.Status().Patch(s.t.Context(), s.pod(name), client.RawPatch(types.StrategicMergePatchType, patch)))
	}
}

// await waits for a PodGroup's status to contain each of the fragments, in the form
// "Running 3/3/3/0/0 Scheduled=True Scheduled: message", where the numbers are members, scheduled, running, succeeded and failed.
func (s site) await(name string, fragments ...string) {
	s.t.Helper()
	pg := s.group(name, 0)
	s.awaitObject(pg, fragments, func() string {
		st := pg.Status
		return fmt.Sprintf("%s %d/%d/%d/%d/%d%s", st.Phase, st.Members, st.Scheduled, st.Running, st.Succeeded, st.Failed, describe(st.Conditions))
	})
}

// awaitGang is like await. The numbers are the ready and the listed groups.
func (s site) awaitGang(name string, fragments ...string) {
	s.t.Helper()
	gg := testcluster.GangGroup(s.namespace, name)
	s.awaitObject(gg, fragments, func() string {
		return fmt.Sprintf("%s %d/%d%s", gg.Status.Phase, gg.Status.ReadyGroups, gg.Status.Groups, describe(gg.Status.Conditions))
	})
}

func (s site) awaitObject(object client.Object, fragments []string, summary func() string) {
	s.t.Helper()
	must(s.t, testcluster.Eventually(s.t.Context(), func() error {
		if err := s.Get(s.t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		for _, fragment := range fragments {
			if got := summary(); !strings.Contains(got, fragment) {
				return fmt.Errorf("the status of %s/%s is %q, which lacks %q", s.namespace, object.GetName(), got, fragment)
			}
		}
		return nil
	}))
}

func describe(conditions []metav1.Condition) (text string) {
	for _, kind := range []string{schedulingv1alpha1.ConditionScheduled, schedulingv1alpha1.ConditionDegraded} {
		if c := meta.FindStatusCondition(conditions, kind); c != nil {
			text += fmt.Sprintf(" %s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message)
		}
	}
	return text
}

// letTimePass returns once the controller has answered several changes in turn, in another namespace.
// What it has not done by then, it is not about to do.
func letTimePass(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	s := newSite(t, c)
	s.create(s.group("t", 1))
	s.await("t", "Pending")
	s.start("t0")
	s.await("t", "Running")
	s.setPhase(corev1.PodSucceeded, "t0")
	s.await("t", "Finished")
}
