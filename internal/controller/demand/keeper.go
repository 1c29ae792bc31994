package demand

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const (
	// TemplateName is that of the PodTemplate from which demand pods are made, and which owns them. Without it there are none.
	TemplateName = "lockstep-demand"
	workers      = 4
	// maxRetryDelay bounds how long a failure outlasts its cause.
	maxRetryDelay = 30 * time.Second
)

// Config is what a [Keeper] works with.
type Config struct {
	Kube kubernetes.Interface
	// Namespace is Lockstep's own.
	Namespace string
	// Describe returns a gang as it is now, or nil if it is gone or asks for no room.
	Describe func(gang.Ref) *Gang
	// Quotas has the ResourceQuotas, indexed by namespace. The caller runs it.
	Quotas cache.SharedIndexInformer
}

// Keeper keeps the demand pods of all gangs. Its unit of work is a tenant, because the gangs of a namespace share its quotas.
type Keeper struct {
	config         Config
	pods, template cache.SharedIndexInformer
	quotas         corelisters.ResourceQuotaLister

	changedGangs   workqueue.TypedInterface[gang.Ref]
	changedTenants workqueue.TypedRateLimitingInterface[tenant]

	mu    sync.Mutex
	gangs map[tenant]map[gang.Ref]record
}

// New returns a Keeper that does not run yet.
func New(config Config) *Keeper {
	byTenant := func(obj any) ([]string, error) { return []string{obj.(*corev1.Pod).Labels[tenantLabel]}, nil }
	return &Keeper{
		config: config,
		pods: coreinformers.NewFilteredPodInformer(config.Kube, config.Namespace, 0, cache.Indexers{tenantLabel: byTenant},
			func(list *metav1.ListOptions) { list.LabelSelector = tenantLabel }),
		template: coreinformers.NewFilteredPodTemplateInformer(config.Kube, config.Namespace, 0, nil, func(list *metav1.ListOptions) {
			list.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, TemplateName).String()
		}),
		quotas:         corelisters.NewResourceQuotaLister(config.Quotas.GetIndexer()),
		changedGangs:   workqueue.NewTyped[gang.Ref](),
		changedTenants: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[tenant](100*time.Millisecond, maxRetryDelay)),
		gangs:          map[tenant]map[gang.Ref]record{},
	}
}

// Notice is for a gang that may have changed. It is acted on at once: while a member and its demand pod both exist,
// an autoscaler counts their room twice.
func (k *Keeper) Notice(ref gang.Ref) { k.changedGangs.Add(ref) }

// Run works until ctx ends. Every gang that exists must have been noticed by then, since the demand pods of any other are deleted.
// synced says when [Config.Describe] knows all that shapes a placeholder.
func (k *Keeper) Run(ctx context.Context, synced ...cache.InformerSynced) error {
	defer k.changedGangs.ShutDown()
	defer k.changedTenants.ShutDown()
	if err := k.watch(ctx); err != nil {
		return fmt.Errorf("watch the demand pods: %w", err)
	}
	if !cache.WaitForCacheSync(ctx.Done(), append(synced, k.pods.HasSynced, k.template.HasSynced, k.config.Quotas.HasSynced)...) {
		return nil
	}
	for range k.changedGangs.Len() {
		k.followNextGang()
	}
	go func() {
		for k.followNextGang() {
		}
	}()
	for range workers {
		go func() {
			for k.reconcileNextTenant(ctx) {
			}
		}()
	}
	<-ctx.Done()
	return nil
}

func (k *Keeper) watch(ctx context.Context) error {
	trimErr := k.pods.SetTransform(func(obj any) (any, error) { return trimmed(obj.(*corev1.Pod)), nil })
	_, podsErr := k.pods.AddEventHandler(onChange(func(pod metav1.Object) { k.changedTenants.Add(tenant(pod.GetLabels()[tenantLabel])) }))
	_, quotasErr := k.config.Quotas.AddEventHandler(onChange(func(quota metav1.Object) { k.changedTenants.Add(tenantOf(quota.GetNamespace())) }))
	_, templateErr := k.template.AddEventHandler(onChange(func(metav1.Object) {
		k.mu.Lock()
		defer k.mu.Unlock()
		for t := range k.gangs {
			k.changedTenants.Add(t)
		}
	}))
	go k.pods.RunWithContext(ctx)
	go k.template.RunWithContext(ctx)
	return errors.Join(trimErr, podsErr, quotasErr, templateErr)
}

func onChange(changed func(metav1.Object)) cache.ResourceEventHandler {
	handle := func(obj any) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		if object, ok := obj.(metav1.Object); ok {
			changed(object)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: handle, UpdateFunc: func(_, obj any) { handle(obj) }, DeleteFunc: handle}
}

// followNextGang brings the record of one gang up to date. It returns false once the Keeper has stopped.
func (k *Keeper) followNextGang() bool {
	ref, stopped := k.changedGangs.Get()
	if stopped {
		return false
	}
	defer k.changedGangs.Done(ref)
	g := k.config.Describe(ref)
	t := tenantOf(ref.Namespace)
	k.mu.Lock()
	defer k.mu.Unlock()
	r := k.gangs[t][ref]
	if g.equal(r.Gang) {
		return true
	}
	if k.gangs[t] == nil {
		k.gangs[t] = map[gang.Ref]record{}
	}
	k.gangs[t][ref] = r.updated(g)
	if g == nil {
		delete(k.gangs[t], ref)
	}
	if len(k.gangs[t]) == 0 {
		delete(k.gangs, t)
	}
	k.changedTenants.Add(t)
	return true
}

// reconcileNextTenant returns false once the Keeper has stopped.
func (k *Keeper) reconcileNextTenant(ctx context.Context) bool {
	t, stopped := k.changedTenants.Get()
	if stopped {
		return false
	}
	defer k.changedTenants.Done(t)
	template, exists, _ := k.template.GetStore().GetByKey(cache.NewObjectName(k.config.Namespace, TemplateName).String())
	if !exists {
		// The garbage collector deletes the demand pods with their template.
		return true
	}
	k.mu.Lock()
	records := slices.Collect(maps.Values(k.gangs[t]))
	k.mu.Unlock()
	p := pass{Keeper: k, tenant: t, from: template.(*corev1.PodTemplate), now: time.Now()}
	err := p.run(ctx, records)
	if !p.again.IsZero() {
		k.changedTenants.AddAfter(t, time.Until(p.again))
	}
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Could not bring demand pods up to date")
		k.changedTenants.AddRateLimited(t)
		return true
	}
	k.changedTenants.Forget(t)
	return true
}
