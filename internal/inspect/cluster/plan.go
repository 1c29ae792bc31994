package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// sources are the feeds that the caller needs and may read. Each of the others is nil.
type sources struct {
	reader *Reader
	access view.Access
	feeds  []*feed

	overviews, podGroups, gangGroups, teams, reservations *feed
	plainPods, boundPods, nodes                           *feed
	claims, classes, slices                               *feed
	sliceCounts                                           sliceCounter
}

// plan checks that the cluster has a Lockstep that is recent enough, and finds out what the caller may read.
func (r *Reader) plan(ctx context.Context, needs Needs) (*sources, error) {
	if err := r.check(ctx); err != nil {
		return nil, err
	}
	own := r.groups.LockstepV1alpha1().RESTClient()
	s := &sources{reader: r, overviews: newFeed(own, "overviews", withoutBulk[lockstepv1alpha1.Overview])}
	s.feeds = []*feed{s.overviews}
	if !needs.Jobs && !needs.Nodes {
		return s, nil
	}
	s.podGroups = newFeed(r.groups.SchedulingV1alpha1().RESTClient(), "podgroups", withoutBulk[schedulingv1alpha1.PodGroup])
	if err := s.chooseNamespace(ctx, needs); err != nil {
		return nil, err
	}
	s.feeds = append(s.feeds, s.podGroups)

	s.gangGroups = s.inNamespace(newFeed(own, "ganggroups", withoutBulk[lockstepv1alpha1.GangGroup]))
	s.teams = newFeed(own, "teams", withoutBulk[lockstepv1alpha1.Team])
	s.plainPods = s.inNamespace(newFeed(r.core.RESTClient(), "pods", podWithDevices))
	s.plainPods.labels = "!" + schedulingv1alpha1.PodGroupLabel + ",!" + lockstepv1alpha1.GangLabel
	s.claims = s.inNamespace(newFeed(r.resources.RESTClient(), "resourceclaims", view.ClaimOf))
	s.classes = newFeed(r.resources.RESTClient(), "deviceclasses", withoutBulk[resourcev1.DeviceClass])
	optional := []**feed{&s.gangGroups, &s.teams, &s.plainPods, &s.claims, &s.classes}
	if needs.Nodes {
		s.nodes = newFeed(r.core.RESTClient(), "nodes", view.NodeOf)
		s.reservations = newFeed(own, "nodereservations", withoutBulk[lockstepv1alpha1.NodeReservation])
		s.slices = newFeed(r.resources.RESTClient(), "resourceslices", withoutBulk[resourcev1.ResourceSlice])
		s.boundPods = s.inNamespace(newFeed(r.core.RESTClient(), "pods", podWithDevices))
		s.boundPods.fields = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
		for _, f := range []**feed{&s.nodes, &s.reservations, &s.slices, &s.boundPods} {
			(*f).forNodes = true
			optional = append(optional, f)
		}
	}
	return s, s.keepReadable(ctx, optional)
}

func podWithDevices(pod *corev1.Pod) *view.Pod {
	if !gang.HasDevices(pod) {
		return nil
	}
	return view.PodOf(pod)
}

// chooseNamespace goes by the right to list PodGroups, without which there is nothing to show.
func (s *sources) chooseNamespace(ctx context.Context, needs Needs) error {
	if needs.AllNamespaces {
		err := s.podGroups.probe(ctx, metav1.NamespaceAll)
		if !apierrors.IsForbidden(err) {
			return s.reader.explain(err)
		}
		s.access.Narrowed = true
	}
	err := s.podGroups.probe(ctx, needs.Namespace)
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("you may not list PodGroups in namespace %q: name one of yours with -n, or ask for the role view there", needs.Namespace)
	}
	s.access.Namespace = needs.Namespace
	s.podGroups.namespace = needs.Namespace
	return s.reader.explain(err)
}

func (s *sources) inNamespace(f *feed) *feed {
	f.namespace = s.access.Namespace
	return f
}

// keepReadable adds the feeds that the cluster serves and the caller may read, and sets the others to nil.
func (s *sources) keepReadable(ctx context.Context, feeds []**feed) error {
	errs := make([]error, len(feeds))
	var probes sync.WaitGroup
	for i, f := range feeds {
		probes.Go(func() { errs[i] = (*f).probe(ctx, (*f).namespace) })
	}
	probes.Wait()
	for i, f := range feeds {
		switch err := errs[i]; {
		case err == nil:
			s.feeds = append(s.feeds, *f)
			continue
		case apierrors.IsForbidden(err) && !slices.Contains(s.access.Denied, (*f).resource):
			s.access.Denied = append(s.access.Denied, (*f).resource)
		case !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err):
			return s.reader.explain(err)
		}
		*f = nil
	}
	return nil
}

// objects returns what the feeds have now.
func (s *sources) objects(ctx context.Context) *view.Objects {
	objects := s.stored(ctx)
	// Not knowing is no reason to show nothing.
	objects.Leaderless, _ = s.reader.leaderless(ctx, objects.Overview)
	return objects
}

// stored sends no request.
func (s *sources) stored(ctx context.Context) *view.Objects {
	classes := valuesOf[resourcev1.DeviceClass](s.classes)
	objects := &view.Objects{
		Access:        s.access,
		Overview:      s.overview(),
		PodGroups:     valuesOf[schedulingv1alpha1.PodGroup](s.podGroups),
		GangGroups:    valuesOf[lockstepv1alpha1.GangGroup](s.gangGroups),
		Teams:         valuesOf[lockstepv1alpha1.Team](s.teams),
		Reservations:  valuesOf[lockstepv1alpha1.NodeReservation](s.reservations),
		PlainPods:     valuesOf[view.Pod](s.plainPods),
		BoundPods:     valuesOf[view.Pod](s.boundPods),
		Claims:        valuesOf[view.Claim](s.claims),
		Nodes:         valuesOf[view.Node](s.nodes),
		SliceDevices:  s.sliceCounts.byNode(ctx, valuesOf[resourcev1.ResourceSlice](s.slices), classes),
		ExtendedNames: map[string]string{},
	}
	for _, class := range classes {
		if name := class.Spec.ExtendedResourceName; name != nil {
			objects.ExtendedNames[class.Name] = *name
		}
	}
	return objects
}

// overview returns nil while there is none.
func (s *sources) overview() *lockstepv1alpha1.Overview {
	if overviews := valuesOf[lockstepv1alpha1.Overview](s.overviews); len(overviews) > 0 {
		return overviews[0]
	}
	return nil
}
