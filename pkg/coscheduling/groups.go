package coscheduling

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/crdcheck"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions"
)

// watchGroups feeds PodGroups and GangGroups to the state. An event only says which group to look
// at; what counts is what the lister has, so tombstones and stale events need no care.
func (e *engine) watchGroups(config *rest.Config, served crdcheck.Served) error {
	config = rest.CopyConfig(config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	client, err := versioned.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("make the client for groups: %w", err)
	}
	factory := externalversions.NewSharedInformerFactoryWithOptions(client, 0, externalversions.WithTransform(func(obj any) (any, error) {
		if object, ok := obj.(metav1.Object); ok {
			object.SetManagedFields(nil)
		}
		return obj, nil
	}))
	podGroups, gangGroups := factory.Scheduling().V1alpha1().PodGroups(), factory.Lockstep().V1alpha1().GangGroups()

	podGroupsSynced, err := e.follow(podGroups.Informer(), func(s *gang.State, name types.NamespacedName, now time.Time) {
		// A lister's only error is NotFound, and it comes with nil.
		pg, _ := podGroups.Lister().PodGroups(name.Namespace).Get(name.Name)
		s.SetPodGroup(name, pg, now)
	})
	if err != nil {
		return fmt.Errorf("watch PodGroups: %w", err)
	}
	e.synced = append(e.synced, podGroupsSynced)
	factory.Start(e.ctx.Done())

	gangGroupsSynced, err := e.follow(gangGroups.Informer(), func(s *gang.State, name types.NamespacedName, now time.Time) {
		gg, _ := gangGroups.Lister().GangGroups(name.Namespace).Get(name.Name)
		s.SetGangGroup(name, gg, now)
	})
	if err != nil {
		return fmt.Errorf("watch GangGroups: %w", err)
	}
	if served.GangGroups {
		e.synced = append(e.synced, gangGroupsSynced)
		factory.Start(e.ctx.Done())
		return nil
	}
	go func() {
		if crdcheck.WaitForGangGroups(e.ctx, config) == nil {
			factory.Start(e.ctx.Done())
		}
	}()
	return nil
}

func (e *engine) follow(informer cache.SharedIndexInformer, sync func(*gang.State, types.NamespacedName, time.Time)) (cache.InformerSynced, error) {
	handle := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			e.apply(func(s *gang.State, now time.Time) { sync(s, name.AsNamespacedName(), now) })
		}
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: handle, UpdateFunc: func(_, obj any) { handle(obj) }, DeleteFunc: handle,
	})
	if err != nil {
		return nil, err
	}
	return registration.HasSynced, nil
}
