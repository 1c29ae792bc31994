// Package plan holds the question that package queue asks about a gang, and the answers that package
// placement can give. Neither of the two imports the other.
package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Candidate is a member that needs a node.
type Candidate struct {
	Pod   *corev1.Pod
	Shape gang.Shape
	// Arrival is when the member began to wait.
	Arrival time.Time
	// HeldAs is set if the pod is made up. Its room is then held in that way, and nothing is bound.
	HeldAs hold.Purpose
	// SharedVolumes are the PersistentVolumeClaims that are left out of Pod, because another member asks for their volumes.
	SharedVolumes []string
}

// Part is what one group of the gang's tree asks for. A leaf has members, and any other part has children.
type Part struct {
	Group    gang.Ref
	Topology gang.Topology
	// FirstRank and SurplusStep are those of a leaf's group.
	FirstRank, SurplusStep int
	// MinMember is the minimum that the group has reached. Missing is how many members it needs that do not exist, and that no placeholder stands for.
	MinMember, Missing int
	// Staggered is set if its members may never all exist at once: some have ended, or each is made once another is ready.
	Staggered bool
	// Segment is the name of the segment that the part stands for, if it does.
	Segment string
	// Whole is set if the members under the part start together or not at all, even in a request that is content with any member.
	Whole bool
	// MayGrowBy is how many more members may come to it. It would rather take a domain that has room for those too.
	MayGrowBy int
	Children  []*Part

	// Members are to be placed, the most important first, and then the Placeholders.
	Members      []Candidate
	Placeholders Placeholders
	// Substitutes are surplus members, in the same order. One may take the place of a member that fits nowhere.
	Substitutes []Candidate
	// Bound are the members that have a node already, in no order.
	Bound []BoundMember
}

// BoundMember is a member and its node. The pod may not show that node yet.
type BoundMember struct {
	Pod  *corev1.Pod
	Node string
}

// Leaves returns the parts under p that have no children, in order.
func (p *Part) Leaves() (leaves []*Part) {
	if len(p.Children) == 0 {
		return []*Part{p}
	}
	for _, child := range p.Children {
		leaves = append(leaves, child.Leaves()...)
	}
	return leaves
}

// Size returns the number of members to place under p.
func (p *Part) Size() int {
	n := len(p.Members) + p.Placeholders.Count
	for _, child := range p.Children {
		n += child.Size()
	}
	return n
}

// Pinned reports whether some member under p has a node already.
func (p *Part) Pinned() bool {
	return len(p.Bound) > 0 || slices.ContainsFunc(p.Children, (*Part).Pinned)
}

// Pods returns the pods of the Members under p.
func (p *Part) Pods() (pods []*corev1.Pod) {
	for _, leaf := range p.Leaves() {
		for _, member := range leaf.Members {
			pods = append(pods, member.Pod)
		}
	}
	return pods
}

// Samples returns one pod of each shape among the members, their substitutes and the placeholders under p.
func (p *Part) Samples() (pods []*corev1.Pod) {
	seen := sets.New[gang.Shape]()
	add := func(member Candidate) {
		if !seen.Has(member.Shape) {
			seen.Insert(member.Shape)
			pods = append(pods, member.Pod)
		}
	}
	for _, leaf := range p.Leaves() {
		for _, member := range leaf.Members {
			add(member)
		}
		for _, substitute := range leaf.Substitutes {
			add(substitute)
		}
		if leaf.Placeholders.Count > 0 {
			add(leaf.Placeholders.Sample)
		}
	}
	return pods
}

// RequiredLabels returns the node labels that the required topologies under p name.
func (p *Part) RequiredLabels() (keys []string) {
	for _, key := range []string{p.Topology.Required, p.Topology.Segments.Required} {
		if key != "" {
			keys = append(keys, key)
		}
	}
	for _, child := range p.Children {
		keys = append(keys, child.RequiredLabels()...)
	}
	return keys
}

// Minimum says how many of a request's members have to fit.
type Minimum uint8

const (
	// AllMembers is for a gang's minimum, which starts as a whole or not at all.
	AllMembers Minimum = iota
	// AllOrElseAny is for members that replace lost ones. The gang evicts and holds for all of them, but those that fit may start.
	AllOrElseAny
	// AnyMember is for the surplus of a gang that has its minimum.
	AnyMember
)

// Request asks where a gang fits.
type Request struct {
	hold.Claimant
	Root *Part
	// Options, unless empty, take the place of Root.
	Options []Option
	// Min says how many of the members under Root have to fit.
	Min Minimum
	// MinResources must be free in the cluster as a whole. The answer has slots for what the members leave of them.
	MinResources corev1.ResourceList
	// Fence is what the gang's Team allows it.
	Fence share.Fence
	// Stay says when the members would be on their nodes, and so which of those a reservation closes to them.
	Stay calendar.Stay
	// Deferred is set if the stay begins later. The gang then neither starts nor evicts, and only finds the room that it will have.
	Deferred bool
	// Wider is set if the Fence closes some nodes. It is a request by which the gang may start on more, and do nothing else.
	Wider *Request
	// Avoid are nodes that the members take only if no others will do.
	Avoid sets.Set[string]
	// Own is the room that is held for the gang, and Others the holds that it must respect. Lent are the holds
	// whose room it may use to start at once, but not to evict or hold.
	Own, Others, Lent []*hold.Hold
	// Overridden are the holds that yield to the gang's own on their nodes. It takes their room only if no other will do,
	// and no more of it than its own holds are for.
	Overridden []*hold.Hold
	// Ranking orders those holds.
	Ranking order.Ranking

	// Rights says whom of the Occupants the gang may evict.
	Rights    rights.ToEvict
	Occupants *rights.Occupants
	// Ages is set if the gang has waited long enough to hold room that is not free yet, and Gathers if it holds free room otherwise.
	Ages, Gathers bool
	// AddedAfter, unless zero, lets the gang hold the free room of new nodes that were created after that time.
	AddedAfter time.Time
	// Endless are the pods that the gang has waited for in vain. They count as services.
	Endless sets.Set[types.UID]
	// Broken is set for a running gang that lacks members. It holds the UIDs of the others that do, which it cannot expect to end.
	Broken sets.Set[types.UID]
	// Forecast asks for an [Outlook] even if the gang does not age.
	Forecast bool
	// HadNoRoomInSight is what its last plan has found. The room that others hold is then no reason to doubt that.
	HadNoRoomInSight bool
	// Weakest, unless nil, is the member whose low priority keeps the gang from preempting at BestPriority, as its other members could.
	Weakest      *corev1.Pod
	BestPriority int32
	// Victims are the pods that the gang evicted earlier. While one is left, it evicts no more.
	Victims []*corev1.Pod
	Now     time.Time
	Budget  Budget
}

// BindsTogether reports whether no member is of use without all the others.
func (r *Request) BindsTogether() bool { return r.Min == AllMembers }

// StartAfter returns when the gang can start at the latest, if it evicts victims now.
func (r *Request) StartAfter(victims []*corev1.Pod) time.Time {
	var longest time.Duration
	for _, pod := range victims {
		longest = max(longest, gang.TimeToStop(pod, r.Now))
	}
	if r.Rights.MaxGrace > 0 {
		longest = min(longest, r.Rights.MaxGrace)
	}
	return r.Now.Add(longest)
}

// Preferences returns tests for the nodes that the members take if they can, the strongest first. They keep off the nodes that the gang
// avoids, then heed the reservations to come, and then keep off the nodes that other guarantees are for.
func (r *Request) Preferences() (tests []func(node string) bool) {
	if len(r.Avoid) > 0 {
		tests = append(tests, func(node string) bool { return !r.Avoid.Has(node) })
	}
	if r.Stay.View != nil {
		tests = append(tests, r.Stay.Preferences(r.Root.Samples())...)
	}
	if owned := r.Fence.OwnedByOthers(); len(owned) > 0 {
		tests = append(tests, func(node string) bool { return !owned.Has(node) })
	}
	return tests
}

// AllOthers returns the holds that the gang must respect unless it starts at once.
func (r *Request) AllOthers() []*hold.Hold { return slices.Concat(r.Others, r.Lent) }

// Slot is a node for a member.
type Slot struct {
	Candidate
	Node string
	// Devices are the DRA devices that the plan has chosen for it.
	Devices []hold.Device
	// Free is set if no pod has to leave the node first.
	Free bool
	// Borrowed is set if the gang fits only thanks to lent room, and some of that is on the node.
	Borrowed bool
	// Limit is the one that the member has to be given before its bind. It is set by the commit.
	Limit runlimit.Limit
}

// BlockerOf returns a reservation that closes one of the slots during a stay, or nil.
func BlockerOf(stay calendar.Stay, slots []Slot) *calendar.Reservation {
	if stay.View == nil {
		return nil
	}
	byShape := map[gang.Shape]func(node string) *calendar.Reservation{}
	for i := range slots {
		slot := &slots[i]
		// This room has no pod, and so no limit, of its own.
		if slot.HeldAs == hold.MinResources {
			continue
		}
		if byShape[slot.Shape] == nil {
			byShape[slot.Shape] = stay.Blocker(slot.Pod)
		}
		if r := byShape[slot.Shape](slot.Node); r != nil {
			return r
		}
	}
	return nil
}
