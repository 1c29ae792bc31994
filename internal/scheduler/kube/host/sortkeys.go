package host

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// sortKeys holds the keys by which the scheduler's queue sorts its plain pods and the ticket. A heap cannot follow a key
// that changes, so each is set only while its pod is in none: before it is added, and during its cycle.
// A key may thus be out of date, and [Scheduler.next] asks for the current one before it lets a plain pod pass a gang.
type sortKeys struct {
	mu    sync.RWMutex
	byPod map[types.UID]order.Key
}

func newSortKeys() *sortKeys { return &sortKeys{byPod: map[types.UID]order.Key{}} }

func (k *sortKeys) add(pod types.UID, key order.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.byPod[pod] = key
}

// renew does nothing for a pod that has been deleted meanwhile.
func (k *sortKeys) renew(pod types.UID, key order.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, known := k.byPod[pod]; known {
		k.byPod[pod] = key
	}
}

func (k *sortKeys) delete(pod types.UID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.byPod, pod)
}

func (k *sortKeys) of(entity fwk.QueuedEntityInfo) order.Key {
	if info, isPod := entity.(*framework.QueuedPodInfo); isPod {
		return k.ofPod(info.Pod)
	}
	return order.Key{Priority: entity.GetPriority(), Since: entity.GetTimestamp()}
}

// ofPod gives a pod that has no key the best that it could have without a guarantee.
func (k *sortKeys) ofPod(pod *corev1.Pod) order.Key {
	k.mu.RLock()
	defer k.mu.RUnlock()
	if key, known := k.byPod[pod.UID]; known {
		return key
	}
	return order.KeyOf(pod, pod.CreationTimestamp.Time)
}
