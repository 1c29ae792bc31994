package grouper

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/process/crdcheck"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// discoveryInterval is the pause between two looks for a kind that is not served, as long as no pod needs it.
const discoveryInterval = 30 * time.Second

// watchedKind caches the workloads of one kind, from when the cluster serves it. It keeps only their summaries.
type watchedKind struct {
	workload.Kind
	client         dynamic.NamespaceableResourceInterface
	informer       cache.SharedIndexInformer
	schedulerNames []string
	// needed ends the pause.
	needed chan struct{}
}

func (g *Grouper) watchKind(kind workload.Kind) (*watchedKind, error) {
	api := kind.API()
	k := &watchedKind{
		Kind: kind, client: g.config.Workloads.Resource(api.Resource), schedulerNames: g.config.SchedulerNames, needed: make(chan struct{}, 1),
		informer: dynamicinformer.NewFilteredDynamicInformer(g.config.Workloads, api.Resource, metav1.NamespaceAll, 0, cache.Indexers{},
			func(list *metav1.ListOptions) { list.LabelSelector = api.Selector }).Informer(),
	}
	changed := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			g.queue.Add(gang.Ref{Kind: api.Name(), Namespace: name.Namespace, Name: name.Name})
		}
	}
	_, err := k.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(old, obj any) {
		// Most updates are to parts of the status that nothing here reads.
		before := *old.(*workload.Workload)
		after := *obj.(*workload.Workload)
		before.Meta.ResourceVersion = after.Meta.ResourceVersion
		if !equality.Semantic.DeepEqual(before, after) {
			changed(obj)
		}
	}})
	return k, errors.Join(err, k.informer.SetTransform(func(obj any) (any, error) {
		if object, ok := obj.(*unstructured.Unstructured); ok {
			return workload.Read(kind, object, k.schedulerNames), nil
		}
		return obj, nil
	}))
}

// run watches the kind once the cluster serves it, until ctx ends.
func (k *watchedKind) run(ctx context.Context, config *rest.Config) {
	for {
		served, err := crdcheck.Serves(ctx, config, k.API().Resource)
		if served {
			k.informer.RunWithContext(ctx)
			return
		}
		if err != nil {
			klog.FromContext(ctx).V(2).Info("Could not look for a kind of workload", "err", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-k.needed:
		case <-time.After(discoveryInterval):
		}
	}
}

// discoverNow ends the pause before the next look for the kind, if it is not watched yet.
func (k *watchedKind) discoverNow() {
	select {
	case k.needed <- struct{}{}:
	default:
	}
}

// get returns the named workload, or nil.
func (k *watchedKind) get(key gang.Ref) *workload.Workload {
	// A store's only errors are about keys.
	obj, _, _ := k.informer.GetStore().GetByKey(cache.NewObjectName(key.Namespace, key.Name).String())
	w, _ := obj.(*workload.Workload)
	return w
}

// fetch is get from the API server.
func (k *watchedKind) fetch(ctx context.Context, key gang.Ref) (w *workload.Workload, err error) {
	object, err := k.client.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err == nil {
		w = workload.Read(k.Kind, object, k.schedulerNames)
	} else if !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("get %s: %w", key, err)
	}
	return w, nil
}
