package coscheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	locksteplisters "github.com/lockstep-scheduler/lockstep/pkg/generated/listers/lockstep/v1alpha1"
)

// calendarSource is what those read who tell people of limits and reservations.
type calendarSource struct {
	rules        *rules
	pods         cache.SharedIndexInformer
	reservations locksteplisters.NodeReservationLister
}

// windows returns all reservations with their nodes. It takes no lock of the queue's if there is none.
func (s *calendarSource) windows() []calendar.Window {
	// A lister never fails to list.
	if all, _ := s.reservations.List(labels.Everything()); len(all) == 0 {
		return nil
	}
	return read(s.rules, func(q *queue.Queue) []calendar.Window { return q.Reservations.Windows() })
}

// followPods has see shown the pods that have a node, first those that exist and then each change. It fails only once the informer has stopped.
func (s *calendarSource) followPods(see func(podChange)) (cache.ResourceEventHandlerRegistration, error) {
	show := func(obj any, gone bool) {
		if tombstone, missed := obj.(cache.DeletedFinalStateUnknown); missed {
			obj = tombstone.Obj
		}
		if pod, ok := obj.(*corev1.Pod); ok && pod.Spec.NodeName != "" {
			see(podChange{pod, gone})
		}
	}
	// AddEventHandler would hide the pods that have ended.
	return s.pods.AddEventHandlerWithOptions(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { show(obj, false) },
		UpdateFunc: func(old, obj any) {
			if old.(*corev1.Pod).UID != obj.(*corev1.Pod).UID {
				show(old, true)
			}
			show(obj, false)
		},
		DeleteFunc: func(obj any) { show(obj, true) },
	}, cache.HandlerOptions{})
}

// podChange is a new version of a pod, or the last that was seen of one that is gone.
type podChange struct {
	pod  *corev1.Pod
	gone bool
}
