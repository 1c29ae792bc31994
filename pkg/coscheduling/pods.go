package coscheduling

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// newInformerFactory returns informers that watch pods in every phase. The scheduler's own leave
// ended pods out, so that success, failure and deletion all look alike. One watch for both the
// scheduler and the gangs also gives them one order of events.
func (e *engine) newInformerFactory(client kubernetes.Interface) informers.SharedInformerFactory {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(trim))
	factory.InformerFor(&corev1.Pod{}, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return podInformer{coreinformers.NewPodInformer(client, metav1.NamespaceAll, resync, cache.Indexers{}), e}
	})
	return factory
}

// trim drops what nothing in the scheduler reads.
func trim(obj any) (any, error) {
	switch obj := obj.(type) {
	case *corev1.Node:
		obj.ManagedFields = nil
	case *corev1.Pod:
		if obj.ManagedFields = nil; gang.Terminal(obj) {
			obj.Annotations = nil
			obj.Spec = corev1.PodSpec{NodeName: obj.Spec.NodeName, SchedulerName: obj.Spec.SchedulerName, Priority: obj.Spec.Priority}
			obj.Status = corev1.PodStatus{Phase: obj.Status.Phase, Conditions: obj.Status.Conditions}
		}
	}
	return obj, nil
}

// podInformer hides ended pods from its handlers, as the scheduler's own informer would.
type podInformer struct {
	cache.SharedIndexInformer
	engine *engine
}

// AddEventHandler also feeds the gangs, just ahead of the scheduler's own handler. Plugins add
// theirs earlier, while the scheduler's profiles are still being built.
func (i podInformer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	i.engine.podHandlers++
	return i.SharedIndexInformer.AddEventHandler(podHandler{i.engine, i.engine.podHandlers, cache.FilteringResourceEventHandler{
		Handler: handler,
		FilterFunc: func(obj any) bool {
			pod, ok := obj.(*corev1.Pod)
			return !ok || !gang.Terminal(pod)
		},
	}})
}

type podHandler struct {
	engine *engine
	// number is the place of next among the informer's handlers. The scheduler's is the last.
	number int
	next   cache.ResourceEventHandler
}

// deliver tells the gangs first: a lost member's room must be held before the cache shows it free.
func (h podHandler) deliver(change func(*gang.State, time.Time), next func()) {
	if h.number == h.engine.podHandlers {
		h.engine.world.Lock()
		defer h.engine.world.Unlock()
		h.engine.apply(change)
	}
	next()
}

func (h podHandler) OnAdd(obj any, initial bool) {
	h.deliver(func(s *gang.State, now time.Time) { s.SetPod(obj.(*corev1.Pod), now) }, func() { h.next.OnAdd(obj, initial) })
}

func (h podHandler) OnUpdate(oldObj, obj any) {
	old, pod := oldObj.(*corev1.Pod), obj.(*corev1.Pod)
	if old.UID != pod.UID {
		// A relist found another pod under the same name.
		h.OnDelete(old)
		h.OnAdd(pod, false)
		return
	}
	h.deliver(func(s *gang.State, now time.Time) { s.SetPod(pod, now) }, func() { h.next.OnUpdate(old, pod) })
}

func (h podHandler) OnDelete(obj any) {
	last := obj
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		last = tombstone.Obj
	}
	pod, ok := last.(*corev1.Pod)
	if !ok {
		h.next.OnDelete(obj)
		return
	}
	if gang.Terminal(pod) {
		obj = pod
	}
	h.deliver(func(s *gang.State, now time.Time) { s.DeletePod(pod, now) }, func() { h.next.OnDelete(obj) })
}
