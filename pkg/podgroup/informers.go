package podgroup

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	resourceinformers "k8s.io/client-go/informers/resource/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/process/crdcheck"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
	lockstepinformers "github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions/lockstep/v1alpha1"
	schedulinginformers "github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions/scheduling/v1alpha1"
)

// informers are used in place of the manager's cache, because several may start at any time.
type informers struct {
	// Each pod is in one of these: by the name of its PodGroup, by the label that asks for a gang, or with neither.
	// The last runs only where Kubernetes' own PodGroup is served, whose members have no label.
	named, labelled, unlabelled cache.SharedIndexInformer

	podGroups, gangGroups, templates, quotas, nodes, claims, classes cache.SharedIndexInformer
}

func newInformers(kube kubernetes.Interface, groups versioned.Interface, options Options) (informers, error) {
	const (
		all        = metav1.NamespaceAll
		groupLabel = schedulingv1alpha1.PodGroupLabel
		gangLabel  = lockstepv1alpha1.GangLabel
	)
	pods := func(selector string) cache.SharedIndexInformer {
		return coreinformers.NewFilteredPodInformer(kube, all, 0, nil, func(list *metav1.ListOptions) { list.LabelSelector = selector })
	}
	i := informers{
		named: pods(groupLabel), labelled: pods("!" + groupLabel + "," + gangLabel), unlabelled: pods("!" + groupLabel + ",!" + gangLabel),
		podGroups:  schedulinginformers.NewPodGroupInformer(groups, all, 0, cache.Indexers{}),
		gangGroups: lockstepinformers.NewGangGroupInformer(groups, all, 0, cache.Indexers{}),
		templates:  lockstepinformers.NewGangTemplateInformer(groups, all, 0, nil),
		quotas:     coreinformers.NewResourceQuotaInformer(kube, all, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}),
		nodes:      coreinformers.NewNodeInformer(kube, 0, nil),
		claims:     resourceinformers.NewResourceClaimInformer(kube, all, 0, nil),
		classes:    resourceinformers.NewDeviceClassInformer(kube, 0, nil),
	}
	var err error
	for _, informer := range []cache.SharedIndexInformer{i.named, i.labelled, i.unlabelled, i.podGroups, i.gangGroups, i.templates, i.quotas, i.nodes, i.claims, i.classes} {
		err = errors.Join(err, informer.SetTransform(options.trim))
	}
	return i, err
}

// find returns the latest version of a pod that some informer has, or nil.
func (i *informers) find(pod *storedPod) *storedPod {
	for _, informer := range []cache.SharedIndexInformer{i.named, i.labelled, i.unlabelled} {
		// A store's only errors are about keys.
		if obj, found, _ := informer.GetStore().Get(pod); found && obj.(*storedPod).uid == pod.uid {
			return obj.(*storedPod)
		}
	}
	return nil
}

// watch starts the informers, and reports whether their handlers saw all that exists before giveUp was closed.
func (r *reconciler) watch(ctx context.Context, served crdcheck.Served, giveUp <-chan struct{}) (bool, error) {
	native, err := crdcheck.Serves(ctx, r.config, workload.NativeAPI.Resource)
	var synced []cache.InformerSynced
	follow := func(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler, awaited bool) func(context.Context) {
		registration, addErr := informer.AddEventHandler(handler)
		err = errors.Join(err, addErr)
		if addErr == nil && awaited {
			synced = append(synced, registration.HasSynced)
		}
		return informer.RunWithContext
	}
	i := &r.informers
	go follow(i.named, handle(r.podChanged), true)(ctx)
	go follow(i.labelled, handle(r.podChanged), true)(ctx)
	go follow(i.podGroups, handle(r.podGroupChanged), true)(ctx)
	go follow(i.nodes, handle(r.nodeChanged), true)(ctx)
	for informer, handler := range map[cache.SharedIndexInformer]cache.ResourceEventHandler{i.claims: handle(r.claimChanged), i.classes: handle(r.classChanged)} {
		isDone, addErr := syncedOrRefused(informer, handler)
		err = errors.Join(err, addErr)
		synced = append(synced, isDone)
		go informer.RunWithContext(ctx)
	}
	// No status has to wait for quotas.
	go follow(i.quotas, handle(r.quotaChanged), false)(ctx)
	go crdcheck.RunOnceServed(ctx, r.config, workload.NativeAPI.Resource, native, follow(i.unlabelled, handle(r.podChanged), native))
	go crdcheck.RunOnceServed(ctx, r.config, crdcheck.GangGroups, served.GangGroups, follow(i.gangGroups, handle(r.gangGroupChanged), served.GangGroups))
	go crdcheck.RunOnceServed(ctx, r.config, crdcheck.GangTemplates, served.GangTemplates, follow(i.templates, handle(r.templateChanged), served.GangTemplates))
	if err != nil {
		return false, fmt.Errorf("start the informers: %w", err)
	}
	return cache.WaitForCacheSync(giveUp, synced...), nil
}
