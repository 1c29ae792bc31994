// Package readiness finds out whether a replica could do its work now, whether it leads or stands by.
//
// It asks the API server afresh, because a replica's own state does not tell: a cache stays synced after its watch
// has failed, and a standby controller watches nothing.
package readiness

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/process/crdcheck"
)

const (
	// timeout is below that of the chart's readiness probes.
	timeout = 4 * time.Second
	// reuse is how long a verdict stands. Anybody may call /readyz, and must not be able to load the API server through it.
	reuse = time.Second
)

// Check holds the last verdict. It is safe for concurrent use.
type Check struct {
	config    *rest.Config
	kube      kubernetes.Interface
	objects   metadata.Interface
	lease     *types.NamespacedName
	resources []schema.GroupVersionResource

	mu      sync.Mutex
	verdict error
	expires time.Time
}

// New returns the check for a replica that reads pods, Lockstep's kinds and the given others. lease is nil without leader election.
func New(config *rest.Config, lease *types.NamespacedName, others ...schema.GroupVersionResource) (*Check, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.RateLimiter = nil
	kube, kubeErr := kubernetes.NewForConfig(config)
	objects, objectsErr := metadata.NewForConfig(config)
	if err := cmp.Or(kubeErr, objectsErr); err != nil {
		return nil, fmt.Errorf("create the clients for readiness: %w", err)
	}
	resources := []schema.GroupVersionResource{
		corev1.SchemeGroupVersion.WithResource("pods"), schedulingv1alpha1.SchemeGroupVersion.WithResource("podgroups"),
		crdcheck.GangGroups, crdcheck.GangTemplates,
	}
	return &Check{config: config, kube: kube, objects: objects, lease: lease, resources: append(resources, others...)}, nil
}

// Ready returns nil if the replica can take its Lease, and list and watch what it reads. It logs the cause when that ends.
func (c *Check) Ready(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.expires) {
		return c.verdict
	}
	// The verdict is shared, so it must not depend on whether this caller hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	var requests errgroup.Group
	if c.lease != nil {
		requests.Go(func() error { return c.tryLease(ctx) })
	}
	for _, resource := range c.resources {
		requests.Go(func() error { return c.tryResource(ctx, resource) })
	}
	verdict := requests.Wait()
	if verdict != nil && c.verdict == nil {
		klog.FromContext(ctx).Error(verdict, "This replica is not ready")
	} else if verdict == nil && c.verdict != nil {
		klog.FromContext(ctx).Info("This replica is ready again")
	}
	c.verdict = verdict
	c.expires = time.Now().Add(reuse)
	return verdict
}

// tryLease does not care who holds the Lease, or a rolling update could never replace the leader.
func (c *Check) tryLease(ctx context.Context) error {
	write := authorizationv1.ResourceAttributes{Group: coordinationv1.GroupName, Resource: "leases", Namespace: c.lease.Namespace, Name: c.lease.Name, Verb: "update"}
	_, err := c.kube.CoordinationV1().Leases(c.lease.Namespace).Get(ctx, c.lease.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		write.Name = ""
		write.Verb = "create"
	} else if err != nil {
		return fmt.Errorf("get the Lease %s: %w", c.lease, err)
	}
	review, err := c.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &write}}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("ask for the right to %s the Lease %s: %w", write.Verb, c.lease, err)
	}
	if !review.Status.Allowed {
		return fmt.Errorf("the replica may not %s the Lease %s", write.Verb, c.lease)
	}
	return nil
}

// tryResource passes a kind whose CRD is not installed. For that the API server says 404, or 403 if no role names it either.
func (c *Check) tryResource(ctx context.Context, resource schema.GroupVersionResource) error {
	err := c.listAndWatch(ctx, resource)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if apierrors.IsForbidden(err) && resource.Group != corev1.GroupName {
		if served, discoveryErr := crdcheck.Serves(ctx, c.config, resource); discoveryErr == nil && !served {
			return nil
		}
	}
	return err
}

// listAndWatch starts as an informer does, but reads the metadata of one object at most.
func (c *Check) listAndWatch(ctx context.Context, resource schema.GroupVersionResource) error {
	list, err := c.objects.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return fmt.Errorf("list %s: %w", resource.GroupResource(), err)
	}
	watch, err := c.objects.Resource(resource).Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err == nil {
		watch.Stop()
	}
	// client-go turns a timeout into a watch that is already closed.
	err = cmp.Or(err, ctx.Err())
	if err != nil {
		return fmt.Errorf("watch %s: %w", resource.GroupResource(), err)
	}
	return nil
}
