package operators_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// group names the PodGroup of every replay.
const group = "train"

// replay stands in for an operator that is not run, by writing what its source says it writes.
type replay struct {
	*env

	// owner stands in for the operator's custom resource.
	owner metav1.OwnerReference
}

// newReplay starts with nodes of one GPU each.
func newReplay(t *testing.T, nodes int) *replay {
	e := newEnv(t, 0)
	e.AddNodes(nodes, 1)
	return &replay{env: e, owner: e.AddOwner()}
}

// own creates the operator's custom resource, and makes it the owner of what follows.
func (e *replay) own(apiVersion, kind, manifest string) *unstructured.Unstructured {
	e.Helper()
	object := &unstructured.Unstructured{}
	e.Must(yaml.Unmarshal([]byte(manifest), &object.Object))
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(e.Namespace)
	object.SetName(group)
	e.Create(object)
	e.owner = *metav1.NewControllerRef(object, object.GroupVersionKind())
	return object
}

func (e *replay) groupKey() client.ObjectKey {
	return client.ObjectKey{Namespace: e.Namespace, Name: group}
}

// podGroup returns the PodGroup as an operator builds it.
func (e *replay) podGroup(spec community.PodGroupSpec) *community.PodGroup {
	return &community.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: group, OwnerReferences: []metav1.OwnerReference{e.owner}},
		Spec:       spec,
	}
}

// member returns a pod of one GPU that the operator owns.
func (e *replay) member(name string) *corev1.Pod {
	pod := e.NewPod(name, group, 1)
	pod.OwnerReferences = []metav1.OwnerReference{e.owner}
	return pod
}

func (e *replay) awaitPhase(phase v1alpha1.Phase, running int32) {
	e.Helper()
	e.AwaitStatus(group, fmt.Sprintf("%s with %d running", phase, running), func(status v1alpha1.PodGroupStatus) bool {
		return status.Phase == phase && status.Running == running
	})
}

// awaitWaiting waits until the scheduler has told so many of the present pods why they wait,
// and checks that it has bound none but those that have ended or are ending.
func (e *replay) awaitWaiting(reason string, members int) {
	e.Helper()
	e.Eventually(func() error {
		told := map[types.UID]bool{}
		for _, event := range e.ListEvents(reason) {
			told[event.InvolvedObject.UID] = true
		}
		waiting := 0
		for _, pod := range e.ListPods() {
			switch {
			case pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
			case pod.Spec.NodeName != "":
				e.Fatalf("%s was bound, but should wait with reason %s", pod.Name, reason)
			case told[pod.UID]:
				waiting++
			}
		}
		if waiting < members {
			return fmt.Errorf("%d of %d members have a %s Event", waiting, members, reason)
		}
		return nil
	})
}
