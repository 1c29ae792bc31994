// Package rights says who may evict whom, and why. The choice of victims, the wake filters, the lending of held room
// and the words that a victim is told all ask it.
package rights

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// Cause says by what right a pod is evicted. It is the reason of the victim's Event.
type Cause string

const (
	// Preempted victims have a lower priority.
	Preempted Cause = "Preempted"
	// Reclaimed victims are over their guarantee, and make room for a gang that is within its own.
	Reclaimed Cause = "Reclaimed"
	// Overstayed victims have borrowed held room, and are past their promise.
	Overstayed Cause = "Overstayed"
	// NeverRan victims have never been ready, and an image or a crash loop has kept them from running for maxHoldSeconds.
	NeverRan Cause = "NeverRan"
	// Deadlocked victims lack members, and have waited for maxHoldSeconds for the room of a gang that waits for theirs.
	Deadlocked Cause = "Deadlocked"
)

// Explain ends a sentence that says that something in the given namespace is evicted.
func (c Cause) Explain(preemptor gang.ID, namespace string) string {
	return fmt.Sprintf("for %s, %s", preemptor.DescribeTo(namespace), c.why())
}

func (c Cause) why() string {
	switch c {
	case Reclaimed:
		return "which is within its Team's guarantee and has reclaimed these devices"
	case Overstayed:
		return "which lent its room only until the promised end"
	case NeverRan:
		return "because an image or a crash loop has kept this gang from running for maxHoldSeconds"
	case Deadlocked:
		return "because both gangs lack members and have waited for each other's room for maxHoldSeconds"
	default:
		return "which has a higher priority"
	}
}

// CauseIn returns the cause that a message about a preemption explains. It is Preempted for that of another scheduler.
func CauseIn(message string) Cause {
	for _, cause := range []Cause{Reclaimed, Overstayed, NeverRan, Deadlocked} {
		if strings.Contains(message, cause.why()) {
			return cause
		}
	}
	return Preempted
}

// ByPriority is the right to evict pods of lower priority. The zero value evicts none.
type ByPriority struct {
	// Preempts is set if the claimant's policy and profile allow that.
	Preempts bool
	Priority int32
}

// Covers reports whether a pod of that priority may be evicted.
func (r ByPriority) Covers(priority int32) bool { return r.Preempts && priority < r.Priority }

// ToEvict is all the rights that one gang or plain pod has at one moment. The zero value has none.
//
// Several methods take a pod together with its running gang. That is nil for a pod which is evicted by itself.
type ToEvict struct {
	ByPriority
	ByGuarantee
	// SomeAreLower is set if some pod has a lower priority.
	SomeAreLower bool
	// Forfeits are the gangs, by UID, that have to give up their room whatever their priority.
	Forfeits map[types.UID]Cause

	// borrowers are the pods that have promised to give the claimant's room back, with the times from which they have overstayed.
	borrowers map[types.UID]time.Time
	// overstayers holds the UIDs of those that have by now, and of the gangs and the surplus members that cannot do without one of them.
	overstayers sets.Set[types.UID]
}

// AddBorrower records that a pod runs in the claimant's room, and has overstayed from the given time.
func (r *ToEvict) AddBorrower(pod types.UID, running *RunningGang, due, now time.Time) {
	if r.borrowers == nil {
		r.borrowers = map[types.UID]time.Time{}
		r.overstayers = sets.New[types.UID]()
	}
	r.borrowers[pod] = due
	if now.Before(due) {
		return
	}
	r.overstayers.Insert(pod)
	if running.Needs(pod) {
		r.overstayers.Insert(running.Gang.UID)
	}
	if set := running.SetOf(pod); set != nil {
		r.overstayers.Insert(set.Members...)
	}
}

// Borrowers yields the pods that have promised to end, with the times from which they have overstayed.
func (r *ToEvict) Borrowers() iter.Seq2[types.UID, time.Time] { return maps.All(r.borrowers) }

// DueAt returns the time from which a pod has overstayed, or zero if it has promised nothing.
func (r *ToEvict) DueAt(pod types.UID) time.Time { return r.borrowers[pod] }

// Overstays reports whether the pod has borrowed the claimant's room and is past its promise.
func (r *ToEvict) Overstays(pod types.UID) bool { return r.overstayers.Has(pod) }

// PreemptsNow reports whether there may be some pod to evict by priority.
func (r *ToEvict) PreemptsNow() bool { return r.Preempts && r.SomeAreLower }

// Any reports whether there may be some pod to evict now.
func (r *ToEvict) Any() bool {
	return r.PreemptsNow() || r.ReclaimsNow() || len(r.Forfeits) > 0 || len(r.overstayers) > 0
}

// AnySoon is [ToEvict.Any], and is also true while some borrower has yet to overstay.
func (r *ToEvict) AnySoon() bool { return r.Any() || len(r.borrowers) > 0 }

// GangForfeits reports whether a running gang has to give up its room whatever its priority.
func (r *ToEvict) GangForfeits(running *RunningGang) bool {
	return running != nil && (r.Overstays(running.Gang.UID) || r.Forfeits[running.Gang.UID] != "")
}

// PodForfeits is [ToEvict.GangForfeits] for one pod.
func (r *ToEvict) PodForfeits(pod *corev1.Pod, running *RunningGang) bool {
	return r.Overstays(pod.UID) || r.GangForfeits(running)
}

// outranks reports whether pod's priority is low enough, and that of all that would have to go with it.
func (r *ToEvict) outranks(pod *corev1.Pod, running *RunningGang) bool {
	if running.Needs(pod.UID) && !r.Covers(running.Priority) {
		return false
	}
	if set := running.SetOf(pod.UID); set != nil {
		return r.Covers(set.Priority)
	}
	return r.Covers(gang.Priority(pod))
}

// Entitles reports whether the claimant has a right to pod's room, and does not merely wait for it.
func (r *ToEvict) Entitles(pod *corev1.Pod, running *RunningGang) bool {
	isReclaimed := r.Reclaims && r.mayReclaim(pod, running)
	return r.Covers(gang.Priority(pod)) || isReclaimed || r.PodForfeits(pod, running)
}

// CouldEvict is true of every pod that these rights may come to cover, and of some more. It needs nothing but the pod,
// so it stays right while gangs change and time passes.
func (r *ToEvict) CouldEvict(pod *corev1.Pod) bool {
	if r.Covers(gang.Priority(pod)) || r.ReclaimsNow() || !r.DueAt(pod.UID).IsZero() {
		return true
	}
	someGangMayGo := len(r.Forfeits) > 0 || len(r.borrowers) > 0
	return someGangMayGo && source.IsMember(pod)
}

// CausesOf says why each of victims goes. gangOf returns the UID of a member's gang, and "" for any other pod.
func (r *ToEvict) CausesOf(victims []*corev1.Pod, gangOf func(pod types.UID) types.UID) map[types.UID]Cause {
	// A gang that goes with one of its members is told what that member is.
	withOverstayer := sets.New[types.UID]()
	reclaimed := sets.New[types.UID]()
	for _, pod := range victims {
		owner := gangOf(pod.UID)
		if owner != "" && r.Overstays(pod.UID) {
			withOverstayer.Insert(owner)
		}
		if r.Reclaims && !r.Covers(gang.Priority(pod)) {
			reclaimed.Insert(cmp.Or(owner, pod.UID))
		}
	}
	causes := make(map[types.UID]Cause, len(victims))
	for _, pod := range victims {
		owner := gangOf(pod.UID)
		switch {
		case r.Overstays(pod.UID), withOverstayer.Has(owner):
			causes[pod.UID] = Overstayed
		case r.Forfeits[owner] != "":
			causes[pod.UID] = r.Forfeits[owner]
		case reclaimed.Has(cmp.Or(owner, pod.UID)):
			causes[pod.UID] = Reclaimed
		default:
			causes[pod.UID] = Preempted
		}
	}
	return causes
}
