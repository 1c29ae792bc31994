package dra

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// These can stand in the place of a node's name.
const (
	// AllNodes is for a search of the whole cluster.
	AllNodes = "*"
	// NoNode is for checking a pod's claims without looking for devices.
	NoNode = "-"
)

// View is a [Picture] as the DynamicResources plugin reads it, for one member and one node. The plugin's Reserve
// places the member in the picture, and changes nothing that the scheduler knows.
type View struct {
	fwk.ResourceClaimTracker
	// Devices are those that the member has been given.
	Devices []hold.Device

	picture *Picture
	pod     *corev1.Pod
	node    string
	undo    []func()
}

var _ fwk.ResourceSliceLister = (*View)(nil)

// View returns the view for pod on the named node.
func (p *Picture) View(pod *corev1.Pod, node string) *View {
	return &View{ResourceClaimTracker: p.sources.Claims, picture: p, pod: pod, node: node}
}

// pools returns those that the node may reach.
func (v *View) pools(c *cluster) []pool {
	switch v.node {
	case AllNodes:
		return slices.Collect(maps.Keys(c.slices))
	case NoNode:
		return nil
	}
	return c.reachedFrom(v.node)
}

// Get shows a claim as allocated if a placed member has given it devices, so that the next one shares them.
func (v *View) Get(namespace, name string) (*resourcev1.ResourceClaim, error) {
	claim, err := v.claim(namespace, name)
	if err != nil {
		return nil, err
	}
	if placed := v.picture.placed[claim.UID]; placed != nil {
		shown := *claim
		shown.Status.Allocation = placed
		return &shown, nil
	}
	return claim, nil
}

// claim also knows the claims that are made up for a placeholder.
func (v *View) claim(namespace, name string) (*resourcev1.ResourceClaim, error) {
	madeUp, err := v.picture.sources.Templates.ClaimsOf(v.pod)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(madeUp, func(claim *resourcev1.ResourceClaim) bool { return claim.Name == name }); i >= 0 {
		return madeUp[i], nil
	}
	return v.ResourceClaimTracker.Get(namespace, name)
}

// List returns only the claims for the member's extended resources, which is all that the plugin looks for in it.
func (v *View) List() ([]*resourcev1.ResourceClaim, error) {
	c, err := v.picture.read()
	if err != nil {
		return nil, err
	}
	return c.extended[v.pod.UID], nil
}

// GatherAllocatedState implements [fwk.ResourceClaimTracker].
func (v *View) GatherAllocatedState() (*structured.AllocatedState, error) {
	c, err := v.picture.read()
	if err != nil {
		return nil, err
	}
	state := &structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for _, key := range v.pools(c) {
		take(state, v.picture.taken[key])
		for _, a := range c.allocations[key] {
			if !v.picture.freed(a) {
				take(state, a.result.Devices.Results)
			}
		}
	}
	return state, nil
}

// ListAllAllocatedDevices implements [fwk.ResourceClaimTracker].
func (v *View) ListAllAllocatedDevices() (sets.Set[structured.DeviceID], error) {
	return wholeDevices(v.GatherAllocatedState())
}

// ListWithDeviceTaintRules implements [fwk.ResourceSliceLister].
func (v *View) ListWithDeviceTaintRules() (found []*resourcev1.ResourceSlice, err error) {
	c, err := v.picture.read()
	if err != nil {
		return nil, err
	}
	for _, key := range v.pools(c) {
		freed := sets.New[string]()
		for _, a := range c.allocations[key] {
			if v.picture.freed(a) {
				for i := range a.result.Devices.Results {
					freed.Insert(a.result.Devices.Results[i].Device)
				}
			}
		}
		for _, slice := range c.slices[key] {
			found = append(found, withFirst(slice, freed))
		}
	}
	return found, nil
}

// withFirst moves the named devices to the front of a slice, where the allocator looks first. A gang that waits for
// pods to leave then holds their devices, and leaves to others those that are free now.
func withFirst(slice *resourcev1.ResourceSlice, first sets.Set[string]) *resourcev1.ResourceSlice {
	if len(first) == 0 {
		return slice
	}
	reordered := *slice
	reordered.Spec.Devices = make([]resourcev1.Device, 0, len(slice.Spec.Devices))
	for _, wanted := range []bool{true, false} {
		for i := range slice.Spec.Devices {
			if first.Has(slice.Spec.Devices[i].Name) == wanted {
				reordered.Spec.Devices = append(reordered.Spec.Devices, slice.Spec.Devices[i])
			}
		}
	}
	return &reordered
}

// SignalClaimPendingAllocation gives the member a claim's devices.
func (v *View) SignalClaimPendingAllocation(uid types.UID, claim *resourcev1.ResourceClaim) error {
	v.picture.tried[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim.Status.Allocation
	v.place(uid, claim.Status.Allocation)
	return nil
}

func (v *View) place(claim types.UID, result *resourcev1.AllocationResult) {
	p := v.picture
	p.placed[claim] = result
	v.Devices = append(v.Devices, result.Devices.Results...)
	v.undo = append(v.undo, p.Take(result.Devices.Results), func() { delete(p.placed, claim) })
}

// Join counts the member among the users of its claims.
func (v *View) Join() error {
	for _, name := range ClaimsOf(v.pod) {
		if _, err := v.picture.read(); err != nil {
			return err
		}
		if claim, err := v.Get(name.Namespace, name.Name); err == nil && !reservedFor(claim, v.pod) {
			v.picture.joined[name]++
			v.undo = append(v.undo, func() { v.picture.joined[name]-- })
		}
	}
	return nil
}

// Undo takes the member out of the picture. Members must go in the reverse of the order in which they came.
func (v *View) Undo() {
	for _, undo := range slices.Backward(v.undo) {
		undo()
	}
	v.undo = nil
}
