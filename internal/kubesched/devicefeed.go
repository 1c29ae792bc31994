package kubesched

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"github.com/lockstep-scheduler/lockstep/internal/dra"
)

var nodeRecounted = fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.UpdateNodeAllocatable}

// devices is what all profiles know about DRA.
type devices struct {
	supply *dra.Supply
	users  *dra.Users
	// These are nil if no profile has the DynamicResources plugin.
	live    *dra.Live
	manager fwk.SharedDRAManager

	synced []cache.DoneChecker
}

func newDevices(factory informers.SharedInformerFactory) *devices {
	supply := dra.NewSupply(cel.Features{
		EnableConsumableCapacity: utilfeature.DefaultFeatureGate.Enabled(features.DRAConsumableCapacity),
		EnableListTypeAttributes: utilfeature.DefaultFeatureGate.Enabled(features.DRAListTypeAttributes),
	})
	return &devices{supply: supply, users: dra.NewUsers(supply, factory.Resource().V1().ResourceClaims().Lister())}
}

// connect is called for each profile, with the one manager that they share.
func (d *devices) connect(manager fwk.SharedDRAManager) {
	if d.live == nil {
		d.manager = manager
		d.live = dra.NewLive(manager.ResourceClaims())
	}
}

// countDevices keeps the counts of devices on nodes and pods up to date with the classes, slices and claims.
func (s *Scheduler) countDevices(ctx context.Context, nodes *countedNodes) error {
	logger := klog.FromContext(ctx)
	d := s.devices
	api := s.Informers.Resource().V1()
	recount := func(names []string, all bool) {
		for _, event := range nodes.recount(logger, names, all) {
			s.sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, event.Kind, event.Old, event.New, nil)
		}
	}
	for informer, handler := range map[cache.SharedIndexInformer]cache.ResourceEventHandler{
		api.DeviceClasses().Informer(): onChange(func(name cache.ObjectName, class *resourcev1.DeviceClass) {
			d.supply.SetClass(ctx, name.Name, class)
			recount(nil, true)
			s.pods.recount(d.users.Stale())
		}),
		api.ResourceSlices().Informer(): onChange(func(name cache.ObjectName, slice *resourcev1.ResourceSlice) {
			recount(d.supply.SetSlice(ctx, name.Name, slice))
		}),
		api.ResourceClaims().Informer(): onChange(func(name cache.ObjectName, _ *resourcev1.ResourceClaim) {
			s.pods.recount(d.users.ClaimChanged(types.NamespacedName(name)))
		}),
	} {
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return err
		}
		d.synced = append(d.synced, registration.HasSyncedChecker())
	}
	return nil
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

// countedNodes puts nodes into the scheduler's cache with their devices counted.
type countedNodes struct {
	internalcache.Cache
	supply *dra.Supply

	mu    sync.Mutex
	nodes map[string]countedNode
}

type countedNode struct{ stored, counted *corev1.Node }

func (c *countedNodes) count(node *corev1.Node) *corev1.Node {
	c.nodes[node.Name] = countedNode{node, c.supply.Counted(node)}
	return c.nodes[node.Name].counted
}

func (c *countedNodes) AddNode(logger klog.Logger, node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Cache.AddNode(logger, c.count(node))
}

func (c *countedNodes) UpdateNode(logger klog.Logger, old, node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Cache.UpdateNode(logger, old, c.count(node))
}

func (c *countedNodes) RemoveNode(logger klog.Logger, node *corev1.Node) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.nodes, node.Name)
	return c.Cache.RemoveNode(logger, node)
}

// recount brings the named nodes, or all, up to date. It returns an event for each that has changed.
func (c *countedNodes) recount(logger klog.Logger, names []string, all bool) (events []Event) {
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
			events = append(events, Event{nodeRecounted, old.counted, counted})
		}
	}
	return events
}
