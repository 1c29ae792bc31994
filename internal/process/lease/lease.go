// Package lease ties the life of a program's leader election Lease to that of its ServiceAccount.
//
// An uninstall takes a leader's rights away before its pod has stopped, so the leader cannot release its Lease.
// The chart cannot own the Lease either, since Helm refuses to take over one that a running replica has made.
// With the ServiceAccount as its owner, the Lease is deleted by Kubernetes' garbage collector.
package lease

import (
	"context"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

// timeout bounds how long a replica's start waits for Adopt.
const timeout = 5 * time.Second

// Adopt makes the caller's ServiceAccount an owner of the Lease, and creates that without a holder if it is missing.
// It does nothing unless the caller is a ServiceAccount of the Lease's namespace. A failure is only logged, since
// leader election works without an owner.
func Adopt(ctx context.Context, kube kubernetes.Interface, name types.NamespacedName) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := adopt(ctx, kube, name); err != nil {
		klog.FromContext(ctx).Error(err, "The Lease may be left behind by an uninstall", "lease", name)
	}
}

func adopt(ctx context.Context, kube kubernetes.Interface, name types.NamespacedName) error {
	review, err := kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("ask who this replica is: %w", err)
	}
	owner, found := accountOf(review.Status.UserInfo, name.Namespace)
	if !found {
		return nil
	}
	// The leader renews the Lease meanwhile, and other replicas may start too.
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	leases := kube.CoordinationV1().Leases(name.Namespace)
	if err := retry.OnError(retry.DefaultRetry, lostRace, func() error { return setOwner(ctx, leases, name.Name, owner) }); err != nil {
		return fmt.Errorf("make the ServiceAccount %s an owner: %w", owner.Name, err)
	}
	return nil
}

// accountOf returns a reference to the ServiceAccount that user is, if that is in the namespace.
// The garbage collector takes an owner in another namespace for a deleted one.
func accountOf(user authenticationv1.UserInfo, namespace string) (metav1.OwnerReference, bool) {
	home, account, err := serviceaccount.SplitUsername(user.Username)
	if err != nil || home != namespace || user.UID == "" {
		return metav1.OwnerReference{}, false
	}
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ServiceAccount", Name: account, UID: types.UID(user.UID)}, true
}

func setOwner(ctx context.Context, leases coordinationclient.LeaseInterface, name string, owner metav1.OwnerReference) error {
	lease, err := leases.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{owner}}}
		_, err = leases.Create(ctx, lease, metav1.CreateOptions{})
		return err
	}
	if err != nil || slices.Contains(lease.OwnerReferences, owner) {
		return err
	}
	lease.OwnerReferences = append(lease.OwnerReferences, owner)
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}
