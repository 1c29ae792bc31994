package host

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
)

const idleRefreshInterval = 2 * time.Second

// snapshotKeeper refreshes the snapshot of the nodes while the scheduling goroutine waits for work.
// A stale snapshot keeps an earlier version of each pod in memory, such as the assumed copies of a gang that binds.
type snapshotKeeper struct {
	// inUse is held by the scheduling goroutine, except from lend to takeBack.
	inUse sync.Mutex
}

// start is for the scheduling goroutine, as are the other methods.
func (k *snapshotKeeper) start(ctx context.Context, cluster *cycles.Cluster) {
	k.inUse.Lock()
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if !k.inUse.TryLock() {
			return
		}
		defer k.inUse.Unlock()
		if err := cluster.Refresh(ctx); err != nil {
			klog.FromContext(ctx).Error(err, "Could not refresh the snapshot of the nodes")
		}
	}, idleRefreshInterval)
}

func (k *snapshotKeeper) lend() { k.inUse.Unlock() }

func (k *snapshotKeeper) takeBack() { k.inUse.Lock() }
