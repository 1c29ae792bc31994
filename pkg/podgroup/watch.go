package podgroup

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// handle adapts a function that takes an object's versions before and after a watch event. One of them may be nil.
// An object that was replaced by a namesake in a gap in the watch is shown as going and coming.
func handle[T any, P interface {
	*T
	metav1.ObjectMetaAccessor
}](changed func(before, after P)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { changed(nil, obj.(P)) },
		UpdateFunc: func(oldObj, newObj any) {
			before := oldObj.(P)
			after := newObj.(P)
			if before.GetObjectMeta().GetUID() != after.GetObjectMeta().GetUID() {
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

func (r *reconciler) podChanged(before, after *storedPod) {
	now := time.Now()
	was := ptr.Deref(before, storedPod{})
	is := ptr.Deref(after, storedPod{})
	if was.derived != is.derived {
		r.grouper.Count(is.derived, 1)
		r.grouper.Count(was.derived, -1)
	}
	if after == nil {
		// A change of labels takes a pod from one informer to another, which may have shown it already.
		is = ptr.Deref(r.informers.find(before), storedPod{})
	}
	if was.template != is.template {
		r.markChanged(r.tracker.setTemplateChoice(cmp.Or(is.uid, was.uid), is.template)...)
	}
	staysMember := was.member != nil && is.member != nil
	if staysMember && was.member.Node == "" && is.member.Node != "" {
		r.pacer.binds.NoteBind(now)
	}
	staysInGroup := staysMember && was.member.Group == is.member.Group
	if was.member != nil && !staysInGroup {
		r.markChanged(r.tracker.deleteMember(was.member, now))
	}
	differs := !ptr.Equal(was.member, is.member) || was.facts != is.facts
	if after != nil && is.member != nil && differs {
		r.markChanged(r.tracker.setMember(is.member, is.facts, now))
	}
}

func (r *reconciler) nodeChanged(before, after *storedNode) {
	switch {
	case after == nil:
		r.markChanged(r.tracker.setOutage(before.meta.Name, nodeDeleted)...)
	case before == nil || before.outage != after.outage:
		r.markChanged(r.tracker.setOutage(after.meta.Name, after.outage)...)
	}
}

func (r *reconciler) templateChanged(before, after *lockstepv1alpha1.GangTemplate) {
	r.markChanged(r.tracker.setTemplate(client.ObjectKeyFromObject(cmp.Or(after, before)), after)...)
}

func (r *reconciler) quotaChanged(before, after *corev1.ResourceQuota) {
	r.markChanged(r.quotas.shortIn(cmp.Or(after, before).Namespace)...)
}

func (r *reconciler) podGroupChanged(before, after *schedulingv1alpha1.PodGroup) {
	pg := cmp.Or(after, before)
	r.markChanged(r.tracker.setPodGroup(source.PodGroupRef(pg.Namespace, pg.Name), after, time.Now())...)
}

func (r *reconciler) gangGroupChanged(before, after *lockstepv1alpha1.GangGroup) {
	gg := cmp.Or(after, before)
	r.markChanged(r.tracker.setGangGroup(source.GangGroupRef(gg.Namespace, gg.Name), after, time.Now())...)
}

// markChanged notes a change to some gangs. Only the first of a series reaches the queue.
func (r *reconciler) markChanged(gangs ...gang.Ref) {
	for _, key := range gangs {
		if r.demand != nil {
			r.demand.Notice(key)
		}
		first := r.pacer.change(key, time.Now())
		if first {
			r.queue.AddAfter(key, settleTime)
		}
	}
}
