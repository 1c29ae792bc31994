package hold

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// MaxBorrowerGrace is the longest grace period with which a pod may borrow. A lender has to wait it out.
const MaxBorrowerGrace = 5 * time.Minute

// Terms is what others have to know about an ageing gang. They never change.
type Terms struct {
	// NeededAt is when the gang expects to start, or zero if it cannot tell.
	NeededAt time.Time
	// Preempts is set if the gang evicts pods of lower priority once that lets it start.
	Preempts bool
	// Nodes are those that the gang could use. No gang after it ages on them, if it holds room where that gang could run.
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
}

// StopsQuickly reports whether pod's grace period lets it borrow.
func StopsQuickly(pod *corev1.Pod) bool {
	return gang.GracePeriod(pod) <= MaxBorrowerGrace
}

// PledgeOf returns the pledge of a plain pod that would start now.
func PledgeOf(pod *corev1.Pod, now time.Time) Pledge {
	return Pledge{StopsQuickly: StopsQuickly(pod), EndsBy: gang.EndOf(pod, time.Time{}, now), MadeAt: now, TopPriority: gang.Priority(pod)}
}

// LendsTo reports whether the room of h may be used, on that pledge, without a delay to the holder.
func (h *Hold) LendsTo(p Pledge) bool {
	return h.Terms != nil && p.StopsQuickly && (h.EndsInTime(p) || h.Terms.Preempts && p.TopPriority < h.Precedence.Priority)
}

// EndsInTime reports whether the pledge is to have ended when the holder of the ageing hold h needs its room. Room is
// not lent beyond the end of the hold, or one job that promises years would let every other pass the holder.
func (h *Hold) EndsInTime(p Pledge) bool {
	return !p.EndsBy.IsZero() && !p.EndsBy.After(h.Terms.NeededAt) && !p.EndsBy.After(h.Until)
}

// LendsMore reports whether t would lend to some pledge to which old would not.
func (t *Terms) LendsMore(old *Terms) bool {
	return t != nil && (old == nil || t.NeededAt.After(old.NeededAt) || t.Preempts && !old.Preempts)
}
