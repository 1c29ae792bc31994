package coscheduling

import (
	"cmp"
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const (
	// parallelBinds is bounded because more requests than a connection has streams cause a storm of
	// TLS handshakes, and gangs would finish later for sharing the API server with later gangs.
	parallelBinds = 64
	// The next gang waits, for at most paceLimit, while more than bindBacklog binds are to come.
	bindBacklog = 8 * parallelBinds
	paceLimit   = 50 * time.Millisecond

	writers = 8
	// Each bind puts writes off by bindShadow, up to maxShadow, so they wait out a rush and not a trickle.
	bindShadow = 10 * time.Millisecond
	maxShadow  = time.Second
	// A write yields no longer than yieldLimit, and only while there are fewer than yieldBacklog.
	// At maxEvents, whoever records an Event waits.
	yieldLimit   = 20 * time.Second
	yieldBacklog = 20_000
	maxEvents    = 50_000
	// maxTries bounds the retries of a write that the API server refuses for good.
	maxTries = 5
)

// outbox paces the scheduler's requests for members: binds first, then Events and conditions.
// The scheduler's own broadcaster drops Events once a thousand are waiting.
type outbox struct {
	client, eventClient kubernetes.Interface
	pods                corelisters.PodLister
	host                string

	bindSlots chan struct{}
	// binding counts the binds that are in flight or wait for a slot.
	binding atomic.Int64
	hurry   atomic.Bool

	queue      workqueue.TypedRateLimitingInterface[write]
	eventSlots chan struct{}
	mu         sync.Mutex
	// notices holds the latest news for each waiting member, so there is at most one for each pod.
	notices map[types.UID]*notice
	// quietAt is when the shadow of the binds so far ends.
	quietAt time.Time
}

// write is an Event, or else the notice of a pod.
type write struct {
	event *podEvent
	pod   types.UID
}

type notice struct {
	gang.Notice
	since time.Time
}

func newOutbox(client, eventClient kubernetes.Interface, pods corelisters.PodLister) *outbox {
	host, _ := os.Hostname()
	return &outbox{
		client: client, eventClient: eventClient, pods: pods, host: host, notices: map[types.UID]*notice{},
		bindSlots: make(chan struct{}, parallelBinds), eventSlots: make(chan struct{}, maxEvents),
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[write](50*time.Millisecond, 5*time.Second)),
	}
}

// beginBind waits for a slot, and returns the function that gives it back.
func (o *outbox) beginBind() (end func()) {
	o.binding.Add(1)
	o.bindSlots <- struct{}{}
	return func() {
		<-o.bindSlots
		o.mu.Lock()
		defer o.mu.Unlock()
		o.quietAt = time.Now().Add(min(max(time.Until(o.quietAt), 0)+bindShadow, maxShadow))
		o.binding.Add(-1)
	}
}

// pace keeps planning from running far ahead of binding. That would start nobody sooner, and each
// member in between costs a goroutine and a copy of its pod.
func (o *outbox) pace() {
	for start := time.Now(); o.binding.Load() > bindBacklog && time.Since(start) < paceLimit; {
		time.Sleep(2 * time.Millisecond)
	}
}

func (o *outbox) record(event *podEvent) {
	o.eventSlots <- struct{}{}
	o.queue.Add(write{event: event})
}

func (o *outbox) notify(notices []gang.Notice) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, n := range notices {
		next := &notice{n, time.Now()}
		if old := o.notices[n.Pod.UID]; old != nil {
			next.Event, next.Mark, next.since = cmp.Or(n.Event, old.Event), cmp.Or(n.Mark, old.Mark), old.since
		}
		o.notices[n.Pod.UID] = next
		o.queue.Add(write{pod: n.Pod.UID})
	}
}

func (o *outbox) backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.eventSlots) + len(o.notices)
}

func (o *outbox) start(ctx context.Context) {
	context.AfterFunc(ctx, o.queue.ShutDown)
	for range writers {
		go func() {
			for {
				w, closed := o.queue.Get()
				if closed {
					return
				}
				o.send(ctx, w)
				o.queue.Done(w)
			}
		}()
	}
}

// yield waits for the binds, on behalf of a write that has been waiting since the given time.
func (o *outbox) yield(since time.Time) {
	for o.rushed() && !o.hurry.Load() && time.Since(since) < yieldLimit && o.backlog() < yieldBacklog {
		time.Sleep(2 * bindShadow)
	}
}

func (o *outbox) rushed() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.binding.Load() > 0 || time.Now().Before(o.quietAt)
}

func (o *outbox) send(ctx context.Context, w write) {
	if w.event != nil {
		o.yield(w.event.time)
		if o.settled(ctx, w, o.createEvent(ctx, w.event)) {
			<-o.eventSlots
		}
		return
	}
	o.mu.Lock()
	n := o.notices[w.pod]
	o.mu.Unlock()
	if n == nil {
		return
	}
	o.yield(n.since)
	left, err := o.tell(ctx, n.Notice)
	settled := o.settled(ctx, w, err)
	o.mu.Lock()
	defer o.mu.Unlock()
	switch current := o.notices[w.pod]; {
	case current != n:
		if current.Event == n.Event {
			current.Event = left.Event
		}
	case settled:
		delete(o.notices, w.pod)
	default:
		n.Notice = left
	}
}

// settled is false if w has been queued for another try. What may pass by itself is retried for ever.
func (o *outbox) settled(ctx context.Context, w write, err error) bool {
	final := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	switch {
	case err == nil, apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
	case final && o.queue.NumRequeues(w) >= maxTries:
		klog.FromContext(ctx).Error(err, "The API server refuses an Event or a pod's condition")
	default:
		o.queue.AddRateLimited(w)
		return false
	}
	o.queue.Forget(w)
	return true
}
