package dra

import (
	"context"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
)

// ForOldAllocations returns a client with which the DynamicResources plugin can reserve a claim that a scheduler older than 1.36
// has allocated. Such an allocation has no time. The plugin adds one, and the API server refuses any change to an allocation.
func ForOldAllocations(client kubernetes.Interface) kubernetes.Interface { return clientset{client} }

type (
	clientset     struct{ kubernetes.Interface }
	resourceGroup struct {
		resourceclient.ResourceV1Interface
	}
	claimClient struct {
		resourceclient.ResourceClaimInterface
	}
)

func (c clientset) ResourceV1() resourceclient.ResourceV1Interface {
	return resourceGroup{c.Interface.ResourceV1()}
}

func (g resourceGroup) ResourceClaims(namespace string) resourceclient.ResourceClaimInterface {
	return claimClient{g.ResourceV1Interface.ResourceClaims(namespace)}
}

func (c claimClient) UpdateStatus(ctx context.Context, claim *resourcev1.ResourceClaim, options metav1.UpdateOptions) (*resourcev1.ResourceClaim, error) {
	updated, err := c.ResourceClaimInterface.UpdateStatus(ctx, claim, options)
	if !apierrors.IsInvalid(err) || claim.Status.Allocation == nil {
		return updated, err
	}
	claim = claim.DeepCopy()
	claim.Status.Allocation.AllocationTimestamp = nil
	return c.ResourceClaimInterface.UpdateStatus(ctx, claim, options)
}
