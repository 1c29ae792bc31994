package dra

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Leftovers returns the claims that an earlier attempt has left with devices for nobody but members, which are all pending.
// A claim for extended resources is left over even without devices, since the plugin refuses a pod that has one.
func (p *Picture) Leftovers(members []*corev1.Pod) (claims []types.NamespacedName) {
	if !slices.ContainsFunc(members, usesClaims) && p.cluster == nil {
		return nil
	}
	found := sets.New[types.NamespacedName]()
	uids := uidsOf(members)
	for _, member := range members {
		for _, name := range ClaimsOf(member) {
			if claim, err := p.sources.Claims.Get(name.Namespace, name.Name); err == nil && onlyFor(claim, uids) {
				found.Insert(name)
			}
		}
		if p.cluster != nil {
			for _, claim := range p.cluster.extended[member.UID] {
				found.Insert(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
			}
		}
	}
	return found.UnsortedList()
}

// Unused is a claim that serves only pods without a node.
type Unused struct {
	Claim types.NamespacedName
	Pods  []*corev1.Pod
	// Extended is set if a scheduler has made it for the extended resources of its one pod. No later cycle can use it.
	Extended bool
}

// Unused returns all such claims, including those of pods that are about to bind. It is safe for concurrent use.
func (d *Devices) Unused() (unused []Unused) {
	if !d.Enabled() {
		return nil
	}
	claims, _ := d.Live.List() // It reads a cache, and cannot fail.
	for _, claim := range claims {
		pods := d.unboundUsers(claim)
		if len(pods) > 0 && (isExtended(claim) || onlyFor(claim, uidsOf(pods))) {
			unused = append(unused, Unused{types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, pods, isExtended(claim)})
		}
	}
	return unused
}

// unboundUsers returns the pods without a node that a claim is reserved for, or was made for.
func (d *Devices) unboundUsers(claim *resourcev1.ResourceClaim) (pods []*corev1.Pod) {
	users := claim.Status.ReservedFor
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil && isExtended(claim) {
		users = []resourcev1.ResourceClaimConsumerReference{{Name: owner.Name, UID: owner.UID}}
	}
	for _, user := range users {
		if pod, err := d.pods.Pods(claim.Namespace).Get(user.Name); err == nil && pod.UID == user.UID && pod.Spec.NodeName == "" {
			pods = append(pods, pod)
		}
	}
	return pods
}

func uidsOf(pods []*corev1.Pod) sets.Set[types.UID] {
	uids := make(sets.Set[types.UID], len(pods))
	for _, pod := range pods {
		uids.Insert(pod.UID)
	}
	return uids
}

// onlyFor reports whether claim has devices that can be taken away, and is reserved for none but these pods.
// One that no scheduler has allocated is left alone, unless it ties its pods to some nodes.
func onlyFor(claim *resourcev1.ResourceClaim, pods sets.Set[types.UID]) bool {
	allocation := claim.Status.Allocation
	if allocation == nil {
		return false
	}
	mayBeReleased := slices.Contains(claim.Finalizers, resourcev1.Finalizer) || allocation.NodeSelector != nil
	return mayBeReleased &&
		!slices.ContainsFunc(claim.Status.ReservedFor, func(c resourcev1.ResourceClaimConsumerReference) bool { return !pods.Has(c.UID) })
}
