// Package dedupe keeps one copy of what the pods of a workload have in common. They come from one template,
// so that is most of each pod. On the benchmark many-small-gangs, the scheduler's peak memory is 217 MiB with it and 313 MiB without
// (medians of three runs).
package dedupe

import (
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// recentWorkloads is how many workloads can take turns in a watch, and still find their own last pod.
const recentWorkloads = 512

// Pods remembers the last pod of each recent workload. It is not safe for concurrent use.
type Pods struct {
	byWorkload *lru.Cache
	// last serves a pod that is the first of its workload.
	last *corev1.Pod
}

// New returns a Pods that has seen none.
func New() *Pods { return &Pods{byWorkload: lru.New(recentWorkloads), last: &corev1.Pod{}} }

// Share drops pod's managedFields, and makes it use an earlier pod's memory wherever the two are equal. Nobody else may
// have pod yet, and afterwards nobody may change what it points to. A second call with the same pod does nothing.
// namesake, unless nil, is a whole pod that has had the same name, and most often an earlier version of pod.
func (p *Pods) Share(pod, namesake *corev1.Pod) {
	// An informer can transform a pod twice, and by then parts of it belong to pods that are being read.
	// No decoder returns a list that is empty and not nil, so that marks a pod as done.
	if pod.ManagedFields != nil && len(pod.ManagedFields) == 0 {
		return
	}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{}
	workload := pod.Labels[schedulingv1alpha1.PodGroupLabel]
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		workload = string(owner.UID)
	}
	sibling := p.last
	if known, found := p.byWorkload.Get(workload); found {
		sibling = known.(*corev1.Pod)
	}
	shareParts(&pod.ObjectMeta, &sibling.ObjectMeta)
	shareParts(&pod.Status, &sibling.Status)
	if sameSpec(pod, namesake) {
		node := pod.Spec.NodeName
		pod.Spec = namesake.Spec
		pod.Spec.NodeName = node
	} else {
		shareParts(&pod.Spec, &sibling.Spec)
	}
	p.byWorkload.Add(workload, pod)
	p.last = pod
}

// sameSpec saves comparing the specs of two versions of a pod. The API server raises the generation with each change to a spec but a bind.
func sameSpec(pod, other *corev1.Pod) bool {
	return other != nil && pod.UID == other.UID && pod.Generation > 0 && pod.Generation == other.Generation
}

func shareParts[T any](own, other *T) {
	share(reflect.ValueOf(own).Elem(), reflect.ValueOf(other).Elem())
}

// share reports whether own and other are equal, and replaces each part of own that is with that of other.
func share(own, other reflect.Value) (equal bool) {
	switch own.Kind() {
	case reflect.Struct:
		return shareFields(own, other)
	case reflect.Pointer:
		if own.IsNil() || other.IsNil() {
			return own.IsNil() == other.IsNil()
		}
		equal = share(own.Elem(), other.Elem())
	case reflect.Slice:
		equal = own.Len() == other.Len() && own.IsNil() == other.IsNil()
		for i := range min(own.Len(), other.Len()) {
			equal = share(own.Index(i), other.Index(i)) && equal
		}
	case reflect.Map:
		equal = own.IsNil() == other.IsNil() && equalMaps(own, other)
	case reflect.String:
		equal = own.String() == other.String()
	default:
		return own.Equal(other)
	}
	if equal {
		own.Set(other)
	}
	return equal
}

// shareFields takes a private field to differ, and does not read it. A Quantity writes to one when it is printed, so it must have one owner.
func shareFields(own, other reflect.Value) (equal bool) {
	equal = true
	for i := range own.NumField() {
		field := own.Field(i)
		equal = field.CanSet() && share(field, other.Field(i)) && equal
	}
	return equal
}

// equalMaps knows the two types of map that a pod has. A Quantity in a map can only be copied, so it is safe to share.
func equalMaps(own, other reflect.Value) bool {
	switch m := own.Interface().(type) {
	case map[string]string:
		return maps.Equal(m, other.Interface().(map[string]string))
	case corev1.ResourceList:
		return maps.Equal(m, other.Interface().(corev1.ResourceList))
	}
	return false
}
