//go:build ignore

// Package example uses the generated clients, informers and listers.
package example

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned/scheme"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions"
	locksteplisters "github.com/lockstep-scheduler/lockstep/pkg/generated/listers/lockstep/v1alpha1"
	schedulinglisters "github.com/lockstep-scheduler/lockstep/pkg/generated/listers/scheduling/v1alpha1"
)

// verbs is the client of one kind, whose list is L.
type verbs[T, L any] interface {
	Create(context.Context, *T, metav1.CreateOptions) (*T, error)
	Get(context.Context, string, metav1.GetOptions) (*T, error)
	List(context.Context, metav1.ListOptions) (*L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
	Update(context.Context, *T, metav1.UpdateOptions) (*T, error)
	UpdateStatus(context.Context, *T, metav1.UpdateOptions) (*T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (*T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
	DeleteCollection(context.Context, metav1.DeleteOptions, metav1.ListOptions) error
}

var (
	_       *runtime.Scheme                                  = scheme.Scheme
	_       func(*rest.Config) (*versioned.Clientset, error) = versioned.NewForConfig
	clients versioned.Interface                              = versioned.NewForConfigOrDie(&rest.Config{})

	_ verbs[scheduling.PodGroup, scheduling.PodGroupList] = clients.SchedulingV1alpha1().PodGroups("ml")
	_ verbs[lockstep.GangGroup, lockstep.GangGroupList]   = clients.LockstepV1alpha1().GangGroups("ml")
)

func readFromCache(stop <-chan struct{}) (pg *scheduling.PodGroup, gg *lockstep.GangGroup, err error) {
	factory := externalversions.NewSharedInformerFactory(clients, time.Hour)
	podGroups := factory.Scheduling().V1alpha1().PodGroups()
	gangGroups := factory.Lockstep().V1alpha1().GangGroups()
	var podGroupLister schedulinglisters.PodGroupLister = podGroups.Lister()
	var gangGroupLister locksteplisters.GangGroupLister = gangGroups.Lister()
	factory.Start(stop)
	cache.WaitForCacheSync(stop, podGroups.Informer().HasSynced, gangGroups.Informer().HasSynced)

	pg, err = podGroupLister.PodGroups("ml").Get("workers")
	if err != nil {
		return nil, nil, err
	}
	gg, err = gangGroupLister.GangGroups("ml").Get("job")
	return pg, gg, err
}
