package podgroup

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/controller/grouper"
	"github.com/lockstep-scheduler/lockstep/internal/controller/runs"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// storedPod is how the informer stores a pod. Even an empty corev1.Pod is much larger.
type storedPod struct {
	name    types.NamespacedName
	uid     types.UID
	version string
	// member is nil for a pod that is none. The tracker keeps the same copy.
	member   *gang.Member
	facts    runs.Facts
	template source.TemplateChoice
	// derived is zero unless the pod's group is made from its workload, and the pod has not ended.
	derived unique.Handle[grouper.Pod]
}

// GetObjectMeta lets the informer read the pod's key and version.
func (p *storedPod) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.name.Namespace, Name: p.name.Name, UID: p.uid, ResourceVersion: p.version}
}

func (o Options) memberOf(pod *corev1.Pod) *gang.Member {
	group, _ := source.GroupOf(pod)
	return new(source.MemberOf(pod, group, slices.Contains(o.SchedulerNames, pod.Spec.SchedulerName)))
}

// store keeps only the name of a pod that is no member.
func (o Options) store(pod *corev1.Pod) *storedPod {
	stored := &storedPod{name: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, uid: pod.UID, version: pod.ResourceVersion}
	if !source.IsMember(pod) {
		return stored
	}
	stored.member = o.memberOf(pod)
	stored.facts = runs.FactsOf(pod, stored.member)
	stored.template = source.TemplateChoiceOf(pod)
	if derived, counts := grouper.PodOf(pod, stored.member.Ours); counts {
		stored.derived = unique.Make(derived)
	}
	return stored
}

// trim is the informers' transform. A status update ignores metadata, so groups can do without their bulkiest.
func (o Options) trim(obj any) (any, error) {
	switch obj := obj.(type) {
	case *corev1.Pod:
		return o.store(obj), nil
	case *corev1.Node:
		return storeNode(obj), nil
	case *resourcev1.ResourceClaim:
		return storeClaim(obj), nil
	case metav1.Object:
		obj.SetManagedFields(nil)
		obj.SetAnnotations(nil)
	}
	return obj, nil
}
