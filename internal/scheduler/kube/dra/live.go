package dra

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// Live is what the DynamicResources plugin sees of claims in the cycles that bind: the scheduler's own tracker, and the devices that are held.
type Live struct {
	fwk.ResourceClaimTracker

	mu    sync.Mutex
	cycle Cycle
	// inFlight holds the claims that have been given devices in memory only.
	inFlight map[types.UID]*allocation
}

// Cycle says for whom the plugin is called.
type Cycle struct {
	Pod types.UID
	// Held are the devices that a plain pod has to leave alone.
	Held []hold.Device
	// Commit is a member's view of the picture that its commit works on. It is told which devices the member takes.
	Commit *View
}

// NewLive wraps the scheduler's tracker.
func NewLive(tracker fwk.ResourceClaimTracker) *Live {
	return &Live{ResourceClaimTracker: tracker, inFlight: map[types.UID]*allocation{}}
}

// Begin applies cycle to the plugin's calls, which do not say whose they are, until end is called. It is for the scheduling goroutine.
func (l *Live) Begin(cycle Cycle) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cycle = cycle
	return func() { l.Begin(Cycle{}) }
}

// GatherAllocatedState implements [fwk.ResourceClaimTracker].
func (l *Live) GatherAllocatedState() (*structured.AllocatedState, error) {
	state, err := l.ResourceClaimTracker.GatherAllocatedState()
	if err == nil {
		take(state, l.cycle.Held)
	}
	return state, err
}

// ListAllAllocatedDevices implements [fwk.ResourceClaimTracker].
func (l *Live) ListAllAllocatedDevices() (sets.Set[structured.DeviceID], error) {
	return wholeDevices(l.GatherAllocatedState())
}

// SignalClaimPendingAllocation implements [fwk.ResourceClaimTracker].
func (l *Live) SignalClaimPendingAllocation(uid types.UID, claim *resourcev1.ResourceClaim) error {
	if err := l.ResourceClaimTracker.SignalClaimPendingAllocation(uid, claim); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// The plugin goes on to write into its result, on another goroutine.
	result := claim.Status.Allocation.DeepCopy()
	l.inFlight[uid] = &allocation{result: result, users: []types.UID{l.cycle.Pod}}
	if l.cycle.Commit != nil {
		l.cycle.Commit.place(uid, result)
	}
	return nil
}

// MaybeRemoveClaimPendingAllocation implements [fwk.ResourceClaimTracker].
func (l *Live) MaybeRemoveClaimPendingAllocation(uid types.UID, force bool) bool {
	deleted := l.ResourceClaimTracker.MaybeRemoveClaimPendingAllocation(uid, force)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.GetPendingAllocation(uid) == nil {
		delete(l.inFlight, uid)
	}
	return deleted
}

// AssumedClaimRestore implements [fwk.ResourceClaimTracker], and does nothing. Only what the API server has stored is ever assumed.
// The cache skips the informer's copy of a version that it has assumed, so a restore would go back to an older one for good.
func (*Live) AssumedClaimRestore(_, _ string) {}

// Share counts pod among the users of those of its claims to which an earlier member has given devices. The plugin's
// Unreserve would otherwise free them while that member still means to store them.
func (l *Live) Share(pod *corev1.Pod) error {
	for _, name := range ClaimsOf(pod) {
		claim, err := l.Get(name.Namespace, name.Name)
		if err != nil {
			return err
		}
		l.mu.Lock()
		pending := l.inFlight[claim.UID]
		l.mu.Unlock()
		// Only a member of the same commit can have such a claim unallocated, and none of those has begun to bind.
		if pending != nil && claim.Status.Allocation == nil {
			pending.users = append(pending.users, pod.UID)
			if err := l.ResourceClaimTracker.SignalClaimPendingAllocation(claim.UID, claim); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Live) allInFlight() []*allocation {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.inFlight))
}

// take marks devices as being in use. A device or a share that is marked already counts once.
func take(state *structured.AllocatedState, devices []hold.Device) {
	for i := range devices {
		device := &devices[i]
		id := idOf(device)
		switch {
		case ptr.Deref(device.AdminAccess, false):
		case device.ShareID == nil:
			state.AllocatedDevices.Insert(id)
		case !state.AllocatedSharedDeviceIDs.Has(structured.MakeSharedDeviceID(id, device.ShareID)):
			state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, device.ShareID))
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, device.ConsumedCapacity))
		}
	}
}

func idOf(device *hold.Device) structured.DeviceID {
	return structured.MakeDeviceID(device.Driver, device.Pool, device.Device)
}

// wholeDevices is for a scheduler without consumable capacity, to which a share takes all of its device.
func wholeDevices(state *structured.AllocatedState, err error) (sets.Set[structured.DeviceID], error) {
	if err != nil {
		return nil, err
	}
	for share := range state.AllocatedSharedDeviceIDs {
		state.AllocatedDevices.Insert(share.GetDeviceID())
	}
	return state.AllocatedDevices, nil
}
