package queue

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"
)

// perStorageClass is between the name of a StorageClass and a resource, where a quota limits that for one class.
const perStorageClass = ".storageclass.storage.k8s.io/"

// storageOf returns the entries of a quota's list that are about PersistentVolumeClaims.
func storageOf(list corev1.ResourceList) corev1.ResourceList {
	return quota.Mask(list, slices.DeleteFunc(quota.ResourceNames(list), func(name corev1.ResourceName) bool {
		isCount := strings.HasSuffix(string(name), string(corev1.ResourcePersistentVolumeClaims))
		return !isCount && !strings.HasSuffix(string(name), string(corev1.ResourceRequestsStorage))
	}))
}

// describeRefusedStorage says how a quota would keep the members that placeholders stand for from their own volumes, or returns "".
// Their controller could then never create them.
func (q *Quotas) describeRefusedStorage(e *entry, use *quotaUse) string {
	limits := storageOf(use.object.Spec.Hard)
	if len(limits) == 0 || !startsWhole(e) {
		return ""
	}
	speakers := slices.DeleteFunc(slices.Collect(e.all), func(m *member) bool { return !m.pending() && !m.onNode() })
	if len(speakers) == 0 {
		return ""
	}
	var needed corev1.ResourceList
	for i, share := range e.quorum.Groups {
		if share.Expected == 0 {
			continue
		}
		for member := range placeholdersFor(e, i, share.Expected, speakers[0].pod).Each {
			needed = quota.Add(needed, q.newStorageOf(member.Pod))
		}
	}
	left := quota.SubtractWithNonNegativeResult(limits, use.storageUsed)
	name := firstExceeded(quota.Mask(needed, quota.ResourceNames(limits)), left)
	if name == "" {
		return ""
	}
	return fmt.Sprintf("ResourceQuota %s has %s %s left, and the volumes that have yet to be created need %s", use.object.Name, new(left[name]), name, new(needed[name]))
}

// newStorageOf returns what those of a placeholder's own claims count for that do not exist.
func (q *Quotas) newStorageOf(pod *corev1.Pod) (usage corev1.ResourceList) {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	for _, v := range pod.Spec.Volumes {
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		claim := v.Ephemeral.VolumeClaimTemplate
		if q.hasVolumeClaim(types.NamespacedName{Namespace: pod.Namespace, Name: claim.Name}) {
			continue
		}
		size := claim.Spec.Resources.Requests[corev1.ResourceStorage]
		own := corev1.ResourceList{
			corev1.ResourcePersistentVolumeClaims:            one,
			"count/" + corev1.ResourcePersistentVolumeClaims: one,
			corev1.ResourceRequestsStorage:                   size,
		}
		if class := claim.Spec.StorageClassName; class != nil {
			prefix := corev1.ResourceName(*class + perStorageClass)
			own[prefix+corev1.ResourcePersistentVolumeClaims] = one
			own[prefix+corev1.ResourceRequestsStorage] = size
		}
		usage = quota.Add(usage, own)
	}
	return usage
}
