package coscheduling

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/placement"
)

// tickInterval is the precision of every deadline.
const tickInterval = 100 * time.Millisecond

// engine is the one set of gangs that all profiles share.
//
// Its locks are taken in the order world, tickets.mu, mu. mu is never held while the scheduler's
// queue is called, and nothing that the queue calls takes any of them.
type engine struct {
	ctx    context.Context
	logger klog.Logger

	// world is held while a pod event goes to both the state and the scheduler's cache, and while a
	// turn reads both, so that a turn sees each event in both or in neither.
	world sync.Mutex

	mu    sync.Mutex
	state *gang.State
	hints hints
	// watches tell the gangs that sleep which freed room concerns them. A gang may have none.
	watches map[gang.Key]*placement.Watch
	// planning is set while a plan is made. The events that its snapshot lacks collect in unseen.
	planning bool
	unseen   []event
	// failure is why the framework last gave back a member before its release.
	failure string

	informers   informers.SharedInformerFactory
	podHandlers int
	nodes       corelisters.NodeLister
	synced      []cache.InformerSynced
	// queue is the scheduler's own, without the gate in front of it.
	queue   queue.SchedulingQueue
	tickets tickets
	outbox  *outbox
	evictor *evictor
	metrics *metrics

	// leading is set once this replica schedules, and draining once it is to start nothing more.
	leading, draining atomic.Bool

	planner *placement.Planner

	// These belong to the scheduling goroutine.
	profiles map[string]framework.Framework
	commit   *commit
	// gaveWay is the gang that has let plain pods go first, and is next.
	gaveWay gang.Key
}

func newEngine(ctx context.Context, args *configv1.LockstepArgs, names sets.Set[string], client, eventClient kubernetes.Interface) *engine {
	e := &engine{ctx: ctx, logger: klog.FromContext(ctx).WithName(configv1.PluginName), watches: map[gang.Key]*placement.Watch{}}
	e.state = gang.NewState(args, names, uint64(time.Now().UnixNano()))
	e.informers = e.newInformerFactory(client)
	e.nodes = e.informers.Core().V1().Nodes().Lister()
	e.outbox = newOutbox(client, eventClient, e.informers.Core().V1().Pods().Lister())
	e.metrics = newMetrics(e)
	e.tickets = tickets{schedulerName: sets.List(names)[0], paused: true}
	return e
}

// read calls f under the lock. f must not change which gang is next, or end a hold.
func (e *engine) read(f func(*gang.State)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	f(e.state)
}

// apply changes the state under the lock, and then acts on what followed from the change.
func (e *engine) apply(change func(s *gang.State, now time.Time)) {
	e.mu.Lock()
	change(e.state, time.Now())
	// To a plugin, the end of a hold is the same as the end of a pod.
	freed := e.state.TakeFreed()
	if freed != nil && e.planning {
		e.unseen = append(e.unseen, event{framework.EventAssignedPodDelete, freed, nil})
	}
	e.mu.Unlock()

	e.offerTicket()
	if freed != nil {
		e.queue.MoveAllToActiveOrBackoffQueue(e.logger, framework.EventAssignedPodDelete, freed, nil, nil)
	}
}

// lead runs before the first cycle, so only on the replica that holds the Lease.
func (e *engine) lead() error {
	err := wait.PollUntilContextCancel(e.ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		for _, synced := range e.synced {
			if !synced() {
				return false, nil
			}
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	e.leading.Store(true)
	e.outbox.start(e.ctx)
	return nil
}

// tick also runs on a standby, whose repair holds must be right when it takes over.
func (e *engine) tick(context.Context) {
	var notices []gang.Notice
	leading := e.leading.Load()
	e.apply(func(s *gang.State, now time.Time) {
		s.Tick(now)
		maps.DeleteFunc(e.watches, func(key gang.Key, _ *placement.Watch) bool { return !s.Asleep(key) })
		if leading {
			notices = s.Notices(now)
		}
	})
	e.outbox.notify(notices)
}

// drain starts nothing more, and waits for the binds, evictions and writes that are under way.
func (e *engine) drain(limit time.Duration) {
	e.draining.Store(true)
	e.outbox.hurry.Store(true)
	// A bind's Event is queued a moment after the bind shows, so one quiet look is not enough.
	quiet := 0
	err := wait.PollUntilContextTimeout(e.ctx, tickInterval, limit, true, func(context.Context) (bool, error) {
		binding := 0
		e.read(func(s *gang.State) { binding = s.Binding() })
		if quiet++; binding > 0 || e.outbox.binding.Load() > 0 || e.evictor.active.Load() > 0 || e.outbox.backlog() > 0 {
			quiet = 0
		}
		return quiet > 1, nil
	})
	if err != nil {
		e.logger.Error(err, "Stopping before all binds and writes are done", "writes", e.outbox.backlog())
	}
}
