package hold

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// MaxBorrowerGrace is the longest grace period with which a pod may borrow. A lender has to wait it out.
const MaxBorrowerGrace = 5 * time.Minute

// Terms is what others have to know about the owner of room that is lent. They never change.
type Terms struct {
	// Evicts says whom the owner evicts once that lets it start.
	Evicts rights.ByPriority
	// Nodes are those that the owner could use. No gang after it ages on them, if it holds room where that gang could run.
	Nodes sets.Set[string]
}

// Pledge is what a claimant offers in return for held room. The zero value borrows nothing.
type Pledge struct {
	// StopsQuickly is set if no pod of the claimant takes long to leave once it is evicted.
	StopsQuickly bool
	// EndsBy is when the claimant will have ended if it starts at MadeAt, or zero if that is not known.
	EndsBy, MadeAt time.Time
	// TopPriority is the highest among its pods. It takes a higher one to evict all of them.
	TopPriority int32
	// Guaranteed is set if it is within its Team's guarantee. No priority is then sure to evict it.
	Guaranteed bool
}

// Loan is held room that one pod uses.
type Loan struct {
	Borrower gang.ID
	// Granted is when the room was lent. Start is when the promise counts from: the bind, which a volume can delay by minutes.
	Granted, Start time.Time
	// Length is how long the pod has promised to run. It is 0 for room that is lent to a lower priority.
	Length time.Duration
	// Surplus is set if the pod's gang had its minimum without it.
	Surplus bool
}

// StopsQuickly reports whether pod's grace period lets it borrow.
func StopsQuickly(pod *corev1.Pod) bool {
	return gang.GracePeriod(pod) <= MaxBorrowerGrace
}

// PledgeOf returns the pledge of a plain pod that would start now.
func PledgeOf(pod *corev1.Pod, now time.Time) Pledge {
	return Pledge{StopsQuickly: StopsQuickly(pod), EndsBy: gang.EndOf(pod, time.Time{}, now), MadeAt: now, TopPriority: gang.Priority(pod)}
}

// LendsTo reports whether the room of h may be used, on that pledge, without a delay to the owner.
func (h *Hold) LendsTo(p Pledge) bool {
	if !h.Purpose.Lent() || !p.StopsQuickly {
		return false
	}
	isEvictable := !p.Guaranteed && h.Terms.Evicts.Covers(p.TopPriority)
	return h.EndsInTime(p) || isEvictable
}

// EndsInTime reports whether the pledge is to have ended when the owner needs its room. Room is not lent
// beyond the end of the hold, or one job that promises years would let every other pass the owner.
func (h *Hold) EndsInTime(p Pledge) bool {
	return !p.EndsBy.IsZero() && !p.EndsBy.After(h.From) && !p.EndsBy.After(h.Until)
}

// leavesMoreThan reports whether h leaves others more than old did, which held the same room for the same purpose.
func (h *Hold) leavesMoreThan(old *Hold) bool {
	if !h.Purpose.Lent() {
		return false
	}
	beginsToPreempt := h.Terms.Evicts.Preempts && !old.Terms.Evicts.Preempts
	awaitsMore := slices.ContainsFunc(h.Awaited, func(pod types.UID) bool { return !slices.Contains(old.Awaited, pod) })
	return h.From.After(old.From) || beginsToPreempt || awaitsMore
}
