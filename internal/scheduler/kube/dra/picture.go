package dra

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// Sources are what a [Picture] is taken from.
type Sources struct {
	Claims    *Live
	Slices    fwk.ResourceSliceLister
	Pods      corelisters.PodLister
	Templates Templates
}

// Picture is which devices are in use during one plan or one commit. It reads the cluster once, when a member first asks for a device,
// so a plan without devices pays nothing. It is not safe for concurrent use.
type Picture struct {
	// Leaves, unless nil, is true of the pods that the plan takes to have left. A claim's devices are then free if all
	// its users leave or have ended.
	Leaves func(pod types.UID) bool

	sources Sources
	// cluster is nil until it has been read.
	cluster *cluster
	// taken are the devices of holds and of placed members, in the order in which they came.
	taken map[pool][]hold.Device
	// placed has the allocations of the placed members, by claim, and joined counts those members that use each claim.
	placed map[types.UID]*resourcev1.AllocationResult
	joined map[types.NamespacedName]int
	// tried has the allocation that each claim was last given, also if that has been undone.
	tried map[types.NamespacedName]*resourcev1.AllocationResult
	// ended keeps the first answer for each pod, because the lister moves on during a plan.
	ended map[types.UID]bool
}

type pool struct{ driver, name string }

// allocation is the devices of one claim.
type allocation struct {
	result *resourcev1.AllocationResult
	// users are those for whom it is reserved. stored is nil for an allocation that is in memory only.
	users  []types.UID
	stored *resourcev1.ResourceClaim
}

// cluster is the slices and the allocations, indexed so that a look at one node costs only what is on it.
type cluster struct {
	slices      map[pool][]*resourcev1.ResourceSlice
	allocations map[pool][]*allocation
	// pools has those that are not local to one node under "".
	pools map[string][]pool
	// extended has the claims that a scheduler has made for extended resources, by pod.
	extended map[types.UID][]*resourcev1.ResourceClaim
}

// NewPicture returns a picture in which nothing is held, placed or leaving.
func NewPicture(sources Sources) *Picture {
	return &Picture{sources: sources, ended: map[types.UID]bool{}}
}

func (p *Picture) read() (*cluster, error) {
	if p.cluster != nil {
		return p.cluster, nil
	}
	// An allocation reaches the list of claims before it stops being in flight, so in this order none is missed.
	allocations := p.sources.Claims.allInFlight()
	claims, err := p.sources.Claims.List()
	if err != nil {
		return nil, fmt.Errorf("list the ResourceClaims: %w", err)
	}
	all, err := p.sources.Slices.ListWithDeviceTaintRules()
	if err != nil {
		return nil, fmt.Errorf("list the ResourceSlices: %w", err)
	}
	c := &cluster{map[pool][]*resourcev1.ResourceSlice{}, map[pool][]*allocation{}, map[string][]pool{}, map[types.UID][]*resourcev1.ResourceClaim{}}
	for _, slice := range all {
		c.addSlice(slice)
	}
	for _, claim := range claims {
		if owner := metav1.GetControllerOfNoCopy(claim); owner != nil && isExtended(claim) {
			c.extended[owner.UID] = append(c.extended[owner.UID], claim)
		}
		if claim.Status.Allocation != nil {
			allocations = append(allocations, storedAllocation(claim))
		}
	}
	for _, a := range allocations {
		c.addAllocation(a)
	}
	p.cluster = c
	p.placed = map[types.UID]*resourcev1.AllocationResult{}
	p.joined = map[types.NamespacedName]int{}
	p.tried = map[types.NamespacedName]*resourcev1.AllocationResult{}
	return c, nil
}

func isExtended(claim *resourcev1.ResourceClaim) bool {
	return claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] == "true"
}

func storedAllocation(claim *resourcev1.ResourceClaim) *allocation {
	a := &allocation{result: claim.Status.Allocation, stored: claim}
	for _, consumer := range claim.Status.ReservedFor {
		a.users = append(a.users, consumer.UID)
	}
	return a
}

func (c *cluster) addSlice(slice *resourcev1.ResourceSlice) {
	key := pool{slice.Spec.Driver, slice.Spec.Pool.Name}
	node := ptr.Deref(slice.Spec.NodeName, "")
	if !slices.ContainsFunc(c.slices[key], func(other *resourcev1.ResourceSlice) bool { return ptr.Deref(other.Spec.NodeName, "") == node }) {
		c.pools[node] = append(c.pools[node], key)
	}
	c.slices[key] = append(c.slices[key], slice)
}

// reachedFrom returns the pools that a node may reach, each once.
func (c *cluster) reachedFrom(node string) []pool {
	pools := slices.Clone(c.pools[""])
	for _, local := range c.pools[node] {
		if !slices.Contains(c.pools[""], local) {
			pools = append(pools, local)
		}
	}
	return pools
}

func (c *cluster) addAllocation(a *allocation) {
	for i := range a.result.Devices.Results {
		key := poolOf(&a.result.Devices.Results[i])
		if known := c.allocations[key]; len(known) == 0 || known[len(known)-1] != a {
			c.allocations[key] = append(known, a)
		}
	}
}

func poolOf(device *hold.Device) pool { return pool{device.Driver, device.Pool} }

// Take marks devices as being in use. Calls of undo must come in reverse order.
func (p *Picture) Take(devices []hold.Device) (undo func()) {
	if p.taken == nil {
		p.taken = map[pool][]hold.Device{}
	}
	for i := range devices {
		key := poolOf(&devices[i])
		p.taken[key] = append(p.taken[key], devices[i])
	}
	return func() {
		for i := range devices {
			key := poolOf(&devices[i])
			p.taken[key] = p.taken[key][:len(p.taken[key])-1]
		}
	}
}

// freed reports whether the plan takes an allocation's devices to be free.
func (p *Picture) freed(a *allocation) bool { return p.Leaves != nil && p.allLeave(a, p.Leaves) }

// allLeave reports whether each user of an allocation leaves or has ended. One that is reserved for nobody is never emptied.
func (p *Picture) allLeave(a *allocation, leaves func(pod types.UID) bool) bool {
	for i, user := range a.users {
		if !leaves(user) && !p.hasEnded(a, i) {
			return false
		}
	}
	return len(a.users) > 0
}

// hasEnded reports whether the i-th user of an allocation is a pod that has ended or gone.
func (p *Picture) hasEnded(a *allocation, i int) bool {
	if a.stored == nil {
		return false
	}
	consumer := a.stored.Status.ReservedFor[i]
	if consumer.APIGroup != "" || consumer.Resource != "pods" {
		return false
	}
	ended, known := p.ended[consumer.UID]
	if !known {
		pod, err := p.sources.Pods.Pods(a.stored.Namespace).Get(consumer.Name)
		ended = err != nil || pod.UID != consumer.UID || gang.Ended(pod)
		p.ended[consumer.UID] = ended
	}
	return ended
}

// Lingers reports whether one of pods has ended, and left a claim that is still to be deallocated. It is false if no member has asked for a device.
func (p *Picture) Lingers(pods []*corev1.Pod) bool {
	if p.cluster == nil || len(pods) == 0 {
		return false
	}
	asked := make(map[types.UID]bool, len(pods))
	for _, pod := range pods {
		asked[pod.UID] = true
	}
	for _, allocations := range p.cluster.allocations {
		for _, a := range allocations {
			for i, user := range a.users {
				if asked[user] && p.hasEnded(a, i) {
					return true
				}
			}
		}
	}
	return false
}

// LingersOn reports whether a node reaches devices whose users have all ended, and whose claim is still to be deallocated.
func (p *Picture) LingersOn(node string) (bool, error) {
	c, err := p.read()
	if err != nil {
		return false, err
	}
	for _, key := range c.reachedFrom(node) {
		for _, a := range c.allocations[key] {
			if p.allLeave(a, func(types.UID) bool { return false }) {
				return true, nil
			}
		}
	}
	return false, nil
}

// TakeTried returns the nodes that reach the devices which a claim was last given, and forgets them. It is nil if it has been
// given none since the last call, or if every node reaches them.
func (p *Picture) TakeTried(claim types.NamespacedName) *corev1.NodeSelector {
	result := p.tried[claim]
	if result == nil {
		return nil
	}
	delete(p.tried, claim)
	return result.NodeSelector
}

// FullClaim returns the name of a claim of pod that cannot be reserved for one more pod, or "".
func (p *Picture) FullClaim(pod *corev1.Pod) string {
	for _, name := range ClaimsOf(pod) {
		claim, err := p.sources.Claims.Get(name.Namespace, name.Name)
		if err == nil && len(claim.Status.ReservedFor)+p.joined[name] >= resourcev1.ResourceClaimReservedForMaxSize && !reservedFor(claim, pod) {
			return name.Name
		}
	}
	return ""
}

func reservedFor(claim *resourcev1.ResourceClaim, pod *corev1.Pod) bool {
	return slices.ContainsFunc(claim.Status.ReservedFor, func(c resourcev1.ResourceClaimConsumerReference) bool { return c.UID == pod.UID })
}
