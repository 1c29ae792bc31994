package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Residents tells the planner what only the queue knows about the pods on the nodes.
type Residents interface {
	// Occupants takes time in proportion to the number of members.
	Occupants() Occupants
	// EndOf returns when a pod that has a node will have ended, or zero if that is not known.
	EndOf(pod *corev1.Pod, now time.Time) time.Time
}

// VictimGang is a running gang, as the choice of victims sees it. It never changes.
type VictimGang struct {
	Gang gang.ID
	// Priority is the highest among its members.
	Priority int32
	// Began is when its run did.
	Began time.Time
	// Surplus are the members that it can lose one by one. The others go all together or not at all.
	Surplus sets.Set[types.UID]
}

// Occupants is what the choice of victims has to know about the pods on the nodes.
type Occupants struct {
	// Gangs maps each member that has a node to its gang.
	Gangs map[types.UID]*VictimGang
	// Evicted are on their way out, whether or not the API server shows that yet.
	Evicted sets.Set[types.UID]
	// MinRun is how long a gang or a pod is safe from preemption, unless it is among the Borrowers.
	MinRun    time.Duration
	Borrowers sets.Set[types.UID]
	// MaxHold is how long a preemptor holds room while its victims stop.
	MaxHold time.Duration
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
