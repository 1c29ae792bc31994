package install_test

import (
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
)

// observed is all that kubectl lockstep reads besides the Overview, each as resource.group.
var observed = []string{
	"podgroups.scheduling.x-k8s.io", "ganggroups.lockstep-scheduler.io", "gangtemplates.lockstep-scheduler.io", "teams.lockstep-scheduler.io",
	"nodereservations.lockstep-scheduler.io", "nodes", "pods",
	"resourceslices.resource.k8s.io", "resourceclaims.resource.k8s.io", "resourceclaimtemplates.resource.k8s.io",
}

const (
	overviews     = "overviews.lockstep-scheduler.io"
	deviceClasses = "deviceclasses.resource.k8s.io"
)

// expectRight waits until a user of one group may, or may not, do each of some verbs to an object, or to all of a resource.
func (e *env) expectRight(want bool, name, group, verbs, resource string, object client.ObjectKey) {
	e.Helper()
	plural, apiGroup, _ := strings.Cut(resource, ".")
	for verb := range strings.FieldsSeq(verbs) {
		e.Eventually(func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: name, Groups: []string{group},
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: apiGroup, Resource: plural, Namespace: object.Namespace, Name: object.Name},
			}}
			if e.Create(review); review.Status.Allowed != want {
				return fmt.Errorf("%s may %s %s %s: %t", name, verb, resource, object, review.Status.Allowed)
			}
			return nil
		})
	}
}

func (e *env) everybodyReadsTheOverviewAndAnObserverAll() {
	const reads, writes = "get list watch", "create update patch delete"
	const leases = "leases.coordination.k8s.io"
	var all client.ObjectKey
	e.expectRight(true, "anybody", user.AllAuthenticated, reads, overviews, all)
	e.expectRight(false, "anybody", user.AllAuthenticated, writes, overviews, all)
	e.expectRight(false, user.Anonymous, user.AllUnauthenticated, reads, overviews, all)
	for _, program := range []string{scheduler, controller} {
		e.expectRight(true, "anybody", user.AllAuthenticated, "get", leases, client.ObjectKey{Namespace: home, Name: program})
		e.expectRight(false, "anybody", user.AllAuthenticated, writes, leases, client.ObjectKey{Namespace: home, Name: program})
	}
	for _, other := range []client.ObjectKey{{Namespace: home}, {Namespace: home, Name: "other"}, {Namespace: "default", Name: scheduler}} {
		e.expectRight(false, "anybody", user.AllAuthenticated, reads, leases, other)
	}
	for _, resource := range observed {
		e.expectRight(false, "anybody", user.AllAuthenticated, reads, resource, all)
	}

	e.Kubectl("create", "clusterrolebinding", "observers", "--clusterrole=lockstep-observer", "--group=observers")
	for _, resource := range append([]string{overviews, deviceClasses}, observed...) {
		e.expectRight(true, "observer", "observers", reads, resource, all)
		e.expectRight(false, "observer", "observers", writes, resource, all)
	}
	e.expectRight(false, "observer", "observers", reads, "secrets", all)
}

// awaitOverview waits until the scheduler, with the chart's rights, has written an Overview that has devices and names its Lease.
func (e *env) awaitOverview() {
	e.Helper()
	e.Eventually(func() error {
		var overview lockstepv1alpha1.Overview
		if err := e.Cluster.Get(e.Context(), client.ObjectKey{Name: lockstepv1alpha1.OverviewName}, &overview); err != nil {
			return err
		}
		lease := overview.Status.Lease
		if len(overview.Status.Devices) == 0 || lease == nil || *lease != (lockstepv1alpha1.LeaseReference{Namespace: home, Name: scheduler}) {
			return fmt.Errorf("the Overview has %+v", overview.Status)
		}
		return nil
	})
}
