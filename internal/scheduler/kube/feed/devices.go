package feed

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
)

var nodeRecounted = fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.UpdateNodeAllocatable}

// CountDevices keeps the counts of devices on nodes and pods up to date with the classes, slices and claims.
// It calls announce for each node whose counts have changed. What it returns is done once all devices are counted.
func CountDevices(ctx context.Context, factory informers.SharedInformerFactory, nodes *Nodes, pods *Pods, announce func(hints.ClusterEvent)) ([]cache.DoneChecker, error) {
	api := factory.Resource().V1()
	recount := func(names []string, all bool) {
		for _, event := range nodes.recount(klog.FromContext(ctx), names, all) {
			announce(event)
		}
	}
	handlers := map[cache.SharedIndexInformer]cache.ResourceEventHandler{
		api.DeviceClasses().Informer(): onChange(func(name cache.ObjectName, class *resourcev1.DeviceClass) {
			nodes.supply.SetClass(ctx, name.Name, class)
			recount(nil, true)
			pods.recount(pods.last.users.Stale())
		}),
		api.ResourceSlices().Informer(): onChange(func(name cache.ObjectName, slice *resourcev1.ResourceSlice) {
			recount(nodes.supply.SetSlice(ctx, name.Name, slice))
		}),
		api.ResourceClaims().Informer(): onChange(func(name cache.ObjectName, claim *resourcev1.ResourceClaim) {
			recount(nodes.supply.SetClaim(types.NamespacedName(name), claim), false)
			pods.recount(pods.last.users.ClaimChanged(types.NamespacedName(name)))
		}),
	}
	var synced []cache.DoneChecker
	for informer, handler := range handlers {
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return nil, err
		}
		synced = append(synced, registration.HasSyncedChecker())
	}
	return synced, nil
}

// onChange calls set with each version of each object, and with nil for one that is deleted.
func onChange[T any](set func(cache.ObjectName, *T)) cache.ResourceEventHandler {
	call := func(obj any, now *T) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			set(name, now)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { call(obj, obj.(*T)) },
		UpdateFunc: func(_, obj any) { call(obj, obj.(*T)) },
		DeleteFunc: func(obj any) { call(obj, nil) },
	}
}

// NodeObserver is shown every version of every node, with its devices counted, just before the scheduler's cache gets it.
type NodeObserver interface {
	// NodeChanged gets nil for a node that is gone.
	NodeChanged(name string, node *corev1.Node)
}

// Nodes puts nodes into the scheduler's cache with their devices counted.
type Nodes struct {
	internalcache.Cache
	supply   *dra.Supply
	observer NodeObserver

	mu    sync.Mutex
	nodes map[string]countedNode
}

// NewNodes wraps the scheduler's cache.
func NewNodes(wrapped internalcache.Cache, supply *dra.Supply, observer NodeObserver) *Nodes {
	return &Nodes{Cache: wrapped, supply: supply, observer: observer, nodes: map[string]countedNode{}}
}

type countedNode struct{ stored, counted *corev1.Node }

func (c *Nodes) count(node *corev1.Node) *corev1.Node {
	counted := c.supply.Counted(node)
	c.nodes[node.Name] = countedNode{node, counted}
	c.observer.NodeChanged(node.Name, counted)
	return counted
}

// AddNode is called by the scheduler's handler of nodes.
func (c *Nodes) AddNode(logger klog.Logger, node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Cache.AddNode(logger, c.count(node))
}

// UpdateNode is called by the scheduler's handler of nodes.
func (c *Nodes) UpdateNode(logger klog.Logger, old, node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Cache.UpdateNode(logger, old, c.count(node))
}

// RemoveNode is called by the scheduler's handler of nodes.
func (c *Nodes) RemoveNode(logger klog.Logger, node *corev1.Node) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.nodes, node.Name)
	c.observer.NodeChanged(node.Name, nil)
	return c.Cache.RemoveNode(logger, node)
}

// recount brings the named nodes, or all, up to date. It returns an event for each that has changed.
func (c *Nodes) recount(logger klog.Logger, names []string, all bool) (events []hints.ClusterEvent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if all {
		names = slices.Collect(maps.Keys(c.nodes))
	}
	for _, name := range names {
		old, exists := c.nodes[name]
		if !exists {
			continue
		}
		if counted := c.count(old.stored); !equality.Semantic.DeepEqual(old.counted.Status.Allocatable, counted.Status.Allocatable) {
			c.Cache.UpdateNode(logger, old.counted, counted)
			events = append(events, hints.ClusterEvent{Type: nodeRecounted, Old: old.counted, New: counted})
		}
	}
	return events
}
