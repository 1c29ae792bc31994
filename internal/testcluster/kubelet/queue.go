package kubelet

import (
	"context"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// queue has the names of the objects of one kind that need a sync.
type queue struct {
	workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

func newQueue() queue {
	return queue{workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](10*time.Millisecond, time.Second))}
}

// work calls sync for each name until the queue is shut down. A name comes back after an error, or when sync's clock says.
func (q queue) work(ctx context.Context, sync func(context.Context, cache.ObjectName, *clock) error) {
	for {
		name, closed := q.Get()
		if closed {
			return
		}
		clock := &clock{now: time.Now()}
		if err := sync(ctx, name, clock); err != nil {
			q.AddRateLimited(name)
		} else {
			q.Forget(name)
		}
		if !clock.next.IsZero() {
			q.AddAfter(name, time.Until(clock.next))
		}
		q.Done(name)
	}
}
