// Package feed is the way of pods and nodes from the informers into the scheduler's cache. On that way they are trimmed,
// their DRA devices are counted, and the engine is shown each pod.
package feed

import (
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/dedupe"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
)

// Observer is shown every version of every pod, just before the scheduler's cache gets it.
type Observer interface {
	PodChanged(pod *corev1.Pod)
	PodDeleted(pod *corev1.Pod)
}

// Pods shows an observer every version of every pod, in one order with the scheduler's cache.
type Pods struct {
	// snapshotMu is held while a pod event goes to both the observer and the cache.
	snapshotMu sync.Mutex
	// last is the latest handler that was added to the pod informer. Plugins add theirs while the profiles
	// are being built, so once the scheduler has been made, this is the scheduler's own.
	last         *podHandler
	registration cache.ResourceEventHandlerRegistration
}

// NewInformerFactory returns informers that watch pods in every phase. The scheduler's own leave
// ended pods out, so that success, failure and deletion all look alike.
func (f *Pods) NewInformerFactory(client kubernetes.Interface) informers.SharedInformerFactory {
	pods := podInformer{coreinformers.NewPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{}), f}
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(trimmer{dedupe.New(), pods.GetStore()}.trim))
	factory.InformerFor(&corev1.Pod{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer { return pods })
	return factory
}

// Attach has observer shown each pod before the scheduler's own handler is. It must be called once the scheduler has been made.
func (f *Pods) Attach(observer Observer, users *dra.Users) error {
	if f.last == nil {
		return errors.New("the scheduler no longer adds its pod handler with AddEventHandler, so gangs would see no pods")
	}
	f.last.observer = observer
	f.last.users = users
	return nil
}

// Synced is done once the observer has been shown every pod that existed at the start.
func (f *Pods) Synced() cache.DoneChecker { return f.registration.HasSyncedChecker() }

// WhilePaused calls do while no pod is between the observer and the scheduler's cache, so that do finds each version in both or in neither.
func (f *Pods) WhilePaused(do func()) {
	f.snapshotMu.Lock()
	defer f.snapshotMu.Unlock()
	do()
}

// recount passes pods on again, because the counts of their devices have changed.
func (f *Pods) recount(pods []*corev1.Pod) {
	for _, pod := range pods {
		unlock := f.last.lock()
		if latest := f.last.users.Latest(pod.UID); latest != nil {
			f.last.change(latest, latest, false)
		}
		unlock()
	}
}

// podInformer hides ended pods from its handlers, as the scheduler's own informer would.
type podInformer struct {
	cache.SharedIndexInformer
	feed *Pods
}

func (i podInformer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	i.feed.last = &podHandler{mu: &i.feed.snapshotMu, next: cache.FilteringResourceEventHandler{
		Handler: handler,
		FilterFunc: func(obj any) bool {
			pod, ok := obj.(*corev1.Pod)
			return !ok || !gang.Ended(pod)
		},
	}}
	registration, err := i.SharedIndexInformer.AddEventHandler(i.feed.last)
	i.feed.registration = registration
	return registration, err
}

type podHandler struct {
	mu *sync.Mutex
	// observer and users are nil unless next is the scheduler's own handler.
	observer Observer
	users    *dra.Users
	next     cache.ResourceEventHandler
}

// change passes on a new version of a pod, with its devices counted. old is nil for a pod that is added. It tells the
// observer first, because a lost member's room must be held before the cache shows it free.
func (h *podHandler) change(old, pod *corev1.Pod, initial bool) {
	if h.observer != nil {
		if old != nil {
			old = h.users.Counted(old)
		}
		h.users.Set(pod)
		pod = h.users.Counted(pod)
		h.observer.PodChanged(pod)
		if gang.Ended(pod) {
			h.users.Delete(pod.UID)
		}
	}
	if old == nil {
		h.next.OnAdd(pod, initial)
	} else {
		h.next.OnUpdate(old, pod)
	}
}

func (h *podHandler) lock() (unlock func()) {
	if h.observer == nil {
		return func() {}
	}
	h.mu.Lock()
	return h.mu.Unlock
}

func (h *podHandler) OnAdd(obj any, initial bool) {
	defer h.lock()()
	h.change(nil, obj.(*corev1.Pod), initial)
}

func (h *podHandler) OnUpdate(oldObj, obj any) {
	old := oldObj.(*corev1.Pod)
	pod := obj.(*corev1.Pod)
	if old.UID != pod.UID {
		// A relist found another pod under the same name.
		h.OnDelete(old)
		h.OnAdd(pod, false)
		return
	}
	defer h.lock()()
	h.change(old, pod, false)
}

func (h *podHandler) OnDelete(obj any) {
	defer h.lock()()
	tombstone, missed := obj.(cache.DeletedFinalStateUnknown)
	if missed {
		obj = tombstone.Obj
	}
	pod, ok := obj.(*corev1.Pod)
	if ok && h.observer != nil {
		pod = h.users.Counted(pod)
		h.observer.PodDeleted(pod)
		h.users.Delete(pod.UID)
		obj = pod
	}
	if missed && (!ok || !gang.Ended(pod)) {
		obj = cache.DeletedFinalStateUnknown{Key: tombstone.Key, Obj: obj}
	}
	h.next.OnDelete(obj)
}
