// Package hold owns the ledger of room that is kept for gangs, and decides who has to leave that room alone.
// When room is held, and for how long, is for package queue to say.
package hold

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Kind says why room is held.
type Kind string

const (
	// Gathering is a free slot that a NonStrict gang has collected.
	Gathering Kind = "gathering"
	// Ageing is a slot, free or not, for a gang that has waited too long.
	Ageing Kind = "ageing"
	// Preemption is a slot of a gang that has evicted others.
	Preemption Kind = "preemption"
	// Bind is the slot of a member whose bind failed.
	Bind Kind = "bind"
	// Repair is the slot of a lost member.
	Repair Kind = "repair"
	// Placeholder is the slot of a member that has yet to be created, in a gang that has started.
	Placeholder Kind = "placeholder"
	// MinResources is a part of a started gang's minResources that its members do not use yet.
	MinResources Kind = "minResources"
)

// Kinds lists every kind.
func Kinds() []Kind {
	return []Kind{Gathering, Ageing, Preemption, Bind, Repair, Placeholder, MinResources}
}

// Planned is true of the kinds that come from a plan, and that the next plan replaces.
func (k Kind) Planned() bool { return k == Gathering || k == Ageing || k == Preemption }

// Kept is true of the kinds that keep room which the gang has had.
func (k Kind) Kept() bool { return !k.Planned() }

// Anticipates is true of the kinds that keep room for members which are still to come.
func (k Kind) Anticipates() bool { return k == Placeholder || k == MinResources }

// Firm is true of the kinds that yield to higher priority only. The others yield to whatever comes before them.
func (k Kind) Firm() bool { return k != Gathering && k != Ageing }

// Device is a DRA device, or a share of one.
type Device = resourcev1.DeviceRequestAllocationResult

// Hold is room for one member on one node. The room may still be occupied. A hold never changes.
type Hold struct {
	// Gang holds the room, for a member of Group.
	Gang, Group gang.Ref
	Kind        Kind
	// Pod stands in for the member: it is a copy, assigned to the node. While the pod with that UID
	// is on the node itself, the hold takes no further room.
	Pod   *corev1.Pod
	Shape gang.Shape
	// Devices are the DRA devices that go with the room. Where they are not known, Pod's requests hold their number.
	Devices []Device
	// Precedence is the gang's, as it was when the hold was made.
	Precedence gang.Precedence
	Until      time.Time
	// Free is set if the member has its room, or will once the pods that are being evicted have gone.
	Free bool

	// Terms are set for an ageing hold only. All the holds of a gang share them.
	Terms *Terms
	// Awaited are the pods that have to leave the node before the members of an ageing gang fit there. What they
	// will give back is not held a second time. All the holds of a gang on one node share them.
	Awaited []types.UID
}

// Node returns the name of the node on which room is held.
func (h *Hold) Node() string { return h.Pod.Spec.NodeName }

// Holder identifies the gang that holds the room.
func (h *Hold) Holder() gang.ID { return gang.ID{Ref: h.Gang, UID: h.Precedence.UID} }

// DevicesOf returns the devices of all of holds.
func DevicesOf(holds []*Hold) (devices []Device) {
	for _, h := range holds {
		devices = append(devices, h.Devices...)
	}
	return devices
}
