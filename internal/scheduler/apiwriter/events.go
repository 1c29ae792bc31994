package apiwriter

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	recordutil "k8s.io/client-go/tools/record/util"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// maxInstanceLength is the most that the API server accepts as an Event's reportingInstance.
const maxInstanceLength = 128

// Event is an Event that is kept small while it waits.
type Event struct {
	Regarding, Related *corev1.ObjectReference
	// Profile is the name of the scheduler that reports it.
	Profile                    string
	Type, Reason, Action, Note string
	// Occasion, unless empty, says what the Event is about. An object gets no second Event for one occasion while it has the first.
	Occasion string

	time time.Time
}

// PodReference names pod in an Event.
func PodReference(pod *corev1.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// Record queues an Event. It waits if too many are queued.
func (w *Writer) Record(event Event) {
	event.time = time.Now()
	w.events.Add(1)
	w.eventSlots <- struct{}{}
	w.queue.Add(write{event: &event})
}

func (w *Writer) sendEvent(ctx context.Context, next write) {
	w.yieldToBinds(next.event.time)
	done := w.queue.settle(ctx, next, w.createEvent(ctx, next.event))
	if done {
		<-w.eventSlots
		w.events.Add(-1)
	}
}

// name is made from the Event's time or its occasion, so that a retry after a lost reply makes no second one.
func (e *Event) name() string {
	if e.Occasion == "" {
		return recordutil.GenerateEventName(e.Regarding.Name, e.time.UnixNano())
	}
	sum := sha256.Sum256([]byte(string(e.Regarding.UID) + e.Occasion))
	return fmt.Sprintf("%s.%x", strings.ToLower(e.Reason), sum[:16])
}

func (w *Writer) createEvent(ctx context.Context, e *Event) error {
	instance := e.Profile + "-" + w.host
	_, err := w.eventClient.EventsV1().Events(e.Regarding.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Name: e.name()},
		EventTime:           metav1.NewMicroTime(e.time),
		ReportingController: e.Profile,
		ReportingInstance:   instance[:min(len(instance), maxInstanceLength)],
		Regarding:           *e.Regarding, Related: e.Related,
		Type: e.Type, Reason: e.Reason, Action: e.Action, Note: gang.Truncate(e.Note),
	}, metav1.CreateOptions{})
	return err
}
