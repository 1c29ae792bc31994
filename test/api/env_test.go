package api_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// env is a fixture whose test does the work of the scheduler, and of the kubelet of manualNode.
// It refers to pods by name, and a pod's group is the first letter of its name.
type env struct {
	*testing.T
	*fixture.Fixture
}

func newEnv(t *testing.T, c *testcluster.Cluster) *env {
	t.Helper()
	return &env{T: t, Fixture: fixture.New(t, c)}
}

func (e *env) group(name string, minMember int32) *schedulingv1alpha1.PodGroup {
	return testcluster.PodGroup(e.Namespace, name, minMember)
}

func (e *env) pod(name string) *corev1.Pod { return testcluster.Member(e.Namespace, name, name[:1], 0) }

func (e *env) createPods(names ...string) {
	e.Helper()
	for _, name := range names {
		e.Create(e.pod(name))
	}
}

func (e *env) bind(names ...string) {
	e.Helper()
	e.bindTo(manualNode, names...)
}

func (e *env) bindTo(node string, names ...string) {
	e.Helper()
	for _, name := range names {
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Name: node}}
		e.Must(e.Cluster.Kube.CoreV1().Pods(e.Namespace).Bind(e.Context(), binding, metav1.CreateOptions{}))
	}
}

func (e *env) setPhaseOf(phase corev1.PodPhase, names ...string) {
	e.Helper()
	for _, name := range names {
		e.SetPhase(phase, e.pod(name))
	}
}

func (e *env) start(names ...string) {
	e.Helper()
	e.createPods(names...)
	e.bind(names...)
	e.setPhaseOf(corev1.PodRunning, names...)
}

func (e *env) remove(names ...string) {
	e.Helper()
	for _, name := range names {
		e.Delete(e.pod(name), client.GracePeriodSeconds(0))
	}
}

// reportNoRoom writes into a gang's status what the scheduler would.
func (e *env) reportNoRoom(gang client.Object, message string, unplaceable types.UID) {
	e.Helper()
	patch := fmt.Appendf(nil, `{"status":{"scheduler":{"reason":"Unschedulable","message":%q,"unplaceableMember":%q}}}`, message, unplaceable)
	e.Must(e.Cluster.Status().Patch(e.Context(), gang, client.RawPatch(types.MergePatchType, patch)))
}

func (e *env) setCondition(c corev1.PodCondition, names ...string) {
	e.Helper()
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q,"reason":%q,"message":%q}]}}`, c.Type, c.Status, c.Reason, c.Message)
	for _, name := range names {
		e.Must(e.Cluster.Status().Patch(e.Context(), e.pod(name), client.RawPatch(types.StrategicMergePatchType, patch)))
	}
}
