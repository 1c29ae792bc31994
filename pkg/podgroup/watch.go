package podgroup

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// handle adapts a function that takes an object's versions before and after an event. One of them may be nil.
// An object that was replaced by a namesake in a gap in the watch is shown as going and coming.
func handle[T any, P interface {
	*T
	GetUID() types.UID
}](changed func(before, after P)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { changed(nil, obj.(P)) },
		UpdateFunc: func(oldObj, newObj any) {
			before, after := oldObj.(P), newObj.(P)
			if before.GetUID() != after.GetUID() {
				changed(before, nil)
				before = nil
			}
			changed(before, after)
		},
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			if before, ok := obj.(P); ok {
				changed(before, nil)
			}
		},
	}
}

func (r *reconciler) memberChanged(before, after *member) {
	now := time.Now()
	if before != nil && (after == nil || before.group != after.group) {
		r.witness.remove(before, now)
		r.touch(r.catalog.keyOf(before.groupName()))
	}
	if after == nil {
		return
	}
	r.witness.observe(after, now)
	if before != nil && before.node != after.node {
		r.pacer.bind(now)
	}
	if before == nil || before.group != after.group || !alike(before.pod(), after.pod()) {
		r.touch(r.catalog.keyOf(after.groupName()))
	}
}

// podGroupChanged takes status changes too, so that a status that someone else overwrote is put right.
func (r *reconciler) podGroupChanged(before, after *schedulingv1alpha1.PodGroup) {
	name := cache.MetaObjectToName(cmp.Or(after, before))
	if after == nil {
		r.witness.forget(name)
	}
	r.touchPodGroup(name)
}

func (r *reconciler) gangGroupChanged(before, after *lockstepv1alpha1.GangGroup) {
	name := cache.MetaObjectToName(cmp.Or(after, before))
	r.touch(gangKey{ObjectName: name, gangGroup: true})
	if before != nil && after != nil && before.Generation == after.Generation {
		return
	}
	for _, pg := range r.catalog.in(name.Namespace).naming(name.Name) {
		r.touchPodGroup(cache.MetaObjectToName(pg))
	}
	for _, gg := range []*lockstepv1alpha1.GangGroup{before, after} {
		if gg == nil {
			continue
		}
		for _, ref := range gg.Spec.PodGroups {
			r.touchPodGroup(cache.NewObjectName(name.Namespace, ref.Name))
		}
	}
}

// touchPodGroup touches a PodGroup's gang, and the GangGroups that list it in vain.
func (r *reconciler) touchPodGroup(name cache.ObjectName) {
	r.touch(r.catalog.keyOf(name))
	for _, gg := range r.catalog.in(name.Namespace).Listing(name.Name) {
		r.touch(gangKey{ObjectName: cache.MetaObjectToName(gg), gangGroup: true})
	}
}

// touch notes a change to a gang. Only the first of a series reaches the queue.
func (r *reconciler) touch(key gangKey) {
	if r.pacer.change(key, time.Now()) {
		r.queue.AddAfter(key, settleTime)
	}
}
