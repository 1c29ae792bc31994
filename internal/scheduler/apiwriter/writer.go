// Package apiwriter makes the scheduler's writes for gangs, in the order in which they matter: binds first,
// then Events and the conditions of pods. The status of groups has a queue of its own. Nothing is dropped
// because the API server is slow.
package apiwriter

import (
	"context"
	"os"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

const (
	workers = 8
	// MaxEvents is how many Events may wait. Whoever records one more waits too.
	MaxEvents = 50_000
)

// Writer paces the requests that concern members.
type Writer struct {
	binds
	client, eventClient kubernetes.Interface
	pods                corelisters.PodLister
	host                string

	queue      *retryQueue[write]
	eventSlots chan struct{}
	// events counts those that have a slot or wait for one.
	events atomic.Int64

	mu sync.Mutex
	// notices holds the latest news for each pending member, so there is at most one for each pod.
	notices map[types.UID]*notice
	// marks is the same for pods that have come within a guarantee or left it.
	marks map[types.UID]*share.Mark
}

// write is an Event, or else the notice or the mark of a pod.
type write struct {
	event  *Event
	pod    types.UID
	isMark bool
}

// New returns a writer that sends nothing until it is started. Events go through eventClient, so that they have a rate limit of their own.
func New(client, eventClient kubernetes.Interface, pods corelisters.PodLister) *Writer {
	host, _ := os.Hostname()
	return &Writer{
		binds: binds{slots: make(chan struct{}, ParallelBinds)}, client: client, eventClient: eventClient, pods: pods, host: host,
		queue: newRetryQueue[write](), eventSlots: make(chan struct{}, MaxEvents), notices: map[types.UID]*notice{},
		marks: map[types.UID]*share.Mark{},
	}
}

// Start sends what has been queued, and all that follows until ctx ends.
func (w *Writer) Start(ctx context.Context) {
	w.queue.start(ctx, workers, func(next write) {
		switch {
		case next.event != nil:
			w.sendEvent(ctx, next)
		case next.isMark:
			w.sendMark(ctx, next)
		default:
			w.sendNotice(ctx, next)
		}
	})
}

// Backlog returns the number of Events, notices and marks that are still to be written.
func (w *Writer) Backlog() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return int(w.events.Load()) + len(w.notices) + len(w.marks)
}

// Unwritten takes the backlog apart. A notice can be both an Event and a pod's condition.
func (w *Writer) Unwritten() (events, conditions int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	events = int(w.events.Load())
	conditions = len(w.marks)
	for _, n := range w.notices {
		if n.Event != (gang.Diagnosis{}) {
			events++
		}
		if n.Status != (report.PodStatus{}) {
			conditions++
		}
	}
	return events, conditions
}

// needless is true of the errors which say that a write is no longer called for.
func needless(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// refused is true of the errors that do not pass by themselves.
func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}
