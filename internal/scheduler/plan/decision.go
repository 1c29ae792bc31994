package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// Action is what a gang does about a plan.
type Action uint8

const (
	// Wait is for a gang that can do nothing else.
	Wait Action = iota
	// Hold is for one that holds room for its members, and evicts nobody.
	Hold
	// Evict is for one that fits once its victims have gone. It holds their room meanwhile.
	Evict
	// Start is for one that fits now.
	Start
)

func (a Action) String() string { return [...]string{"Wait", "Hold", "Evict", "Start"}[a] }

// Decision is the planner's answer.
type Decision struct {
	Action Action
	// Slots is a place for every member, or with OnAddedNodes for some. There are none for Wait.
	Slots []Slot
	// Victims go with Evict.
	Victims []*corev1.Pod
	// Ageing goes with Hold. It is nil if the gang only gathers the slots that are free.
	Ageing *Ageing
	// OnAddedNodes goes with Hold. It is set if the slots are those that new nodes have free.
	OnAddedNodes bool
	// Wider goes with Start. It is set if the slots are those of the request's wider one.
	Wider bool
	// Refusal goes with every action but Start.
	Refusal
}

// Purpose says how the slots of a gang that does not start are held. It is empty if there are none.
func (d *Decision) Purpose() hold.Purpose {
	switch {
	case d.Action == Evict:
		return hold.Preemption
	case d.Action != Hold:
		return ""
	case d.Ageing != nil:
		return hold.Ageing
	case d.OnAddedNodes:
		return hold.Added
	}
	return hold.Gathering
}

// Ageing describes room that is held before it is free.
type Ageing struct {
	// From is when the gang expects to start, or zero if it cannot tell.
	From time.Time
	// NotBefore, unless zero, is the end of the maintenance that it waits for.
	NotBefore time.Time
	Terms     *hold.Terms
	// Awaited are the pods that have to leave, by node.
	Awaited map[string][]types.UID
	// Outwaited are those of them that have to end by themselves.
	Outwaited []types.UID
}

// Obstacle is what keeps a gang from holding room or evicting.
type Obstacle uint8

const (
	// Occupied is for a gang that has nothing in its way but other pods and holds.
	Occupied Obstacle = iota
	// NeverFits is for one that would not fit an empty cluster.
	NeverFits
	// Outage is for one that has lost its ageing hold's room to a node that is cordoned or not ready, and finds no other.
	Outage
	// AwaitsVictims is for one whose earlier victim is still there, and not stuck. Its holds stay as they are.
	AwaitsVictims
)

// Refusal says why a gang does not start now, and when to try it again.
type Refusal struct {
	Message  string
	Obstacle Obstacle
	// Unresolvable is set if the gang lacks something that no pod's end would give it. That goes without saying if it NeverFits.
	Unresolvable bool
	// Fenced is what [Refusal.BlamesFence] says of the wider plan, if there is one.
	Fenced bool
	// PastCeiling is set if the room that it has found would take its team past a ceiling.
	PastCeiling bool
	// Reserved is set if a reservation keeps it off nodes that it could use.
	Reserved bool
	// TooLateAt, unless zero, is when the room that it has found would be free. A reservation has closed that by then, so the gang has turned it down.
	TooLateAt time.Time
	// NoRoomInSight is set if a look ahead has found that it could not start even once all pods have ended that are expected to.
	NoRoomInSight bool
	// Deadlocked is set if the gang could start only in the room of other gangs that are Broken.
	Deadlocked bool
	// Holders are the gangs that hold room which it could use, the first in the order first.
	Holders []gang.ID
	// Pool is the nodes that it could use.
	Pool Pool
	// Outlook is nil if it has not been worked out.
	Outlook *Outlook
	// StaleClaims are the ResourceClaims in which an earlier attempt has left devices with the members. The gang may fit
	// once those have been released, so it neither holds nor evicts until then.
	StaleClaims []types.NamespacedName
	Wakeup
}

// Hopeless reports whether the gang could not start however many pods ended.
func (r *Refusal) Hopeless() bool { return r.Obstacle == NeverFits || r.Unresolvable }

// BlamesFence reports whether the gang is hopeless inside its fence, and less so by the wider plan. That plan may itself have to wait,
// as for a node that is out of service.
func (r *Refusal) BlamesFence(wider *Refusal) bool {
	if r.Obstacle == NeverFits {
		return wider.Obstacle != NeverFits
	}
	return r.Hopeless() && !wider.Hopeless()
}

// Outlook says whom a gang waits for, and for how long.
type Outlook struct {
	// BlockedBy are a few gangs and plain pods, those that matter most first.
	BlockedBy []gang.ID
	// Start is when all that it waits for will have ended, or zero if that is not known.
	Start time.Time
}
