package queue

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// quotaUses follows the ResourceQuotas, and how much of each the pods use.
//
// It counts that itself. A quota's status shows a new pod before or after the pod's own event does, and in between
// the pod and the room that was held for it would both be charged.
type quotaUses struct {
	usageOf     func(*corev1.ResourceQuota, *corev1.Pod) corev1.ResourceList
	byNamespace map[string]map[string]*quotaUse
	// changed holds the namespaces whose quotas or use have changed since the last review.
	changed sets.Set[string]
}

// quotaUse is one ResourceQuota.
type quotaUse struct {
	object *corev1.ResourceQuota
	// used is the sum of byPod.
	used  corev1.ResourceList
	byPod map[types.UID]corev1.ResourceList
	// storageUsed is from the quota's status, since the queue sees no PersistentVolumeClaims.
	storageUsed corev1.ResourceList
}

func newQuotaUses(usageOf func(*corev1.ResourceQuota, *corev1.Pod) corev1.ResourceList) *quotaUses {
	return &quotaUses{usageOf: usageOf, byNamespace: map[string]map[string]*quotaUse{}, changed: sets.New[string]()}
}

// set records the named ResourceQuota as it is now, with nil if it is gone. pods are all that have not ended.
func (qs *quotaUses) set(name types.NamespacedName, object *corev1.ResourceQuota, pods map[types.UID]*corev1.Pod) {
	all := qs.byNamespace
	old := all[name.Namespace][name.Name]
	if old != nil && object != nil && equality.Semantic.DeepEqual(old.object.Spec, object.Spec) {
		if used := storageOf(object.Status.Used); !quota.Equals(used, old.storageUsed) {
			old.storageUsed = used
			qs.changed.Insert(name.Namespace)
		}
		return
	}
	qs.changed.Insert(name.Namespace)
	if object == nil {
		delete(all[name.Namespace], name.Name)
		if len(all[name.Namespace]) == 0 {
			delete(all, name.Namespace)
		}
		return
	}
	use := &quotaUse{object: object, byPod: map[types.UID]corev1.ResourceList{}, storageUsed: storageOf(object.Status.Used)}
	for _, pod := range pods {
		if pod.Namespace == name.Namespace {
			use.set(pod.UID, qs.usageOf(object, pod))
		}
	}
	if all[name.Namespace] == nil {
		all[name.Namespace] = map[string]*quotaUse{}
	}
	all[name.Namespace][name.Name] = use
}

// charge counts a pod as it is now. One that has ended or gone counts for nothing.
func (qs *quotaUses) charge(pod *corev1.Pod, gone bool) {
	for _, use := range qs.byNamespace[pod.Namespace] {
		var usage corev1.ResourceList
		if !gone && !gang.Ended(pod) {
			usage = qs.usageOf(use.object, pod)
		}
		if !quota.Equals(usage, use.byPod[pod.UID]) {
			use.set(pod.UID, usage)
			qs.changed.Insert(pod.Namespace)
		}
	}
}

func (u *quotaUse) set(pod types.UID, usage corev1.ResourceList) {
	u.used = quota.Add(quota.Subtract(u.used, u.byPod[pod]), usage)
	delete(u.byPod, pod)
	if len(usage) > 0 {
		u.byPod[pod] = usage
	}
}

// left returns how much more the quota admits.
func (u *quotaUse) left() corev1.ResourceList {
	return quota.SubtractWithNonNegativeResult(u.object.Spec.Hard, u.used)
}

// in returns a namespace's quotas, sorted by name.
func (qs *quotaUses) in(namespace string) []*quotaUse {
	return slices.SortedFunc(maps.Values(qs.byNamespace[namespace]), func(a, b *quotaUse) int { return cmp.Compare(a.object.Name, b.object.Name) })
}

// firstExceeded returns the first resource of which more is needed than is left, or "".
func firstExceeded(needed, left corev1.ResourceList) corev1.ResourceName {
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		if amount := needed[name]; amount.Cmp(left[name]) > 0 {
			return name
		}
	}
	return ""
}
