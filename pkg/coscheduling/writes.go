package coscheduling

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/core/validation"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// podEvent is an Event about a pod, kept small while it waits.
type podEvent struct {
	regarding, related                    *corev1.ObjectReference
	scheduler, kind, reason, action, note string
	time                                  time.Time
}

func podReference(pod *corev1.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// recorder sends to the outbox the Events that come in bursts as large as a gang.
type recorder struct {
	events.EventRecorderLogger
	outbox    *outbox
	scheduler string
}

func (r recorder) WithLogger(logger klog.Logger) events.EventRecorderLogger {
	return recorder{r.EventRecorderLogger.WithLogger(logger), r.outbox, r.scheduler}
}

func (r recorder) Eventf(regarding, related runtime.Object, kind, reason, action, note string, args ...any) {
	preemptor, evicted := related.(*corev1.ObjectReference)
	if pod, ok := regarding.(*corev1.Pod); ok && (evicted || isMember(pod)) {
		r.outbox.record(&podEvent{podReference(pod), preemptor, r.scheduler, kind, reason, action, fmt.Sprintf(note, args...), time.Now()})
		return
	}
	r.EventRecorderLogger.Eventf(regarding, related, kind, reason, action, note, args...)
}

// createEvent names the Event by its time, so that a retry after a lost reply makes no second one.
func (o *outbox) createEvent(ctx context.Context, e *podEvent) error {
	instance := e.scheduler + "-" + o.host
	_, err := o.eventClient.EventsV1().Events(e.regarding.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Name: recordutil.GenerateEventName(e.regarding.Name, e.time.UnixNano())},
		EventTime:           metav1.NewMicroTime(e.time),
		ReportingController: e.scheduler,
		ReportingInstance:   instance[:min(len(instance), validation.ReportingInstanceLengthLimit)],
		Regarding:           *e.regarding, Related: e.related,
		Type: e.kind, Reason: e.reason, Action: e.action, Note: gang.Bounded(e.note),
	}, metav1.CreateOptions{})
	return err
}

// tell writes a notice, unless its pod no longer waits. It returns what is left to write.
func (o *outbox) tell(ctx context.Context, n gang.Notice) (gang.Notice, error) {
	pod, _ := o.pods.Pods(n.Pod.Namespace).Get(n.Pod.Name)
	if pod == nil || pod.UID != n.Pod.UID || gang.StandingOf(pod, true) != gang.Waiting {
		return gang.Notice{Pod: n.Pod}, nil
	}
	if n.Mark != (gang.Mark{}) {
		if err := o.mark(ctx, pod, n.Mark); err != nil {
			return n, err
		}
		n.Mark = gang.Mark{}
	}
	if n.Event != (gang.Diagnosis{}) {
		if err := o.createEvent(ctx, &podEvent{
			regarding: podReference(pod), scheduler: pod.Spec.SchedulerName, time: time.Now(),
			kind: corev1.EventTypeWarning, reason: n.Event.Reason, action: "Scheduling", note: n.Event.Message,
		}); err != nil {
			return n, err
		}
		n.Event = gang.Diagnosis{}
	}
	return n, nil
}

// markPatch carries the pod's resourceVersion, so that it cannot land after the bind.
type markPatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		Conditions        []corev1.PodCondition `json:"conditions"`
		NominatedNodeName string                `json:"nominatedNodeName"`
	} `json:"status"`
}

func (o *outbox) mark(ctx context.Context, pod *corev1.Pod, mark gang.Mark) error {
	condition := corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, ObservedGeneration: pod.Generation, LastTransitionTime: metav1.Now(),
		Reason: mark.Reason, Message: gang.Bounded(mark.Message),
	}
	if _, old := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); old != nil && old.Status == corev1.ConditionFalse {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	var patch markPatch
	patch.Metadata.ResourceVersion = pod.ResourceVersion
	patch.Status.Conditions, patch.Status.NominatedNodeName = []corev1.PodCondition{condition}, mark.Node
	raw, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = o.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, raw, metav1.PatchOptions{}, "status")
	return err
}
