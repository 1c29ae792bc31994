package grouper

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// eventRecorder records Events on workloads, and remembers which it has recorded.
type eventRecorder struct {
	kube kubernetes.Interface

	mu sync.Mutex
	// recorded holds the state of each subject. Only the worker that has a workload uses its inner map.
	recorded map[gang.Ref]map[subject]string
}

type subject struct {
	workload types.UID
	name     string
}

func newEventRecorder(kube kubernetes.Interface) *eventRecorder {
	return &eventRecorder{kube: kube, recorded: map[gang.Ref]map[subject]string{}}
}

func (e *eventRecorder) forget(key gang.Ref) { e.swap(key, nil) }

// swap replaces what has been recorded for a workload, and returns what that was.
func (e *eventRecorder) swap(key gang.Ref, recorded map[subject]string) map[subject]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	old := e.recorded[key]
	delete(e.recorded, key)
	if len(recorded) > 0 {
		e.recorded[key] = recorded
	}
	return old
}

// recordNew records the drafts that are new, on w and on the object that its user has written.
func (e *eventRecorder) recordNew(ctx context.Context, key gang.Ref, api workload.API, w *workload.Workload, drafts []eventDraft) (err error) {
	objects := []metav1.OwnerReference{{APIVersion: api.Resource.GroupVersion().String(), Kind: api.Kind, Name: w.Meta.Name, UID: w.Meta.UID}}
	if w.Parent != nil {
		objects = append(objects, *w.Parent)
	}
	before := e.swap(key, nil)
	after := map[subject]string{}
	for _, draft := range drafts {
		s := subject{w.Meta.UID, draft.subject}
		last, known := before[s]
		worthRecording := known || !draft.resolved
		if last != draft.state && worthRecording {
			var failed error
			for _, object := range objects {
				failed = errors.Join(failed, e.record(ctx, w.Meta.Namespace, object, draft))
			}
			if failed != nil {
				after[s] = last
				err = errors.Join(err, failed)
				continue
			}
		}
		if !draft.resolved {
			after[s] = draft.state
		}
	}
	e.swap(key, after)
	return err
}

// record names the Event by what it says, so that neither a retry nor the next leader repeats it.
func (e *eventRecorder) record(ctx context.Context, namespace string, object metav1.OwnerReference, draft eventDraft) error {
	eventType := corev1.EventTypeWarning
	if draft.resolved || draft.Reason == schedulingv1alpha1.ReasonReserving {
		eventType = corev1.EventTypeNormal
	}
	sum := sha256.Sum256([]byte(string(object.UID) + draft.subject + draft.state))
	_, err := e.kube.EventsV1().Events(namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("lockstep.%x", sum[:16])}, EventTime: metav1.NowMicro(),
		ReportingController: source.Manager, ReportingInstance: source.Manager,
		Regarding: corev1.ObjectReference{APIVersion: object.APIVersion, Kind: object.Kind, Namespace: namespace, Name: object.Name, UID: object.UID},
		Type:      eventType, Action: "Scheduling", Reason: draft.Reason, Note: gang.Truncate(draft.Message),
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return fmt.Errorf("record an Event on %s %s: %w", object.Kind, object.Name, err)
	}
	return nil
}
