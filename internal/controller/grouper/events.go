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

// events records news on workloads, and remembers what it has told.
type events struct {
	kube kubernetes.Interface

	mu sync.Mutex
	// told holds the state of each subject. Only the worker that has a workload uses its inner map.
	told map[gang.Ref]map[subject]string
}

type subject struct {
	workload types.UID
	name     string
}

func newEvents(kube kubernetes.Interface) *events {
	return &events{kube: kube, told: map[gang.Ref]map[subject]string{}}
}

func (e *events) forget(key gang.Ref) { e.swap(key, nil) }

// swap replaces what a workload has been told, and returns what that was.
func (e *events) swap(key gang.Ref, told map[subject]string) map[subject]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	old := e.told[key]
	delete(e.told, key)
	if len(told) > 0 {
		e.told[key] = told
	}
	return old
}

// tell records those of all that w has not been told, on w and on the object that its user has written.
func (e *events) tell(ctx context.Context, api workload.API, w *workload.Workload, all []news) (err error) {
	key := gang.Ref{Kind: api.Kind, Namespace: w.Meta.Namespace, Name: w.Meta.Name}
	audience := []metav1.OwnerReference{{APIVersion: api.Resource.GroupVersion().String(), Kind: api.Kind, Name: w.Meta.Name, UID: w.Meta.UID}}
	if w.Front != nil {
		audience = append(audience, *w.Front)
	}
	before := e.swap(key, nil)
	after := map[subject]string{}
	for _, n := range all {
		s := subject{w.Meta.UID, n.subject}
		last, known := before[s]
		worthRecording := known || !n.good
		if last != n.state && worthRecording {
			var failed error
			for _, object := range audience {
				failed = errors.Join(failed, e.record(ctx, w.Meta.Namespace, object, n))
			}
			if failed != nil {
				after[s] = last
				err = errors.Join(err, failed)
				continue
			}
		}
		if !n.good {
			after[s] = n.state
		}
	}
	e.swap(key, after)
	return err
}

// record names the Event by what it says, so that neither a retry nor the next leader repeats it.
func (e *events) record(ctx context.Context, namespace string, object metav1.OwnerReference, n news) error {
	eventType := corev1.EventTypeWarning
	if n.good || n.Reason == schedulingv1alpha1.ReasonReserving {
		eventType = corev1.EventTypeNormal
	}
	sum := sha256.Sum256([]byte(string(object.UID) + n.subject + n.state))
	_, err := e.kube.EventsV1().Events(namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("lockstep.%x", sum[:16])}, EventTime: metav1.NowMicro(),
		ReportingController: source.Manager, ReportingInstance: source.Manager,
		Regarding: corev1.ObjectReference{APIVersion: object.APIVersion, Kind: object.Kind, Namespace: namespace, Name: object.Name, UID: object.UID},
		Type:      eventType, Action: "Scheduling", Reason: n.Reason, Note: gang.Truncate(n.Message),
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return fmt.Errorf("record an Event on %s %s: %w", object.Kind, object.Name, err)
	}
	return nil
}
