package apiwriter

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

type notice struct {
	report.Notice
	since time.Time
}

// Notify queues news for pending members, in place of any older news for them. It does not wait.
func (w *Writer) Notify(notices []report.Notice) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range notices {
		next := &notice{n, time.Now()}
		if old := w.notices[n.Pod.UID]; old != nil {
			next.Event = cmp.Or(n.Event, old.Event)
			next.Status = cmp.Or(n.Status, old.Status)
			next.since = old.since
		}
		w.notices[n.Pod.UID] = next
		w.queue.Add(write{pod: n.Pod.UID})
	}
}

func (w *Writer) sendNotice(ctx context.Context, next write) {
	w.mu.Lock()
	n := w.notices[next.pod]
	w.mu.Unlock()
	if n == nil {
		return
	}
	w.yieldToBinds(n.since)
	left, err := w.tell(ctx, n.Notice)
	done := w.queue.settle(ctx, next, err)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch current := w.notices[next.pod]; {
	case current != n:
		// Newer news have come meanwhile. They must not repeat an Event that has just been written.
		if current.Event == n.Event {
			current.Event = left.Event
		}
	case done:
		delete(w.notices, next.pod)
	default:
		n.Notice = left
	}
}

// tell writes a notice, unless its pod is no longer pending. It returns what is left to write.
func (w *Writer) tell(ctx context.Context, n report.Notice) (report.Notice, error) {
	pod, _ := w.pods.Pods(n.Pod.Namespace).Get(n.Pod.Name)
	if pod == nil || pod.UID != n.Pod.UID || gang.StateOf(pod, true) != gang.Pending {
		return report.Notice{Pod: n.Pod}, nil
	}
	if n.Status != (report.PodStatus{}) {
		if err := w.patchStatus(ctx, pod, n.Status); err != nil {
			return n, err
		}
		n.Status = report.PodStatus{}
	}
	if n.Event != (gang.Diagnosis{}) {
		if err := w.createEvent(ctx, &Event{
			Regarding: PodReference(pod), Profile: pod.Spec.SchedulerName, time: time.Now(),
			Type: corev1.EventTypeWarning, Reason: n.Event.Reason, Action: "Scheduling", Note: n.Event.Message,
		}); err != nil {
			return n, err
		}
		n.Event = gang.Diagnosis{}
	}
	return n, nil
}

// statusPatch carries the pod's resourceVersion, so that it cannot land after the bind.
type statusPatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		Conditions        []corev1.PodCondition `json:"conditions"`
		NominatedNodeName string                `json:"nominatedNodeName"`
	} `json:"status"`
}

func (w *Writer) patchStatus(ctx context.Context, pod *corev1.Pod, status report.PodStatus) error {
	condition := corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, ObservedGeneration: pod.Generation, LastTransitionTime: metav1.Now(),
		Reason: status.Reason, Message: gang.Truncate(status.Message),
	}
	if old := gang.Condition(pod, corev1.PodScheduled, corev1.ConditionFalse); old != nil {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	var patch statusPatch
	patch.Metadata.ResourceVersion = pod.ResourceVersion
	patch.Status.Conditions = []corev1.PodCondition{condition}
	patch.Status.NominatedNodeName = status.Node
	raw, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = w.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, raw, metav1.PatchOptions{}, "status")
	return err
}
