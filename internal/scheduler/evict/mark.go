package evict

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

type markState int

const (
	unmarked markState = iota
	marked
	// gone is for a pod that has ended by itself, or that somebody else has deleted.
	gone
)

// target is a victim on its way out.
type target struct {
	Victim
	owners []owner
	state  markState
	edits  workload.EvictionEdits
	// undo, unless nil, takes the mark off again.
	undo *podPatch
}

// podPatch is a strategic merge patch of a pod's status. The API server lets such a patch change its metadata too,
// so one request does all.
type podPatch struct {
	Metadata struct {
		// UID makes the patch fail on another pod of the same name.
		UID             types.UID `json:"uid"`
		ResourceVersion string    `json:"resourceVersion,omitempty"`
		// Labels and Annotations have nil for a key that is removed.
		Labels           map[string]*string `json:"labels,omitempty"`
		Annotations      map[string]*string `json:"annotations,omitempty"`
		AddFinalizers    []string           `json:"finalizers,omitempty"`
		RemoveFinalizers []string           `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
	} `json:"metadata"`
	Status struct {
		Conditions []corev1.PodCondition `json:"conditions,omitempty"`
	} `json:"status"`
}

// Unfinished returns the pods that have been marked and not deleted, as a scheduler that was killed leaves them.
func (e *Evictor) Unfinished() []Victim {
	// A lister returns no errors.
	pods, _ := e.pods.List(labels.Everything())
	var victims []Victim
	for _, pod := range pods {
		mark := markOf(pod)
		if mark == nil || pod.DeletionTimestamp != nil {
			continue
		}
		if message, ours := strings.CutPrefix(mark.Message, e.signature); ours {
			victims = append(victims, Victim{Pod: pod, Why: gang.Diagnosis{Reason: mark.Reason, Message: message}})
		}
	}
	return victims
}

func markOf(pod *corev1.Pod) *corev1.PodCondition {
	return gang.Condition(pod, gang.EvictedCondition, corev1.ConditionTrue)
}

// latest returns the cache's version of pod, or nil if that is gone or going.
func (e *Evictor) latest(pod *corev1.Pod) *corev1.Pod {
	latest, _ := e.pods.Pods(pod.Namespace).Get(pod.Name)
	if latest == nil || latest.UID != pod.UID || latest.DeletionTimestamp != nil {
		return nil
	}
	return latest
}

// mark gives a victim its conditions and its edits. It leaves the target unmarked if that fails for good.
func (e *Evictor) mark(ctx context.Context, t *target) {
	var controller *unstructured.Unstructured
	if len(t.owners) > 0 {
		controller = t.owners[0].object
	}
	e.retry(ctx, e.backoff, "mark the pod", t.Pod, func() error {
		pod := e.latest(t.Pod)
		switch {
		case pod == nil:
			t.state = gone
			return nil
		case gang.Ended(pod) && markOf(pod) == nil:
			t.state = gone
			return nil
		case gang.Ended(pod):
			t.state = marked
			return nil
		}
		t.edits = workload.EvictionEditsOf(pod, controller, time.Now())
		do, undo := e.patchesFor(pod, t.Why, t.edits)
		// Only a pod that has no mark yet shows what would have to be put back.
		if markOf(pod) == nil {
			t.undo = undo
		}
		if err := e.patch(ctx, pod, do); err != nil {
			return err
		}
		t.state = marked
		return nil
	})
}

// finishEdits is for a victim that is being deleted.
func (e *Evictor) finishEdits(ctx context.Context, t *target) {
	if _, found := t.Pod.Annotations[t.edits.LateAnnotation]; !found {
		return
	}
	patch := &podPatch{}
	patch.Metadata.UID = t.Pod.UID
	patch.Metadata.Annotations = map[string]*string{t.edits.LateAnnotation: nil}
	e.retry(ctx, shortBackoff, "finish the pod's edits", t.Pod, func() error { return e.patch(ctx, t.Pod, patch) })
}

// unmark is for a victim that stays after all. If it fails, the next leader deletes the pod.
func (e *Evictor) unmark(ctx context.Context, t *target) {
	if t.undo == nil {
		return
	}
	e.retry(ctx, e.backoff, "take the mark off the pod", t.Pod, func() error {
		if e.latest(t.Pod) == nil {
			return nil
		}
		return e.patch(ctx, t.Pod, t.undo)
	})
}

// patchesFor returns the patch that marks pod, and the one that undoes that.
func (e *Evictor) patchesFor(pod *corev1.Pod, why gang.Diagnosis, edits workload.EvictionEdits) (do, undo *podPatch) {
	do = &podPatch{}
	undo = &podPatch{}
	do.Metadata.UID = pod.UID
	undo.Metadata.UID = pod.UID

	addCondition := func(conditionType corev1.PodConditionType, reason string) {
		condition := corev1.PodCondition{Type: conditionType, ObservedGeneration: pod.Generation, LastTransitionTime: metav1.Now()}
		condition.Status = corev1.ConditionFalse
		undo.Status.Conditions = append(undo.Status.Conditions, condition)
		condition.Status = corev1.ConditionTrue
		condition.Reason = reason
		condition.Message = e.signature + why.Message
		do.Status.Conditions = append(do.Status.Conditions, condition)
	}
	addCondition(gang.EvictedCondition, why.Reason)
	if !edits.NoDisruption {
		addCondition(corev1.DisruptionTarget, corev1.PodReasonPreemptionByScheduler)
	}

	// A pod that has just ended by itself must stay counted. The cache may not show that yet, so the edits name the version that they are for.
	if slices.Contains(pod.Finalizers, edits.Finalizer) {
		do.Metadata.ResourceVersion = pod.ResourceVersion
		do.Metadata.RemoveFinalizers = []string{edits.Finalizer}
		undo.Metadata.AddFinalizers = []string{edits.Finalizer}
	}
	if value, found := pod.Labels[edits.Label]; found {
		do.Metadata.ResourceVersion = pod.ResourceVersion
		do.Metadata.Labels = map[string]*string{edits.Label: nil}
		undo.Metadata.Labels = map[string]*string{edits.Label: &value}
	}
	return do, undo
}

func (e *Evictor) patch(ctx context.Context, pod *corev1.Pod, patch *podPatch) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = e.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
