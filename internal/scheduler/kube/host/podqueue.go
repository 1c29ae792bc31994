package host

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// A ticket is a made-up pod that keeps the next gang's place among the plain pods in the scheduler's queue.
// It never reaches the API server, and no real pod can have its namespace. It names no profile, so no
// PreEnqueue plugin is asked about it.
const ticketNamespace = "lockstep/tickets"

// mostAhead bounds the plain pods that are taken out of backoff ahead of one gang.
const mostAhead = 64

// PodQueue is the scheduler's own queue, which holds the plain pods and at most one ticket.
type PodQueue struct {
	ctx    context.Context
	logger klog.Logger
	queue  queue.SchedulingQueue
	keys   *sortKeys

	mu sync.Mutex
	// head returns the key of the gang that is next, if one is due.
	head   func() (order.Key, bool)
	ticket *corev1.Pod
	issued int
	// paused is set while the scheduling goroutine is busy with a gang. It brings the ticket up to date when it is done.
	paused bool
}

func newPodQueue(ctx context.Context, q queue.SchedulingQueue, keys *sortKeys) *PodQueue {
	return &PodQueue{ctx: ctx, logger: klog.FromContext(ctx), queue: q, keys: keys, paused: true}
}

// OfferTicket makes the ticket match the gang that is next. head says which that is, and whether there is one.
// It is called under a lock, so that of two calls at the same time the later answer stands.
func (q *PodQueue) OfferTicket(head func() (order.Key, bool)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.head = head
	if !q.paused {
		q.replaceTicket()
	}
}

func (q *PodQueue) replaceTicket() {
	key, due := q.head()
	old := q.ticket
	if due && old != nil && q.keys.ofPod(old) == key {
		return
	}
	// The new one goes in first, so that no plain pod slips through in between.
	q.ticket = nil
	if due {
		q.issued++
		q.ticket = newTicket("ticket-"+strconv.Itoa(q.issued), key)
		q.keys.add(q.ticket.UID, key)
		// The queue would log an error for each ticket, because it names no profile.
		q.queue.Add(klog.NewContext(q.ctx, klog.Logger{}), q.ticket)
	}
	if old != nil {
		q.queue.Delete(q.logger, old)
		q.keys.delete(old.UID)
	}
}

// redeem takes a ticket that has been popped, and reports whether it was still the current one.
// No other is then offered until resumeTickets.
func (q *PodQueue) redeem(ticket *corev1.Pod) bool {
	q.queue.Done(ticket.UID)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ticket == nil || q.ticket.UID != ticket.UID {
		return false
	}
	q.keys.delete(ticket.UID)
	q.ticket = nil
	q.paused = true
	return true
}

func (q *PodQueue) resumeTickets() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.paused && q.head != nil {
		q.replaceTicket()
	}
	q.paused = false
}

func newTicket(name string, key order.Key) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: ticketNamespace, Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{Priority: &key.Priority},
	}
}

func isTicket(pod *corev1.Pod) bool { return pod.Namespace == ticketNamespace }

// ActivateAhead ends the backoff of the plain pods that came before the given key at their last cycle, and reports whether there were any.
func (q *PodQueue) ActivateAhead(key order.Key) bool {
	ahead := slices.DeleteFunc(q.queue.PodsInBackoffQ(), func(pod *corev1.Pod) bool { return order.ByTurn(q.keys.ofPod(pod), key) >= 0 })
	slices.SortFunc(ahead, func(a, b *corev1.Pod) int { return order.ByTurn(q.keys.ofPod(a), q.keys.ofPod(b)) })
	for _, pod := range ahead[:min(len(ahead), mostAhead)] {
		q.Activate(pod)
	}
	return len(ahead) > 0
}

// Activate has a plain pod tried again at once, if it still waits.
func (q *PodQueue) Activate(pod *corev1.Pod) {
	q.queue.Activate(q.logger, map[string]*corev1.Pod{string(pod.UID): pod})
}

// ActivateAt is [PodQueue.Activate] at the given time.
func (q *PodQueue) ActivateAt(pod *corev1.Pod, at time.Time) {
	time.AfterFunc(time.Until(at), func() { q.Activate(pod) })
}

// Wake shows an event to the plain pods that wait.
func (q *PodQueue) Wake(event hints.ClusterEvent) {
	q.queue.MoveAllToActiveOrBackoffQueue(q.logger, event.Type, event.Old, event.New, nil)
}
