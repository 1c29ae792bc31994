package podgroup

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/klog/v2"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// warn records an Event at once. A recorder would drop Events from a large gang, and at shutdown.
func (r *reconciler) warn(ctx context.Context, regarding corev1.ObjectReference, action string, what gang.Diagnosis) {
	_, err := r.kube.EventsV1().Events(regarding.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Name: recordutil.GenerateEventName(regarding.Name, time.Now().UnixNano())},
		EventTime:           metav1.NowMicro(),
		ReportingController: controllerName,
		ReportingInstance:   controllerName,
		Type:                corev1.EventTypeWarning,
		Action:              action,
		Reason:              what.Reason,
		Regarding:           regarding,
		Note:                gang.Truncate(what.Message),
	}, metav1.CreateOptions{})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not record an Event", "reason", what.Reason, "object", klog.KRef(regarding.Namespace, regarding.Name))
	}
}

// warnIfDegraded records an Event for a group whose stored conditions have gone from before to after, if that has made it degraded,
// or it is so for a new reason that does not follow from the same loss.
func (r *reconciler) warnIfDegraded(ctx context.Context, kind string, group metav1.Object, before, after []metav1.Condition) {
	was := degradedBy(before)
	is := degradedBy(after)
	sameLoss := isLoss(was.Reason) && isLoss(is.Reason)
	if is.Reason == "" || is.Reason == was.Reason || sameLoss {
		return
	}
	r.warn(ctx, corev1.ObjectReference{
		APIVersion: source.APIVersionOf(kind), Kind: kind, Namespace: group.GetNamespace(), Name: group.GetName(), UID: group.GetUID(),
	}, "Observe", gang.Diagnosis{Reason: schedulingv1alpha1.ConditionDegraded, Message: is.Message})
}
