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

// Release is for claims that serve none but these members, and reports whether all went well.
// It only logs a failure, because the claim is found again.
func (r Releaser) Release(ctx context.Context, claims []types.NamespacedName, members []*corev1.Pod) bool {
	if !r.devices.Enabled() {
		return true
	}
	users := indexUsers(members)
	errs := make([]error, len(claims))
	workqueue.ParallelizeUntil(ctx, parallelReleases, len(claims), func(i int) { errs[i] = r.release(ctx, claims[i], users) })
	err := errors.Join(errs...)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Devices stay with members that are not bound")
	}
	return err == nil
}

// claimUsers finds those of some members that use a claim.
type claimUsers struct {
	byUID   map[types.UID]*corev1.Pod
	byClaim map[types.NamespacedName][]*corev1.Pod
}

func indexUsers(members []*corev1.Pod) claimUsers {
	users := claimUsers{byUID: map[types.UID]*corev1.Pod{}, byClaim: map[types.NamespacedName][]*corev1.Pod{}}
	for _, member := range members {
		users.byUID[member.UID] = member
		for _, name := range ClaimsOf(member) {
			users.byClaim[name] = append(users.byClaim[name], member)
		}
	}
	return users
}

func (u claimUsers) of(claim *resourcev1.ResourceClaim) []*corev1.Pod {
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil && isExtended(claim) && u.byUID[owner.UID] != nil {
		return []*corev1.Pod{u.byUID[owner.UID]}
	}
	return u.byClaim[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}]
}

// release empties the named claim if it serves none but users, and deletes it if it is for extended resources.
func (r Releaser) release(ctx context.Context, name types.NamespacedName, users claimUsers) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		claims := r.client.ResourceV1().ResourceClaims(name.Namespace)
		claim, err := claims.Get(ctx, name.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		members := users.of(claim)
		if !isExtended(claim) && !onlyFor(claim, uidsOf(members)) {
			return nil
		}
		if bound, err := r.anyIsBound(ctx, members); bound || err != nil {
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

// anyIsBound asks the API server, because a bind may have happened that the informer has yet to show.
func (r Releaser) anyIsBound(ctx context.Context, members []*corev1.Pod) (bool, error) {
	for _, member := range members {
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
