package coscheduling

import (
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// A ticket is a made-up pod that keeps the next gang's place among the plain pods in the
// scheduler's queue. It never reaches the API server, and no real pod can have its namespace.
const (
	ticketNamespace  = "lockstep/tickets"
	ticketPartlyKey  = "partlyBound"
	ticketGangUIDKey = "gang"
)

// tickets keeps at most one ticket in the queue.
type tickets struct {
	schedulerName string

	mu      sync.Mutex
	current *corev1.Pod
	issued  int
	// paused is set while the scheduling goroutine is busy with a gang. It offers a ticket when it is done.
	paused bool
}

func isTicket(pod *corev1.Pod) bool { return pod.Namespace == ticketNamespace }

func ticketRank(ticket *corev1.Pod) gang.Rank {
	return gang.Rank{
		Priority: gang.Priority(ticket), PartlyBound: ticket.Annotations[ticketPartlyKey] == "true",
		Since: ticket.CreationTimestamp.Time, UID: types.UID(ticket.Annotations[ticketGangUIDKey]),
	}
}

func (t *tickets) issue(rank gang.Rank) *corev1.Pod {
	t.issued++
	name := "ticket-" + strconv.Itoa(t.issued)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ticketNamespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(rank.Since),
			Annotations: map[string]string{ticketPartlyKey: strconv.FormatBool(rank.PartlyBound), ticketGangUIDKey: string(rank.UID)},
		},
		Spec: corev1.PodSpec{SchedulerName: t.schedulerName, Priority: &rank.Priority},
	}
}

// offerTicket makes the ticket in the queue match the gang that is next.
func (e *engine) offerTicket() {
	t := &e.tickets
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.paused {
		return
	}
	var rank gang.Rank
	var due bool
	e.read(func(s *gang.State) { rank, due = s.Head() })
	old := t.current
	if due && old != nil && ticketRank(old) == rank {
		return
	}
	// The new one goes in first, so that no plain pod slips through in between.
	if t.current = nil; due {
		t.current = t.issue(rank)
		e.queue.Add(e.ctx, t.current)
	}
	if old != nil {
		e.queue.Delete(e.logger, old)
	}
}

// redeem is true if ticket was not replaced while it was popped. No other is then offered until resume.
func (e *engine) redeem(ticket *corev1.Pod) bool {
	e.queue.Done(ticket.UID)
	t := &e.tickets
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == nil || t.current.UID != ticket.UID {
		return false
	}
	t.current, t.paused = nil, true
	return true
}

func (e *engine) resumeTickets() {
	e.tickets.mu.Lock()
	paused := e.tickets.paused
	e.tickets.paused = false
	e.tickets.mu.Unlock()
	if paused {
		e.offerTicket()
	}
}
