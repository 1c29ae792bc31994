// Package quota lets Jobs take turns at a ResourceQuota.
//
// The API server admits pods one by one, so two Jobs can each get a part of a quota, and neither gang ever has its minimum.
// The arbiter then suspends those behind in line until the first has all its pods. It suspends no Job that has a pod on a node,
// and none whose suspend is set by its user, by Kueue or by its own controller.
package quota

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchinformers "k8s.io/client-go/informers/batch/v1"
	schedulinginformers "k8s.io/client-go/informers/scheduling/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const (
	workers = 2
	// settleTime is the pause between a change in a namespace and the look at it. Most Jobs have all their pods by then.
	settleTime = time.Second
	// pausePerPod spaces out the censuses of a large namespace.
	pausePerPod = 2 * time.Millisecond
	// recheckInterval is for what causes no watch event, such as a gang that makes nothing of its turn.
	recheckInterval = 30 * time.Second
)

// Arbiter looks at one namespace at a time.
type Arbiter struct {
	kube           kubernetes.Interface
	schedulerNames []string
	queue          workqueue.TypedDelayingInterface[string]

	jobs, classes, quotas, podGroups cache.SharedIndexInformer

	mu sync.Mutex
	// contended holds the namespaces in which a gang lacks pods. Only the worker that has a namespace uses its value.
	contended map[string]contention
}

type contention struct {
	progress   progress
	nextCensus time.Time
}

// NewArbiter returns an arbiter that does nothing until it is run. The caller runs the two informers.
func NewArbiter(kube kubernetes.Interface, schedulerNames []string, quotas, podGroups cache.SharedIndexInformer) (*Arbiter, error) {
	a := &Arbiter{
		kube: kube, schedulerNames: schedulerNames, queue: workqueue.NewTypedDelayingQueue[string](), contended: map[string]contention{},
		jobs:    batchinformers.NewJobInformer(kube, metav1.NamespaceAll, 0, cache.Indexers{}),
		classes: schedulinginformers.NewPriorityClassInformer(kube, 0, nil), quotas: quotas, podGroups: podGroups,
	}
	err := a.jobs.SetTransform(func(obj any) (any, error) {
		if object, ok := obj.(*batchv1.Job); ok {
			return jobOf(object), nil
		}
		return obj, nil
	})
	changed := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			a.queue.AddAfter(name.Namespace, settleTime)
		}
	}
	for _, informer := range []cache.SharedIndexInformer{a.jobs, quotas, podGroups} {
		if _, indexed := informer.GetIndexer().GetIndexers()[cache.NamespaceIndex]; !indexed {
			err = errors.Join(err, informer.AddIndexers(cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}))
		}
		_, addErr := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, obj any) { changed(obj) }, DeleteFunc: changed})
		err = errors.Join(err, addErr)
	}
	if err != nil {
		return nil, fmt.Errorf("watch Jobs and their quotas: %w", err)
	}
	return a, nil
}

// Run works until ctx ends.
func (a *Arbiter) Run(ctx context.Context) {
	defer a.queue.ShutDown()
	go a.jobs.RunWithContext(ctx)
	go a.classes.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), a.jobs.HasSynced, a.classes.HasSynced, a.quotas.HasSynced, a.podGroups.HasSynced) {
		return
	}
	for range workers {
		go a.work(ctx)
	}
	<-ctx.Done()
}

func (a *Arbiter) work(ctx context.Context) {
	for {
		name, stopped := a.queue.Get()
		if stopped {
			return
		}
		again, err := a.reconcile(ctx, name, time.Now())
		// After a conflict, the watch brings the newer Job.
		if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not let Jobs take turns at a ResourceQuota", "namespace", name)
		}
		if again > 0 {
			a.queue.AddAfter(name, again)
		}
		a.queue.Done(name)
	}
}

// reconcile returns when the namespace needs another look even if nothing changes, or 0.
func (a *Arbiter) reconcile(ctx context.Context, name string, now time.Time) (time.Duration, error) {
	before := a.swap(name, nil)
	quotas := inNamespace[*corev1.ResourceQuota](a.quotas, name)
	n := &namespace{jobs: inNamespace[*job](a.jobs, name), schedulerNames: a.schedulerNames}
	writer := jobWriter{a.kube}
	if len(quotas) == 0 {
		if err := writer.carryOut(ctx, n.jobs, nil); err != nil {
			return recheckInterval, err
		}
		return 0, nil
	}
	n.podGroups = inNamespace[*schedulingv1alpha1.PodGroup](a.podGroups, name)
	if !n.needsCensus() {
		return 0, nil
	}
	after := before
	defer a.swap(name, &after)
	if now.Before(before.nextCensus) {
		return before.nextCensus.Sub(now), nil
	}
	pods, err := takeCensus(ctx, a.kube, name, quotas)
	if err != nil {
		return recheckInterval, err
	}
	for _, class := range a.classes.GetStore().List() {
		n.classes = append(n.classes, class.(*schedulingv1.PriorityClass))
	}
	line := n.line(pods)
	after = contention{progress: before.progress.follow(line, now), nextCensus: now.Add(time.Duration(pods.listed) * pausePerPod)}
	d := decide(line, pods)
	err = writer.carryOut(ctx, n.jobs, d.waits)
	for _, c := range after.progress.noteTurns(line, d.turns, leftOf(quotas), now) {
		err = errors.Join(err, writer.prompt(ctx, c))
	}
	return recheckInterval, err
}

// swap replaces what is remembered of a namespace, and returns what that was. With nil, the namespace is forgotten.
func (a *Arbiter) swap(name string, next *contention) contention {
	a.mu.Lock()
	defer a.mu.Unlock()
	old := a.contended[name]
	delete(a.contended, name)
	if next != nil {
		a.contended[name] = *next
	}
	return old
}

func inNamespace[T any](informer cache.SharedIndexInformer, name string) (objects []T) {
	// The index exists.
	all, _ := informer.GetIndexer().ByIndex(cache.NamespaceIndex, name)
	for _, obj := range all {
		objects = append(objects, obj.(T))
	}
	return objects
}
