package draplugin

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
)

// A cycle's state has one of these keys, which says whose cycle it is.
const (
	plannedKey fwk.StateKey = Name + "/planned"
	memberKey  fwk.StateKey = Name + "/member"
	heldKey    fwk.StateKey = Name + "/held"
)

// ErrSharerFailed ends the PreBind of a member that has waited for its turn in vain.
var ErrSharerFailed = errors.New("a member that shares its ResourceClaim has failed")

// Planned is what a cycle of the planner knows about devices.
type Planned struct {
	picture    *dra.Picture
	nodeByNode bool
	// original is the cycle's own state. On a node with nominated pods Filter is given a copy, which Reserve never sees.
	original fwk.CycleState
	// placed is set by Reserve.
	placed *dra.View
}

// BeginPlanned makes state that of a cycle which works on picture. nodeByNode says that the picture may change between
// two calls of Filter, which then must not be concurrent.
func BeginPlanned(state fwk.CycleState, picture *dra.Picture, nodeByNode bool) *Planned {
	planned := &Planned{picture: picture, nodeByNode: nodeByNode, original: state}
	state.Write(plannedKey, planned)
	return planned
}

// ForgetPlanned drops the picture from a state that outlives its plan.
func ForgetPlanned(state fwk.CycleState) { state.Delete(plannedKey) }

// Clone implements [fwk.StateData].
func (s *Planned) Clone() fwk.StateData { return s }

// Devices returns those that Reserve has taken.
func (s *Planned) Devices() []hold.Device {
	if s.placed == nil {
		return nil
	}
	return s.placed.Devices
}

type heldDevices func() []hold.Device

func (h heldDevices) Clone() fwk.StateData { return h }

// BeginPlain makes state that of a plain pod's cycle. held returns the devices that the pod has to leave alone.
func BeginPlain(state fwk.CycleState, held func() []hold.Device) {
	state.Write(heldKey, heldDevices(held))
}

// Commit shows each member of one commit the devices that the earlier ones have taken, and has those that share a claim write to it one at a time.
type Commit struct {
	picture *dra.Picture
	// lastUsers has, for each ResourceClaim, the last member so far that uses it.
	lastUsers map[types.NamespacedName]*Member
}

// NewCommit is for members that must leave the held devices to other gangs.
func NewCommit(devices *dra.Devices, held []hold.Device) *Commit {
	picture := devices.NewPicture()
	picture.Take(held)
	return &Commit{picture: picture, lastUsers: map[types.NamespacedName]*Member{}}
}

// BeginMember makes state that of the next member's real cycle, on the named node.
func (c *Commit) BeginMember(state fwk.CycleState, pod *corev1.Pod, node string) *Member {
	member := &Member{view: c.picture.View(pod, node), turnOver: make(chan struct{})}
	for _, claim := range dra.ClaimsOf(pod) {
		if earlier := c.lastUsers[claim]; earlier != nil {
			member.after = append(member.after, earlier)
		}
		c.lastUsers[claim] = member
	}
	state.Write(memberKey, member)
	return member
}

// Member is one member's turn at its claims.
type Member struct {
	view *dra.View
	// after are the members before it in the commit that write to one of its claims.
	after []*Member

	// turnOver is closed once it has written to its claims or never will. wrote says which.
	turnOver chan struct{}
	endOnce  sync.Once
	wrote    bool
}

// Clone implements [fwk.StateData].
func (m *Member) Clone() fwk.StateData { return m }

// FollowsSharer reports whether an earlier member writes to one of its claims first.
func (m *Member) FollowsSharer() bool { return len(m.after) > 0 }

// awaitTurn waits until the members before it are done with the claims that they share.
func (m *Member) awaitTurn(ctx context.Context) error {
	for _, earlier := range m.after {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-earlier.turnOver:
		}
		if !earlier.wrote {
			return ErrSharerFailed
		}
	}
	return nil
}

// EndTurn lets the members after m go on. Only the first call counts.
func (m *Member) EndTurn(wrote bool) {
	m.endOnce.Do(func() {
		m.wrote = wrote
		close(m.turnOver)
	})
}
