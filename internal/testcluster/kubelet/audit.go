package kubelet

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

const byDevice = "device"

// audit remembers if a scheduler has given out a device twice. Objects of one kind arrive on one watch, in order,
// so whatever a cache holds was once true.
type audit struct {
	mu    sync.Mutex
	fault error
}

func (a *audit) note(fault error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fault = fault
}

func (a *audit) check() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.fault
}

// checkNode counts against the capacity, since a scheduler cannot know in time that a device has failed.
func (a *audit) checkNode(node *corev1.Node, pods []*corev1.Pod) {
	used := requestsOf(slices.DeleteFunc(pods, terminal)...)[GPU]
	if capacity := amountOf(node.Status.Capacity, GPU); used > capacity {
		a.note(fmt.Errorf("node %s was overcommitted: %d of %d GPUs", node.Name, used, capacity))
	}
}

// watchClaims notes if two claims have the same DRA device, and neither has only a share of it.
func (a *audit) watchClaims(claims cache.SharedIndexInformer) error {
	if err := claims.AddIndexers(cache.Indexers{byDevice: func(claim any) ([]string, error) {
		return wholeDevicesOf(claim.(*resourcev1.ResourceClaim)), nil
	}}); err != nil {
		return fmt.Errorf("index claims: %w", err)
	}
	check := func(claim any) {
		for _, device := range wholeDevicesOf(claim.(*resourcev1.ResourceClaim)) {
			if holders, _ := claims.GetIndexer().IndexKeys(byDevice, device); len(holders) > 1 {
				a.note(fmt.Errorf("device %s was allocated to each of %v", device, holders))
			}
		}
	}
	if _, err := claims.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: check, UpdateFunc: func(_, claim any) { check(claim) }}); err != nil {
		return fmt.Errorf("watch claims: %w", err)
	}
	return nil
}

func wholeDevicesOf(claim *resourcev1.ResourceClaim) (devices []string) {
	if claim.Status.Allocation == nil {
		return nil
	}
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.ShareID == nil && !ptr.Deref(result.AdminAccess, false) {
			devices = append(devices, result.Driver+"/"+result.Pool+"/"+result.Device)
		}
	}
	return devices
}
