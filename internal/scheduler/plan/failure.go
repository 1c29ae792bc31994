package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// Failure is the answer for a gang that does not fit.
type Failure struct {
	Message string
	Wakeup

	// NeverFits is set if the gang would not fit an empty cluster.
	NeverFits bool
	// Holders are the gangs that hold room which it could use, the first in the order first.
	Holders []gang.ID
	// Outlook is nil if it has not been worked out.
	Outlook *Outlook

	// Slots, unless nil, is a place for every member once some pods have left. HoldKind says how they are to be held.
	Slots    []Slot
	HoldKind hold.Kind
	// Victims go with a hold for preemption.
	Victims []*corev1.Pod
	// Terms, and the pods that are Awaited on each node, go with an ageing hold.
	Terms   *hold.Terms
	Awaited map[string][]types.UID
	// Outwaited are those of the awaited pods that have to end by themselves.
	Outwaited []types.UID
	// Deadlocked is set if the gang could start only in the room of other gangs that are Broken.
	Deadlocked bool
	// Outage is set if the gang has lost its ageing hold's room to a node that is cordoned or not ready, and finds no other.
	Outage bool
	// AwaitsVictims is set if an earlier victim is still there, and not stuck. The gang's holds then stay as they are.
	AwaitsVictims bool
}

// Outlook says whom a gang waits for, and for how long.
type Outlook struct {
	// BlockedBy are a few gangs and plain pods, those that matter most first.
	BlockedBy []gang.ID
	// Start is when all that it waits for will have ended, or zero if that is not known.
	Start time.Time
}

// Wakeup says which events could help a gang that does not fit.
type Wakeup struct {
	// Blockers name the plugins that were in the way. Only an event that one of them has registered can help.
	Blockers []string
	// HintPods are the members that those plugins' queueing hints are asked about.
	HintPods []*corev1.Pod
	// Filter, unless nil, says what the room that a pod has left means to the gang, should the named plugin's hint be in favour.
	// left is nil if the room is the devices of a claim.
	Filter func(plugin string, left *corev1.Pod) Urgency
	// StillShort goes with Filter. It reports whether the room for which that has said InTurn has been taken since.
	// It reads the snapshot, which must be up to date.
	StillShort func() bool
	// RetryAfter, if set, is for a blocker that sends no events.
	RetryAfter time.Duration
	// RetryAt, unless zero, is when the passing of time changes whom the gang may evict.
	RetryAt time.Time
}

// Urgency is what an event means to a gang that does not fit.
type Urgency int

const (
	// Never is for an event that changes nothing for the gang.
	Never Urgency = iota
	// Later is for one after which it still cannot start, hold or evict, but its message may be out of date.
	Later
	// InTurn is for one that could help it, unless those ahead of it take the room first.
	InTurn
	// Now is for any other that could help it.
	Now
)

func (u Urgency) String() string { return [...]string{"Never", "Later", "InTurn", "Now"}[u] }
