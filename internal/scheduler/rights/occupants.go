package rights

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// RunningGang is a gang that has members on nodes. It never changes.
type RunningGang struct {
	Gang gang.ID
	// Priority is the highest among those members, and LowestPriority the lowest.
	Priority, LowestPriority int32
	// HasDevices is set if some of them have.
	HasDevices bool
	// Began is when its run did.
	Began time.Time
	// Surplus are the members that it can do without. The others go all together or not at all.
	Surplus sets.Set[types.UID]
	// Sets has the set of each surplus member that cannot go alone.
	Sets map[types.UID]*SurplusSet
}

// SurplusSet is surplus members that are of use only together, such as a segment, and so are evicted together.
type SurplusSet struct {
	Members []types.UID
	// Priority is the highest among them.
	Priority int32
}

// Needs reports whether the whole gang would have to go with that member of it. It is false for a nil gang.
func (g *RunningGang) Needs(member types.UID) bool { return g != nil && !g.Surplus.Has(member) }

// SetOf returns the set of surplus that would have to go with that member, or nil. It is nil for a nil gang.
func (g *RunningGang) SetOf(member types.UID) *SurplusSet {
	if g == nil {
		return nil
	}
	return g.Sets[member]
}

// Occupants is what only the queue knows about the pods on the nodes. It does not change during a plan.
type Occupants struct {
	// Gangs maps each member that has a node to its gang.
	Gangs map[types.UID]*RunningGang
	// PromisedEnds has, for each member whose gang has promised to end, when that is.
	PromisedEnds map[types.UID]time.Time
	// Guarantees has the Team of each gang's minimum, and of each pod that runs by itself, that is within a guarantee.
	Guarantees Guarantees
	// Evicted are on their way out, whether or not the API server shows that yet.
	Evicted sets.Set[types.UID]
	// MinRun is how long a gang or a pod is safe from preemption, unless it is among the Borrowers.
	MinRun    time.Duration
	Borrowers sets.Set[types.UID]
	// MaxHold is how long a preemptor holds room while its victims stop.
	MaxHold time.Duration
}

// EndOf returns when a pod that has a node will have ended, or zero if that is not known.
func (o *Occupants) EndOf(pod *corev1.Pod, now time.Time) time.Time {
	return gang.EndOf(pod, o.PromisedEnds[pod.UID], now)
}

// Leaves reports whether pod is being deleted, or is about to be.
func (o *Occupants) Leaves(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || o.Evicted.Has(pod.UID)
}

// Lingers reports whether pod has been stopping for as long as a preemptor holds room.
func (o *Occupants) Lingers(pod *corev1.Pod, now time.Time) bool {
	return o.MaxHold > 0 && gang.StoppingFor(pod, now) >= o.MaxHold
}

// SafeUntil returns the time before which pod is not preempted, or zero if it may be now.
func (o *Occupants) SafeUntil(pod *corev1.Pod, now time.Time) time.Time {
	if o.MinRun == 0 || o.Borrowers.Has(pod.UID) {
		return time.Time{}
	}
	began := gang.StartOf(pod, now)
	if running := o.Gangs[pod.UID]; running != nil {
		began = running.Began
	}
	// The API rounds times down to the second.
	if until := began.Add(o.MinRun + time.Second); now.Before(until) {
		return until
	}
	return time.Time{}
}

// Spares reports whether no priority is a reason to count on pod's room now: it is too young, or too slow to stop.
func (o *Occupants) Spares(pod *corev1.Pod, now time.Time) bool {
	return !o.SafeUntil(pod, now).IsZero() || o.Lingers(pod, now)
}

// MatterTo reports whether a preemptor could go wrong without knowing the occupants: if it could evict a member of some gang,
// if it could count on an eviction that the API server does not show yet, or if young or guaranteed pods are safe.
func (o *Occupants) MatterTo(preemptor ByPriority) bool {
	for _, running := range o.Gangs {
		if preemptor.Covers(running.LowestPriority) {
			return true
		}
	}
	return len(o.Evicted) > 0 || o.MinRun > 0 || len(o.Guarantees) > 0
}
