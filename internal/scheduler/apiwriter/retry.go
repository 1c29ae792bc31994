package apiwriter

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// maxTries bounds the retries of a write that the API server refuses for good.
const maxTries = 5

// retryQueue holds the writes that are due, and those that have to be tried again.
type retryQueue[T comparable] struct {
	workqueue.TypedRateLimitingInterface[T]
}

func newRetryQueue[T comparable]() *retryQueue[T] {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[T](50*time.Millisecond, 5*time.Second)
	return &retryQueue[T]{workqueue.NewTypedRateLimitingQueue(limiter)}
}

// start calls send for each write, on n goroutines, until ctx ends.
func (q *retryQueue[T]) start(ctx context.Context, n int, send func(T)) {
	context.AfterFunc(ctx, q.ShutDown)
	for range n {
		go func() {
			for {
				next, closed := q.Get()
				if closed {
					return
				}
				send(next)
				q.Done(next)
			}
		}()
	}
}

// settle takes the outcome of a write. It returns false if it has queued that for another try.
// An error that may pass by itself is retried for ever.
func (q *retryQueue[T]) settle(ctx context.Context, write T, err error) (done bool) {
	switch {
	case err == nil, needless(err):
	case refused(err) && q.NumRequeues(write) >= maxTries:
		klog.FromContext(ctx).Error(err, "The API server refuses an Event or a status")
	default:
		q.AddRateLimited(write)
		return false
	}
	q.Forget(write)
	return true
}
