package cluster

import (
	"context"
	"maps"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// compiledSelectors is more than a cluster has DeviceClasses.
const compiledSelectors = 256

// sliceCounter counts the devices of ResourceSlices by DeviceClass. That takes a CEL evaluation for each device and class,
// so it remembers the counts until a slice or a class is replaced. The zero value is ready.
type sliceCounter struct {
	mu        sync.Mutex
	selectors *cel.Cache
	classes   sets.Set[*resourcev1.DeviceClass]
	counts    map[*resourcev1.ResourceSlice]view.DeviceCounts
}

// byNode leaves out the devices that belong to no single node, and the slices of a pool's earlier generations.
func (c *sliceCounter) byNode(ctx context.Context, slices []*resourcev1.ResourceSlice, classes []*resourcev1.DeviceClass) map[string]view.DeviceCounts {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.counts
	if now := sets.New(classes...); !maps.Equal(now, c.classes) {
		c.classes = now
		known = nil
	}
	c.counts = map[*resourcev1.ResourceSlice]view.DeviceCounts{}

	type pool struct{ driver, name string }
	latest := map[pool]int64{}
	for _, slice := range slices {
		p := pool{slice.Spec.Driver, slice.Spec.Pool.Name}
		latest[p] = max(latest[p], slice.Spec.Pool.Generation)
	}
	nodes := map[string]view.DeviceCounts{}
	for _, slice := range slices {
		node := slice.Spec.NodeName
		if node == nil || slice.Spec.Pool.Generation < latest[pool{slice.Spec.Driver, slice.Spec.Pool.Name}] {
			continue
		}
		counts := known[slice]
		if counts == nil {
			counts = c.count(ctx, slice)
		}
		c.counts[slice] = counts
		if nodes[*node] == nil {
			nodes[*node] = view.DeviceCounts{}
		}
		for class, n := range counts {
			nodes[*node][class] += n
		}
	}
	return nodes
}

func (c *sliceCounter) count(ctx context.Context, slice *resourcev1.ResourceSlice) view.DeviceCounts {
	counts := view.DeviceCounts{}
	for class := range c.classes {
		for i := range slice.Spec.Devices {
			if c.selects(ctx, class, slice.Spec.Driver, &slice.Spec.Devices[i]) {
				counts[class.Name]++
			}
		}
	}
	return counts
}

func (c *sliceCounter) selects(ctx context.Context, class *resourcev1.DeviceClass, driver string, device *resourcev1.Device) bool {
	if c.selectors == nil {
		c.selectors = cel.NewCache(compiledSelectors, cel.Features{EnableConsumableCapacity: true})
	}
	input := cel.Device{Driver: driver, AllowMultipleAllocations: device.AllowMultipleAllocations, Attributes: device.Attributes, Capacity: device.Capacity}
	for _, selector := range class.Spec.Selectors {
		if selector.CEL == nil {
			continue
		}
		compiled := c.selectors.GetOrCompile(selector.CEL.Expression)
		if compiled.Error != nil {
			return false
		}
		if matches, _, err := compiled.DeviceMatches(ctx, input); err != nil || !matches {
			return false
		}
	}
	return true
}
