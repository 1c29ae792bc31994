package scheduling

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

var errInjected = apierrors.NewInternalError(errors.New("injected by a test"))

// requestFilter picks requests of the scheduler.
type requestFilter = func(testcluster.Request) bool

func (a *arena) bindsOf(pods ...string) requestFilter {
	return func(r testcluster.Request) bool {
		return r.Namespace == a.name && r.Subresource == "binding" && (len(pods) == 0 || slices.Contains(pods, r.Name))
	}
}

func (a *arena) deletionsOf(pods ...*corev1.Pod) requestFilter {
	victims := names(pods)
	return func(r testcluster.Request) bool {
		return r.Namespace == a.name && (r.Verb == "delete" || r.Subresource == "eviction") && slices.Contains(victims, r.Name)
	}
}

// fault lasts until it is lifted, or the test ends.
type fault struct {
	arena *arena
	hits  atomic.Int32
	lift  func()
}

// refuse answers the chosen requests with a server error.
func (a *arena) refuse(chosen requestFilter) *fault {
	return a.inject(chosen, func(context.Context, <-chan struct{}) *apierrors.StatusError { return errInjected })
}

// stall keeps the chosen requests waiting. Once lifted it answers them with verdict, or lets them pass if that is nil.
func (a *arena) stall(chosen requestFilter, verdict *apierrors.StatusError) *fault {
	return a.inject(chosen, func(ctx context.Context, lifted <-chan struct{}) *apierrors.StatusError {
		select {
		case <-lifted:
			return verdict
		case <-ctx.Done():
			return errInjected
		}
	})
}

func (a *arena) inject(chosen requestFilter, answer func(context.Context, <-chan struct{}) *apierrors.StatusError) *fault {
	f, lifted := &fault{arena: a}, make(chan struct{})
	remove := a.proxy.Intercept(func(ctx context.Context, r testcluster.Request) *apierrors.StatusError {
		if !chosen(r) {
			return nil
		}
		f.hits.Add(1)
		return answer(ctx, lifted)
	})
	f.lift = sync.OnceFunc(func() {
		remove()
		close(lifted)
	})
	a.Cleanup(f.lift)
	return f
}

// strikes waits until the fault has met count requests.
func (f *fault) strikes(count int32) {
	f.arena.Helper()
	f.arena.eventually(func() error {
		if hits := f.hits.Load(); hits < count {
			return fmt.Errorf("the fault has met %d requests, want %d", hits, count)
		}
		return nil
	})
}
