package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// Wakeup says which cluster events could help a gang that does not fit.
type Wakeup struct {
	// RefusedBy names the plugins that were in the way. Only a cluster event that one of them has registered can help.
	RefusedBy []string
	// HintPods are the members that those plugins' queueing hints are asked about.
	HintPods []*corev1.Pod
	// Filter is nil if any room that comes free could help.
	Filter WakeFilter
	// RetryAfter, if set, is for a plugin that sends no cluster events.
	RetryAfter time.Duration
	// RetryAt, unless zero, is when the passing of time changes whom the gang may evict.
	RetryAt time.Time
}

// WakeFilter tells, without a plan, whether room that has come free could help a gang. No two calls may overlap.
type WakeFilter interface {
	// PodLeft says what the room that a pod has left means to the gang, should the named plugin's hint be in favour.
	// left is nil if the room is the devices of a claim.
	PodLeft(plugin string, left *corev1.Pod) Urgency
	// StillBlocked is for a gang that was woken in turn, when that turn has come. It reports whether a plan is sure to
	// find no more than the last one did. It takes the holds of others as they are now, and reads the snapshot, which must be up to date.
	StillBlocked(blocking, lent []*hold.Hold) bool
}

// Urgency is what a change means to a gang that does not fit.
type Urgency int

const (
	// Never is for a change that means nothing to the gang.
	Never Urgency = iota
	// Later is for one after which it still cannot start, hold or evict, but its message may be out of date.
	Later
	// InTurn is for one that could help it, unless those ahead of it take the room first.
	InTurn
	// Now is for any other that could help it.
	Now
)

func (u Urgency) String() string { return [...]string{"Never", "Later", "InTurn", "Now"}[u] }
