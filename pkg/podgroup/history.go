package podgroup

import (
	"hash/fnv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// history is what became of the members of one PodGroup that were bound and did not succeed.
// A member is lost only on evidence: being absent is not enough.
type history struct {
	// started is set once a member has been bound.
	started bool
	// unexplained counts those that went unseen, and may have succeeded.
	unexplained int
	// late holds the members that came after the gang had started, until they are bound.
	late sets.Set[types.UID]
	// goneAt is when the pod of a lost member last ceased to exist.
	goneAt time.Time
	loss
}

// loss describes the members that have failed or were deleted since the group last had its minimum, and have not been replaced.
type loss struct {
	lost int
	// byIndex counts them by their Index. Only the tracker uses it.
	byIndex map[int64]int
	// lostAt is when the latest went. Each is given the full time for repair.
	lostAt time.Time
	cause  gang.Diagnosis
	// failed is set if one of them has failed, so that the deletion of the others is no teardown.
	failed bool
	spec   specAtLoss
	// deletion is set once the controller itself has begun to delete members.
	deletion *gangDeletion
	// deleting is set until it has asked for all of those deletions.
	deleting bool
}

// gangDeletion is the deletion of a gang under DeleteGroup. The losses that it causes do not restart the time
// for repair, so a deletion that fails is tried again at once. It is shared, and never changed.
type gangDeletion struct {
	members sets.Set[types.UID]
	cause   gang.Diagnosis
	lostAt  time.Time
}

// specAtLoss is what a group was asked for when it lost a member. A loss is not held against a group that has been
// asked for more since, nor against PodGroups that were not in its gang.
type specAtLoss struct {
	podGroups uint64
	minMember int
}

func specOf(g gang.Gang, podGroup gang.Ref) (spec specAtLoss) {
	hash := fnv.New64a()
	for _, group := range g.Groups {
		_, _ = hash.Write([]byte(group.UID))
		if group.Ref == podGroup {
			spec.minMember = group.MinMember
		}
	}
	spec.podGroups = hash.Sum64()
	return spec
}

// depart records that a member which was bound has left without succeeding. last is its next version,
// or nil if it went without one: by a change of label, or in a gap in the watch.
func (h *history) depart(last *gang.Member, spec specAtLoss, now time.Time) {
	if last != nil && last.CompletedWhileDeleted() {
		return
	}
	if last == nil || last.Phase == corev1.PodSucceeded {
		h.unexplained++
		return
	}
	h.review(spec)
	h.addLost(last.Index, 1)
	h.spec = spec
	if d := h.deletion; d != nil && d.members.Has(last.UID) {
		h.cause = d.cause
		if h.lostAt.IsZero() {
			h.lostAt = d.lostAt
		}
		return
	}
	h.lostAt = now
	h.failed = h.failed || last.State == gang.Failed
	cause := causeOf(last)
	// The first cause stands, as the others usually follow from it. Only an eviction or a limit says more,
	// since a member often crashes while the one that is being stopped is still saving its work.
	saysMore := h.cause.Reason == schedulingv1alpha1.ReasonMemberLost && cause.Reason != schedulingv1alpha1.ReasonMemberLost
	if h.cause.Reason == "" || saysMore {
		h.cause = cause
	}
}

func (l *loss) addLost(index int64, n int) {
	if l.byIndex == nil {
		l.byIndex = map[int64]int{}
	}
	l.byIndex[index] += n
	l.lost += n
}

func (h *history) noteLate(m *gang.Member) {
	if h.late == nil {
		h.late = sets.New[types.UID]()
	}
	h.late.Insert(m.UID)
}

// arrive closes the loss that a member makes good by its bind, also if the group still lacks others. A member replaces
// the lost one of its index. Where that is not known, any member does that was not there when the gang started.
func (h *history) arrive(m *gang.Member) {
	h.started = true
	late := h.late.Has(m.UID)
	h.late.Delete(m.UID)
	switch {
	case m.Index != gang.NoIndex && h.byIndex[m.Index] > 0:
		h.addLost(m.Index, -1)
	case late && h.byIndex[gang.NoIndex] > 0:
		h.addLost(gang.NoIndex, -1)
	default:
		return
	}
	if h.lost == 0 && !h.deleting {
		h.resetLoss()
	}
}

// complete closes the loss of a member that has succeeded after all.
func (h *history) complete(m *gang.Member) {
	if h.byIndex[m.Index] > 0 {
		h.addLost(m.Index, -1)
	}
	if h.lost == 0 && !h.deleting {
		h.resetLoss()
	}
}

// review drops a loss that does not count under spec.
func (h *history) review(spec specAtLoss) {
	outdated := spec.podGroups != h.spec.podGroups || spec.minMember > h.spec.minMember
	if h.lost > 0 && outdated {
		h.resetLoss()
	}
}

func (h *history) resetLoss() { h.loss = loss{} }
