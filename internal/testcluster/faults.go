package testcluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrInjected is the server error with which Refuse answers.
var ErrInjected = apierrors.NewInternalError(errors.New("injected by a test"))

// Interceptor sees a request before the API server does. It may block to delay it, or return an error to refuse it.
// Its context ends when the client gives up.
type Interceptor func(context.Context, Request) *apierrors.StatusError

// Intercept shows every request to interceptor until remove is called.
func (p *Proxy) Intercept(interceptor Interceptor) (remove func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.interceptors = append(p.interceptors, &interceptor)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.interceptors = slices.DeleteFunc(p.interceptors, func(other *Interceptor) bool { return other == &interceptor })
	}
}

// RequestFilter picks the requests that a Fault hits.
type RequestFilter = func(Request) bool

// Fault refuses or stalls some requests until Lift is called. Lift may be called more than once.
type Fault struct {
	Lift func()

	hits atomic.Int32
}

// Hits returns how many requests the fault has hit so far.
func (f *Fault) Hits() int32 {
	return f.hits.Load()
}

// Refuse answers the chosen requests with ErrInjected.
func (p *Proxy) Refuse(chosen RequestFilter) *Fault { return p.RefuseWith(chosen, ErrInjected) }

// RefuseWith answers the chosen requests with an error.
func (p *Proxy) RefuseWith(chosen RequestFilter, reply *apierrors.StatusError) *Fault {
	return p.inject(chosen, func(context.Context, <-chan struct{}) *apierrors.StatusError { return reply })
}

// errLostReply is never sent. It has the proxy pass the request on, and drop the reply.
var errLostReply = &apierrors.StatusError{}

// LoseReplies lets the chosen requests reach the API server, and resets their streams in place of the reply.
func (p *Proxy) LoseReplies(chosen RequestFilter) *Fault { return p.RefuseWith(chosen, errLostReply) }

// Stall keeps the chosen requests waiting. Once lifted it answers them with verdict, or lets them pass if that is nil.
func (p *Proxy) Stall(chosen RequestFilter, verdict *apierrors.StatusError) *Fault {
	return p.inject(chosen, func(ctx context.Context, lifted <-chan struct{}) *apierrors.StatusError {
		select {
		case <-lifted:
			return verdict
		case <-ctx.Done():
			return ErrInjected
		}
	})
}

func (p *Proxy) inject(chosen RequestFilter, answer func(context.Context, <-chan struct{}) *apierrors.StatusError) *Fault {
	f := &Fault{}
	lifted := make(chan struct{})
	remove := p.Intercept(func(ctx context.Context, r Request) *apierrors.StatusError {
		if !chosen(r) {
			return nil
		}
		f.hits.Add(1)
		return answer(ctx, lifted)
	})
	f.Lift = sync.OnceFunc(func() {
		remove()
		close(lifted)
	})
	return f
}
