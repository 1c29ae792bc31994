package dra

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

const (
	// countedKey lists, on the scheduler's copy of a node, the resources that are counts of devices.
	countedKey = "lockstep-scheduler.io/counted-devices"
	// compiledSelectors is how many selectors of classes are cached once compiled.
	compiledSelectors = 64
)

// counts is a number of devices for each class, by the name of its resource.
type counts map[corev1.ResourceName]int64

// ResourceOf returns the name under which the devices of a class are counted.
func ResourceOf(class *resourcev1.DeviceClass) corev1.ResourceName {
	return corev1.ResourceName(ptr.Deref(class.Spec.ExtendedResourceName, resourcev1.ResourceDeviceClassPrefix+class.Name))
}

// Supply counts the devices of each class on each node. It is safe for concurrent use.
type Supply struct {
	selectors *cel.Cache

	mu      sync.RWMutex
	classes map[string]*resourcev1.DeviceClass
	slices  map[string]*countedSlice
	// byNode has the slices that are not local to one node under "", and everywhere is their sum.
	byNode     multimap.Map[string, *countedSlice]
	everywhere counts
	// claims are those that have devices of one node.
	claims       map[types.NamespacedName]*localClaim
	claimsByNode multimap.Map[string, *localClaim]
}

type countedSlice struct {
	*resourcev1.ResourceSlice
	counts counts
	// offered has each device once for each class that selects it.
	offered sets.Set[usedDevice]
}

func (s *countedSlice) node() string { return ptr.Deref(s.Spec.NodeName, "") }

// NewSupply returns a supply without classes or slices.
func NewSupply(features cel.Features) *Supply {
	return &Supply{
		selectors: cel.NewCache(compiledSelectors, features), classes: map[string]*resourcev1.DeviceClass{},
		slices: map[string]*countedSlice{}, byNode: multimap.Map[string, *countedSlice]{},
		claims: map[types.NamespacedName]*localClaim{}, claimsByNode: multimap.Map[string, *localClaim]{},
	}
}

// SetClass records the named class, which is nil if it has been deleted. That can change what any node has.
func (s *Supply) SetClass(ctx context.Context, name string, class *resourcev1.DeviceClass) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.classes[name] = class
	if class == nil {
		delete(s.classes, name)
	}
	for _, slice := range s.slices {
		s.count(ctx, slice)
	}
	s.everywhere = s.sum("", nil)
}

// SetSlice records the named slice, which is nil if it has been deleted. It returns the nodes whose counts may have
// changed, or all = true if that is every node.
func (s *Supply) SetSlice(ctx context.Context, name string, slice *resourcev1.ResourceSlice) (nodes []string, all bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.slices[name]; old != nil {
		delete(s.slices, name)
		s.byNode.Delete(old.node(), old)
		nodes = append(nodes, old.node())
	}
	if slice != nil {
		counted := &countedSlice{ResourceSlice: slice}
		s.count(ctx, counted)
		s.slices[name] = counted
		s.byNode.Insert(counted.node(), counted)
		nodes = append(nodes, counted.node())
	}
	before := s.everywhere
	if slices.Contains(nodes, "") {
		s.everywhere = s.sum("", nil)
	}
	return nodes, !maps.Equal(before, s.everywhere)
}

func (s *Supply) count(ctx context.Context, slice *countedSlice) {
	slice.counts = counts{}
	slice.offered = sets.New[usedDevice]()
	for _, class := range s.classes {
		name := ResourceOf(class)
		for i := range slice.Spec.Devices {
			device := &slice.Spec.Devices[i]
			if !s.selects(ctx, class, slice.Spec.Driver, device) {
				continue
			}
			slice.offered.Insert(usedDevice{structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, device.Name), class.Name})
			slice.counts[name]++
			if slice.Spec.NodeName == nil || ptr.Deref(device.AllowMultipleAllocations, false) {
				slice.counts[name] = share.Countless
			}
		}
	}
}

// selects is true if a selector fails on the device, so that the allocator gets to report that.
func (s *Supply) selects(ctx context.Context, class *resourcev1.DeviceClass, driver string, device *resourcev1.Device) bool {
	return !slices.ContainsFunc(class.Spec.Selectors, func(selector resourcev1.DeviceSelector) bool {
		if selector.CEL == nil {
			return false
		}
		compiled := s.selectors.GetOrCompile(selector.CEL.Expression)
		if compiled.Error != nil {
			return false
		}
		matches, _, err := compiled.DeviceMatches(ctx, cel.Device{
			Driver: driver, AllowMultipleAllocations: device.AllowMultipleAllocations, Attributes: device.Attributes, Capacity: device.Capacity,
		})
		return err == nil && !matches
	})
}

// sum adds the slices of a node to a copy of base.
func (s *Supply) sum(node string, base counts) counts {
	total := counts{}
	maps.Copy(total, base)
	for slice := range s.byNode[node] {
		for name, n := range slice.counts {
			total[name] = min(total[name]+n, share.Countless)
		}
	}
	return total
}

// Counted returns node with its devices among what is allocatable. What a device plugin offers under the same name stays as it is.
func (s *Supply) Counted(node *corev1.Node) *corev1.Node {
	s.mu.RLock()
	total := s.sum(node.Name, s.everywhere)
	s.addWithdrawn(node.Name, total)
	s.mu.RUnlock()
	maps.DeleteFunc(total, func(name corev1.ResourceName, _ int64) bool {
		return !node.Status.Allocatable.Name(name, resource.DecimalSI).IsZero()
	})
	if len(total) == 0 {
		return node
	}
	counted := *node
	names := make([]string, 0, len(total))
	counted.Annotations = maps.Clone(node.Annotations)
	counted.Status.Allocatable = corev1.ResourceList{}
	maps.Copy(counted.Status.Allocatable, node.Status.Allocatable)
	for name, n := range total {
		counted.Status.Allocatable[name] = *resource.NewQuantity(n, resource.DecimalSI)
		names = append(names, string(name))
	}
	slices.Sort(names)
	metav1.SetMetaDataAnnotation(&counted.ObjectMeta, countedKey, strings.Join(names, " "))
	return &counted
}

// CountedOn returns the resources that [Supply.Counted] has added to node.
func CountedOn(node *corev1.Node) []string { return strings.Fields(node.Annotations[countedKey]) }

// ClassOf returns the name of the class whose devices are counted as the given resource, or "".
func (s *Supply) ClassOf(name corev1.ResourceName) (class string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, candidate := range s.classes {
		if ResourceOf(candidate) == name {
			class = max(class, candidate.Name)
		}
	}
	return class
}

// ResourceOf is [ResourceOf] for the named class, which need not exist.
func (s *Supply) ResourceOf(class string) corev1.ResourceName {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.resourceOf(class)
}

func (s *Supply) resourceOf(class string) corev1.ResourceName {
	if known := s.classes[class]; known != nil {
		return ResourceOf(known)
	}
	return gang.ResourceOfClass(class)
}
