package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const (
	// answerTimeout bounds the wait for a request that costs the API server nothing.
	answerTimeout = 10 * time.Second
	// clockSlack is allowed for the difference between the caller's clock and the scheduler's.
	clockSlack = time.Minute
	// controllerLease is the name of the Lease of lockstep-controller.
	controllerLease = "lockstep-controller"
)

// check fails unless the API server answers, and a Lockstep has written the Overview there.
func (r *Reader) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, err := r.groups.LockstepV1alpha1().Overviews().Get(ctx, lockstepv1alpha1.OverviewName, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return r.explain(err)
	}
	// Rights are checked before it is known whether a kind exists, so only discovery tells the causes apart.
	served, discoveryErr := r.groups.Discovery().ServerResourcesForGroupVersion(lockstepv1alpha1.SchemeGroupVersion.String())
	if apierrors.IsNotFound(discoveryErr) {
		return fmt.Errorf("the cluster at %s has no Lockstep: check the context, or install the Helm chart", r.host)
	}
	if discoveryErr != nil {
		return r.explain(discoveryErr)
	}
	for _, resource := range served.APIResources {
		switch {
		case resource.Name != "overviews":
		case apierrors.IsForbidden(err):
			return errors.New("you may not read Lockstep's Overview: ask an administrator for the binding that the Helm chart makes for all users")
		default:
			return fmt.Errorf("no scheduler has written the Overview at %s: Lockstep's scheduler is not running, or is older than this program", r.host)
		}
	}
	return fmt.Errorf("the Lockstep at %s is older than this program, and has no Overview: upgrade the Helm chart", r.host)
}

// explain puts the commonest failures of a request in a user's words. It returns nil for nil.
func (r *Reader) explain(err error) error {
	var transport *url.Error
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept your credentials: log in again", r.host)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the cluster at %s does not answer", r.host)
	case errors.As(err, &transport):
		return fmt.Errorf("cannot reach the cluster at %s: %w", r.host, transport.Err)
	}
	return err
}

// leaderless reads the Leases of the scheduler that wrote the Overview, and of the controller beside it.
func (r *Reader) leaderless(ctx context.Context, overview *lockstepv1alpha1.Overview) (l view.Leaderless, err error) {
	if overview == nil || overview.Status.Lease == nil {
		return l, nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	leases := r.leases.Leases(overview.Status.Lease.Namespace)
	scheduler, err := leases.Get(ctx, overview.Status.Lease.Name, metav1.GetOptions{})
	l.Scheduler = apierrors.IsNotFound(err) || err == nil && hasRunOut(scheduler)
	if err == nil {
		// A controller can run without that Lease, as part of another program.
		var controller *coordinationv1.Lease
		controller, err = leases.Get(ctx, controllerLease, metav1.GetOptions{})
		l.Controller = err == nil && hasRunOut(controller)
	}
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return l, nil
	}
	return l, r.explain(err)
}

func hasRunOut(lease *coordinationv1.Lease) bool {
	if ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil {
		return true
	}
	lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return time.Since(lease.Spec.RenewTime.Time) > lasts+clockSlack
}
