package coscheduling

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/process/crdcheck"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions"
	lockstepinformers "github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions/lockstep/v1alpha1"
	schedulinginformers "github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions/scheduling/v1alpha1"
)

// groupInformers watch the PodGroups, the GangGroups, the GangTemplates, the Teams, the NodeReservations and the Overview.
type groupInformers struct {
	podGroups    schedulinginformers.PodGroupInformer
	gangGroups   lockstepinformers.GangGroupInformer
	templates    lockstepinformers.GangTemplateInformer
	teams        lockstepinformers.TeamInformer
	reservations lockstepinformers.NodeReservationInformer
	overviews    lockstepinformers.OverviewInformer
}

func newGroupInformers(client versioned.Interface) groupInformers {
	factory := externalversions.NewSharedInformerFactoryWithOptions(client, 0, externalversions.WithTransform(func(obj any) (any, error) {
		if object, ok := obj.(metav1.Object); ok {
			object.SetManagedFields(nil)
		}
		return obj, nil
	}))
	own := factory.Lockstep().V1alpha1()
	return groupInformers{factory.Scheduling().V1alpha1().PodGroups(), own.GangGroups(), own.GangTemplates(), own.Teams(), own.NodeReservations(), own.Overviews()}
}

func (g groupInformers) reports(client versioned.Interface) *apiwriter.Reports {
	return apiwriter.NewReports(client, g.podGroups.Lister(), g.gangGroups.Lister())
}

// feed starts the informers, and has them keep r up to date. It returns what is done once r knows the groups that exist.
//
// An event only says which group to look at. What counts is what the lister has, so tombstones and stale events need no care.
func (g groupInformers) feed(ctx context.Context, r *rules, served crdcheck.Served, config *rest.Config) ([]cache.DoneChecker, error) {
	podGroups, podGroupsErr := follow(g.podGroups.Informer(), r, func(q *queue.Queue, name cache.ObjectName, now time.Time) {
		// A lister's only error is NotFound, and it comes with nil.
		pg, _ := g.podGroups.Lister().PodGroups(name.Namespace).Get(name.Name)
		ref := source.PodGroupRef(name.Namespace, name.Name)
		q.Gangs.Set(r.catalog.SetPodGroup(ref, source.LivePodGroup(pg)), now)
		q.Gangs.FollowRun(ref, now)
	})
	gangGroups, gangGroupsErr := follow(g.gangGroups.Informer(), r, func(q *queue.Queue, name cache.ObjectName, now time.Time) {
		gg, _ := g.gangGroups.Lister().GangGroups(name.Namespace).Get(name.Name)
		q.Gangs.Set(r.catalog.SetGangGroup(source.GangGroupRef(name.Namespace, name.Name), source.LiveGangGroup(gg)), now)
	})
	templates, templatesErr := follow(g.templates.Informer(), r, func(q *queue.Queue, name cache.ObjectName, now time.Time) {
		template, _ := g.templates.Lister().GangTemplates(name.Namespace).Get(name.Name)
		q.Gangs.Set(r.catalog.SetTemplate(name.AsNamespacedName(), template), now)
	})
	if err := errors.Join(podGroupsErr, gangGroupsErr, templatesErr, g.followStatus(r)); err != nil {
		return nil, fmt.Errorf("watch the groups: %w", err)
	}
	go g.podGroups.Informer().RunWithContext(ctx)
	go crdcheck.RunOnceServed(ctx, config, crdcheck.GangGroups, served.GangGroups, g.gangGroups.Informer().RunWithContext)
	go crdcheck.RunOnceServed(ctx, config, crdcheck.GangTemplates, served.GangTemplates, g.templates.Informer().RunWithContext)
	return slices.Concat([]cache.DoneChecker{podGroups.HasSyncedChecker()}, syncedIf(served.GangGroups, gangGroups), syncedIf(served.GangTemplates, templates)), nil
}

// followTeams starts an informer, and has it keep r up to date. It returns what is done once r knows the Teams that exist.
func followTeams(ctx context.Context, teams lockstepinformers.TeamInformer, r *rules, served crdcheck.Served, config *rest.Config) ([]cache.DoneChecker, error) {
	registration, err := follow(teams.Informer(), r, func(q *queue.Queue, name cache.ObjectName, now time.Time) {
		team, _ := teams.Lister().Get(name.Name)
		q.Teams.Set(name.Name, share.TeamOf(team), now)
	})
	if err != nil {
		return nil, fmt.Errorf("watch the Teams: %w", err)
	}
	go crdcheck.RunOnceServed(ctx, config, crdcheck.Teams, served.Teams, teams.Informer().RunWithContext)
	return syncedIf(served.Teams, registration), nil
}

// followReservations is [followTeams] for the NodeReservations.
func followReservations(ctx context.Context, reservations lockstepinformers.NodeReservationInformer, r *rules, served crdcheck.Served, config *rest.Config) ([]cache.DoneChecker, error) {
	registration, err := follow(reservations.Informer(), r, func(q *queue.Queue, name cache.ObjectName, now time.Time) {
		reservation, _ := reservations.Lister().Get(name.Name)
		q.Reservations.Set(name.Name, calendar.ReservationOf(reservation), now)
	})
	if err != nil {
		return nil, fmt.Errorf("watch the NodeReservations: %w", err)
	}
	go crdcheck.RunOnceServed(ctx, config, crdcheck.NodeReservations, served.NodeReservations, reservations.Informer().RunWithContext)
	return syncedIf(served.NodeReservations, registration), nil
}

// syncedIf returns nothing to wait for if a kind is not served.
func syncedIf(served bool, registration cache.ResourceEventHandlerRegistration) []cache.DoneChecker {
	if !served {
		return nil
	}
	return []cache.DoneChecker{registration.HasSyncedChecker()}
}

// followQuotas has an informer, which the scheduler starts, keep r up to date. It returns what is done once r knows the quotas that exist.
func followQuotas(quotas coreinformers.ResourceQuotaInformer, r *rules) (cache.DoneChecker, error) {
	registration, err := follow(quotas.Informer(), r, func(q *queue.Queue, name cache.ObjectName, _ time.Time) {
		resourceQuota, _ := quotas.Lister().ResourceQuotas(name.Namespace).Get(name.Name)
		q.Quotas.Set(name.AsNamespacedName(), resourceQuota)
	})
	if err != nil {
		return nil, fmt.Errorf("watch the ResourceQuotas: %w", err)
	}
	return registration.HasSyncedChecker(), nil
}

func follow(informer cache.SharedIndexInformer, r *rules, sync func(*queue.Queue, cache.ObjectName, time.Time)) (cache.ResourceEventHandlerRegistration, error) {
	handle := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			r.apply(func(q *queue.Queue, now time.Time) { sync(q, name, now) })
		}
	}
	return informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: handle, UpdateFunc: func(_, obj any) { handle(obj) }, DeleteFunc: handle})
}
