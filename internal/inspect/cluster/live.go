package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// heartbeatInterval is how soon it shows that the API server has stopped answering, or the scheduler leading.
const heartbeatInterval = 5 * time.Second

// Live follows a cluster. Goroutines may share it.
type Live struct {
	sources *sources
	// nodeFeeds have been listed once the map of the nodes can be shown.
	nodeFeeds []cache.DoneChecker

	mu      sync.Mutex
	changed chan struct{}
	// faults has what is wrong with each feed, and under nil with the heartbeat.
	faults     map[*feed]Fault
	leaderless view.Leaderless
}

// Fault says that what is shown may be out of date.
type Fault struct {
	Since time.Time
	Cause string
}

// State is what is known of the cluster at one moment.
type State struct {
	Objects *view.Objects
	// NodesRead is set once all that [Needs.Nodes] asks for has been listed. Until then a map of the nodes would be wrong.
	NodesRead bool
	// Stale is nil while the objects are up to date.
	Stale *Fault
}

// Follow returns once the jobs have been read, and keeps all objects up to date until ctx ends.
// It reads the nodes only after the jobs, since those take longer. An error is one line that names the cause.
func (r *Reader) Follow(ctx context.Context, needs Needs) (*Live, error) {
	s, err := r.plan(ctx, needs)
	if err != nil {
		return nil, err
	}
	l := &Live{sources: s, changed: make(chan struct{}), faults: map[*feed]Fault{}}
	var jobFeeds []cache.DoneChecker
	var later []cache.Controller
	for _, f := range s.feeds {
		informer := l.informerOf(f)
		if f.forNodes {
			l.nodeFeeds = append(l.nodeFeeds, informer.HasSyncedChecker())
			later = append(later, informer)
		} else {
			jobFeeds = append(jobFeeds, informer.HasSyncedChecker())
			go informer.RunWithContext(ctx)
		}
	}
	if err := l.await(ctx, jobFeeds); err != nil {
		return nil, err
	}
	l.heartbeat(ctx)
	go wait.UntilWithContext(ctx, l.heartbeat, heartbeatInterval)
	for _, informer := range later {
		go informer.RunWithContext(ctx)
	}
	go func() {
		cache.WaitFor(ctx, "", l.nodeFeeds...)
		l.notify()
	}()
	return l, nil
}

// await gives up at the first fault, since an informer would try for ever.
func (l *Live) await(ctx context.Context, feeds []cache.DoneChecker) error {
	for _, f := range feeds {
		for !cache.IsDone(f) {
			changed := l.Changed()
			if fault := l.oldestFault(); fault != nil {
				return errors.New(fault.Cause)
			}
			select {
			case <-f.Done():
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// informerOf makes the informer that fills f's store. The feed is at fault from a watch that cannot be opened to the next that can.
func (l *Live) informerOf(f *feed) cache.Controller {
	source := f.listWatch()
	open := source.WatchFuncWithContext
	source.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		watcher, err := open(ctx, options)
		// A server that cannot stream a list refuses this, and the informer lists instead.
		if err == nil || options.SendInitialEvents == nil || !apierrors.IsInvalid(err) {
			l.setFault(f, l.sources.reader.explain(err))
		}
		return watcher, err
	}
	changed := func(any) { l.notify() }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    f.example,
		Transform:     f.trim,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, obj any) { changed(obj) }, DeleteFunc: changed},
	})
	f.store = store
	return informer
}

// heartbeat notices a connection that has gone silent, which a watch does not.
func (l *Live) heartbeat(ctx context.Context) {
	reader := l.sources.reader
	err := reader.check(ctx)
	var leaderless view.Leaderless
	if err == nil {
		leaderless, err = reader.leaderless(ctx, l.sources.overview())
	}
	l.setFault(nil, err)
	l.mu.Lock()
	changed := err == nil && l.leaderless != leaderless
	if changed {
		l.leaderless = leaderless
	}
	l.mu.Unlock()
	if changed {
		l.notify()
	}
}

// setFault takes nil if all is well.
func (l *Live) setFault(f *feed, err error) {
	l.mu.Lock()
	_, had := l.faults[f]
	switch {
	case err == nil:
		delete(l.faults, f)
	case !had:
		l.faults[f] = Fault{Since: time.Now(), Cause: err.Error()}
	}
	l.mu.Unlock()
	if had != (err != nil) {
		l.notify()
	}
}

func (l *Live) oldestFault() (oldest *Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, fault := range l.faults {
		if oldest == nil || fault.Since.Before(oldest.Since) {
			oldest = &fault
		}
	}
	return oldest
}

func (l *Live) notify() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.changed = make(chan struct{})
}

// Changed returns a channel that is closed at the next change. Call it before [Live.State], so that none is missed.
func (l *Live) Changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed
}

// State sends no request. It takes time in proportion to the objects.
func (l *Live) State(ctx context.Context) State {
	state := State{NodesRead: true, Stale: l.oldestFault()}
	for _, f := range l.nodeFeeds {
		state.NodesRead = state.NodesRead && cache.IsDone(f)
	}
	state.Objects = l.sources.stored(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	state.Objects.Leaderless = l.leaderless
	return state
}
