package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const parallelReleases = 16

// Releaser takes devices away from members that have been given them and then were not bound. Nothing else
// would, and two gangs that each held on to some could wait for each other for ever.
type Releaser struct {
	client  kubernetes.Interface
	devices *Devices
}

// NewReleaser returns a releaser that writes through client.
func NewReleaser(client kubernetes.Interface, devices *Devices) Releaser {
	return Releaser{client: client, devices: devices}
}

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

// Release is for claims that serve none but these members.
// It only logs a failure, because the gang's next plan finds the claim again.
func (r Releaser) Release(ctx context.Context, claims []types.NamespacedName, members []*corev1.Pod) {
	if !r.devices.Enabled() {
		return
	}
	errs := make([]error, len(claims))
	workqueue.ParallelizeUntil(ctx, parallelReleases, len(claims), func(i int) { errs[i] = r.release(ctx, claims[i], members) })
	if err := errors.Join(errs...); err != nil {
		klog.FromContext(ctx).Error(err, "Devices stay with members that are not bound")
	}
}

// release empties the named claim if it serves none but members, and deletes it if it is for extended resources.
func (r Releaser) release(ctx context.Context, name types.NamespacedName, members []*corev1.Pod) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		claims := r.client.ResourceV1().ResourceClaims(name.Namespace)
		claim, err := claims.Get(ctx, name.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !isExtended(claim) && !onlyFor(claim, uidsOf(members)) {
			return nil
		}
		if bound, err := r.hasBoundUser(ctx, claim, members); bound || err != nil {
			return err
		}
		if isExtended(claim) {
			return r.delete(ctx, claim)
		}
		claim.Status = resourcev1.ResourceClaimStatus{}
		if claim, err = claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{}); err == nil {
			// The next attempt must not take the claim for allocated. This fails only if the informer has been quicker.
			_ = r.devices.manager.ResourceClaims().AssumeClaimAfterAPICall(claim)
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("release ResourceClaim %s: %w", name, err)
	}
	return nil
}

// hasBoundUser asks the API server, because a bind may have happened that the informer has yet to show.
func (r Releaser) hasBoundUser(ctx context.Context, claim *resourcev1.ResourceClaim, members []*corev1.Pod) (bool, error) {
	for _, member := range members {
		if !metav1.IsControlledBy(claim, member) && !slices.Contains(ClaimsOf(member), types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}) {
			continue
		}
		pod, err := r.client.CoreV1().Pods(member.Namespace).Get(ctx, member.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return false, err
		case pod.UID == member.UID && pod.Spec.NodeName != "":
			return true, nil
		}
	}
	return false, nil
}

func (r Releaser) delete(ctx context.Context, claim *resourcev1.ResourceClaim) error {
	claims := r.client.ResourceV1().ResourceClaims(claim.Namespace)
	claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(finalizer string) bool { return finalizer == resourcev1.Finalizer })
	if _, err := claims.Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
		return err
	}
	return claims.Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
}
