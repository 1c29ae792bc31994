package apiwriter

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Mark queues the conditions of pods that have come within a guarantee or left it, in place of any older ones. It does not wait.
func (w *Writer) Mark(marks []share.Mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, mark := range marks {
		w.marks[mark.Pod.UID] = &mark
		w.queue.Add(write{pod: mark.Pod.UID, isMark: true})
	}
}

func (w *Writer) sendMark(ctx context.Context, next write) {
	w.mu.Lock()
	mark := w.marks[next.pod]
	w.mu.Unlock()
	if mark == nil {
		return
	}
	done := w.queue.settle(ctx, next, w.patchMark(ctx, mark))
	w.mu.Lock()
	defer w.mu.Unlock()
	if done && w.marks[next.pod] == mark {
		delete(w.marks, next.pod)
	}
}

// markPatch carries the pod's UID, so that it cannot land on another pod of the same name.
type markPatch struct {
	Metadata struct {
		UID types.UID `json:"uid"`
	} `json:"metadata"`
	Status struct {
		Conditions []corev1.PodCondition `json:"conditions"`
	} `json:"status"`
}

func (w *Writer) patchMark(ctx context.Context, mark *share.Mark) error {
	pod, _ := w.pods.Pods(mark.Pod.Namespace).Get(mark.Pod.Name)
	if pod == nil || pod.UID != mark.Pod.UID || share.IsMarkedWithin(pod) == mark.Within {
		return nil
	}
	condition := mark.Condition()
	condition.LastTransitionTime = metav1.Now()
	var patch markPatch
	patch.Metadata.UID = pod.UID
	patch.Status.Conditions = []corev1.PodCondition{condition}
	raw, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = w.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, raw, metav1.PatchOptions{}, "status")
	return err
}
