package operators_test

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// group names the PodGroup of every replay.
const group = "train"

// replay is one job, in a namespace and on nodes of its own.
type replay struct {
	*testing.T

	namespace string
	nodes     int
	// owner stands in for the operator's custom resource.
	owner metav1.OwnerReference
}

// newReplay starts with nodes of one GPU each.
func newReplay(t *testing.T, nodes int) *replay {
	t.Parallel()
	r := &replay{T: t, namespace: strings.ToLower(strings.TrimPrefix(t.Name(), "Test"))}
	r.must(cluster.CreateNamespace(t.Context(), r.namespace))
	job := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: group}}
	r.create(job)
	r.owner = *metav1.NewControllerRef(job, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	for range nodes {
		r.addNode()
	}
	return r
}

func (r *replay) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *replay) eventually(check func() error) {
	r.Helper()
	r.must(testcluster.Eventually(r.Context(), check))
}

func (r *replay) create(objects ...client.Object) {
	r.Helper()
	for _, object := range objects {
		r.must(cluster.Create(r.Context(), object))
	}
}

func (r *replay) patch(object client.Object, patch string) {
	r.Helper()
	r.must(cluster.Patch(r.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (r *replay) groupKey() client.ObjectKey {
	return client.ObjectKey{Namespace: r.namespace, Name: group}
}

func (r *replay) addNode() {
	r.nodes++
	r.create(testcluster.Node(fmt.Sprintf("%s-%d", r.namespace, r.nodes), 1, map[string]string{"replay": r.namespace}))
}

// podGroup returns the PodGroup as an operator builds it.
func (r *replay) podGroup(spec community.PodGroupSpec) *community.PodGroup {
	return &community.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: group, OwnerReferences: []metav1.OwnerReference{r.owner}},
		Spec:       spec,
	}
}

// member returns a pod of one GPU that the operator owns.
func (r *replay) member(name string) *corev1.Pod {
	pod := testcluster.Member(r.namespace, name, group, 1)
	pod.OwnerReferences = []metav1.OwnerReference{r.owner}
	pod.Spec.NodeSelector = map[string]string{"replay": r.namespace}
	return pod
}

// job returns an Indexed Job of members.
func (r *replay) job(name string, pods int32) *batchv1.Job {
	member := r.member("")
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name, OwnerReferences: member.OwnerReferences},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion), Completions: &pods, Parallelism: &pods,
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: member.Labels}, Spec: member.Spec},
		},
	}
}

func (r *replay) pods() []corev1.Pod {
	r.Helper()
	var pods corev1.PodList
	r.must(cluster.List(r.Context(), &pods, client.InNamespace(r.namespace)))
	return pods.Items
}

func (r *replay) deletePods() {
	r.Helper()
	r.must(cluster.DeleteAllOf(r.Context(), &corev1.Pod{}, client.InNamespace(r.namespace)))
}

func (r *replay) end(phase corev1.PodPhase, pods ...corev1.Pod) {
	r.Helper()
	for _, pod := range pods {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": {"phase": %q}}`, phase))
		r.must(cluster.Status().Patch(r.Context(), &pod, patch))
	}
}

func (r *replay) awaitStatus(want string, holds func(v1alpha1.PodGroupStatus) bool) {
	r.Helper()
	r.eventually(func() error {
		var podGroup v1alpha1.PodGroup
		r.must(cluster.Get(r.Context(), r.groupKey(), &podGroup))
		if podGroup.Status.ObservedGeneration != podGroup.Generation || !holds(podGroup.Status) {
			return fmt.Errorf("want %s, but the status is %+v", want, podGroup.Status)
		}
		return nil
	})
}

func (r *replay) awaitPhase(phase v1alpha1.Phase, running int32) {
	r.Helper()
	r.awaitStatus(fmt.Sprintf("%s with %d running", phase, running), func(status v1alpha1.PodGroupStatus) bool {
		return status.Phase == phase && status.Running == running
	})
}

func (r *replay) awaitIncomplete(message string) {
	r.Helper()
	const reason = v1alpha1.ReasonWaitingForMembers
	r.awaitStatus(reason+" "+message, func(status v1alpha1.PodGroupStatus) bool {
		condition := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionScheduled)
		return condition != nil && condition.Reason == reason && strings.Contains(condition.Message, message)
	})
}

// awaitWaiting waits until the scheduler has told so many of the present pods why they wait,
// and checks that it has bound none but those that have ended or are ending.
func (r *replay) awaitWaiting(reason string, members int) {
	r.Helper()
	r.eventually(func() error {
		var events corev1.EventList
		r.must(cluster.List(r.Context(), &events, client.InNamespace(r.namespace), client.MatchingFields{"reason": reason}))
		told := map[types.UID]bool{}
		for _, event := range events.Items {
			told[event.InvolvedObject.UID] = true
		}
		waiting := 0
		for _, pod := range r.pods() {
			switch {
			case pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
			case pod.Spec.NodeName != "":
				r.Fatalf("%s was bound, but should wait with reason %s", pod.Name, reason)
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
