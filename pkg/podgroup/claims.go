package podgroup

import (
	"cmp"
	"context"
	"sync/atomic"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/controller/runs"
)

// storedClaim is how the informer stores a ResourceClaim.
type storedClaim struct {
	meta  metav1.ObjectMeta
	claim runs.Claim
}

// GetObjectMeta lets the informer read the claim's key and version.
func (c *storedClaim) GetObjectMeta() metav1.Object { return &c.meta }

func storeClaim(claim *resourcev1.ResourceClaim) *storedClaim {
	return &storedClaim{
		meta:  metav1.ObjectMeta{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID, ResourceVersion: claim.ResourceVersion},
		claim: runs.ClaimOf(claim),
	}
}

func (r *reconciler) claimChanged(before, after *storedClaim) {
	meta := &cmp.Or(after, before).meta
	if is := ptr.Deref(after, storedClaim{}).claim; is != ptr.Deref(before, storedClaim{}).claim {
		r.markChanged(r.tracker.setClaim(types.NamespacedName{Namespace: meta.Namespace, Name: meta.Name}, is)...)
	}
}

func (r *reconciler) classChanged(before, after *resourcev1.DeviceClass) {
	extendedName := ptr.Deref(after, resourcev1.DeviceClass{}).Spec.ExtendedResourceName
	r.markChanged(r.tracker.setClass(cmp.Or(after, before).Name, ptr.Deref(extendedName, ""))...)
}

// syncedOrRefused is for an informer that the controller can work without. It reports whether the handler has seen
// all that exists, or a request has failed, as it does under a role that does not allow it.
func syncedOrRefused(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) (cache.InformerSynced, error) {
	var refused atomic.Bool
	err := informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		refused.Store(true)
		cache.DefaultWatchErrorHandler(ctx, r, err)
	})
	if err != nil {
		return nil, err
	}
	registration, err := informer.AddEventHandler(handler)
	return func() bool { return refused.Load() || registration.HasSynced() }, err
}
