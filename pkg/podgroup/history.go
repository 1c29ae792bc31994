package podgroup

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// history is what the pods that exist no longer tell about one run of a PodGroup.
// A member is lost only on evidence: being absent is not enough.
type history struct {
	schedulingv1alpha1.Departures
	loss
}

// loss describes the members that Departures.Lost counts.
type loss struct {
	// lostAt is when the latest went. Each is given the full time for repair.
	lostAt time.Time
	cause  gang.Diagnosis
	terms  terms
	// clearing is set once the controller itself has begun to delete members.
	clearing *clearing
}

// clearing is the deletion of a gang under DeleteGroup. The losses that it causes do not restart the time
// for repair, so a deletion that fails is tried again at once. It is shared, and never changed.
type clearing struct {
	members sets.Set[types.UID]
	cause   gang.Diagnosis
	lostAt  time.Time
}

// terms is what a group was asked for when it lost a member. A loss is not held against a group that has been
// asked for more since, nor against PodGroups that were not in its gang.
type terms struct {
	podGroups uint64
	minMember int
}

func termsOf(g gang.Gang, group gang.Group) terms {
	hash := fnv.New64a()
	for _, sibling := range g.Groups {
		_, _ = hash.Write([]byte(sibling.PodGroup.UID))
	}
	return terms{podGroups: hash.Sum64(), minMember: group.MinMember()}
}

// depart records that a member which counted as bound or succeeded no longer does.
// last is its next version, or nil if it went without one: by a change of label, or in a gap in the watch.
func (h *history) depart(was gang.Standing, last *corev1.Pod, t terms, now time.Time) {
	switch {
	case was == gang.Succeeded:
		h.CleanedUp++
	case last == nil || last.Status.Phase == corev1.PodSucceeded:
		h.Unexplained++
	default:
		h.lose(last, t, now)
	}
}

func (h *history) lose(pod *corev1.Pod, t terms, now time.Time) {
	h.review(t)
	h.Lost++
	h.terms = t
	if c := h.clearing; c != nil && c.members.Has(pod.UID) {
		h.cause = c.cause
		if h.lostAt.IsZero() {
			h.lostAt = c.lostAt
		}
		return
	}
	h.lostAt = now
	cause := causeOf(pod)
	// The first cause stands, as the others usually follow from it. Only an eviction says more.
	if h.cause.Reason == "" || h.cause.Reason == schedulingv1alpha1.ReasonMemberLost && cause.Reason == schedulingv1alpha1.ReasonEvicted {
		h.cause = cause
	}
}

// review drops a loss that happened on other terms than t.
func (h *history) review(t terms) {
	if h.Lost > 0 && (t.podGroups != h.terms.podGroups || t.minMember > h.terms.minMember) {
		h.forgive()
	}
}

func (h *history) forgive() { h.Lost, h.loss = 0, loss{} }

func causeOf(pod *corev1.Pod) gang.Diagnosis {
	if c := trueCondition(pod, corev1.DisruptionTarget); c != nil {
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonEvicted,
			Message: fmt.Sprintf("member %s was evicted (%s): %s", pod.Name, c.Reason, c.Message)}
	}
	what := "was deleted"
	if pod.DeletionTimestamp == nil {
		what = "failed"
	}
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonMemberLost, Message: fmt.Sprintf("member %s %s", pod.Name, what)}
}

// recall returns a group's history for a controller that has just started: what its status records, plus
// what the pods prove to have happened since. Whatever else has changed is unexplained.
func (v *view) recall(group *groupView, now time.Time) history {
	status, h := group.PodGroup.Status, group.history
	if status.Phase == schedulingv1alpha1.PhaseFinished && group.count(gang.Bound) > 0 {
		return h // A rerun has begun.
	}
	failed := max(group.count(gang.Failed)-status.Failed-h.Lost, 0)
	found := group.count(gang.Bound, gang.Succeeded) + failed + h.CleanedUp + h.Lost + h.Unexplained
	h.CleanedUp += status.Departures.CleanedUp
	h.Unexplained += status.Departures.Unexplained + max(status.Scheduled-found, 0)

	lost := status.Departures.Lost + failed
	if !v.unchangedSince(group.PodGroup) {
		gap := group.minimum() - group.count(gang.Bound, gang.Succeeded) - h.CleanedUp - h.Unexplained - h.Lost
		h.Unexplained += max(min(lost, gap), 0)
		return h
	}
	if lost > 0 {
		h.Lost += lost
		h.loss = loss{lostAt: now, terms: termsOf(v.Gang, group.Group), cause: group.recalledCause()}
	}
	return h
}

// unchangedSince reports whether pg's status still describes this gang: same specs, and no member bound later.
// Such a member may have replaced the lost one, while a third succeeded and was cleaned up unseen.
func (v *view) unchangedSince(pg *schedulingv1alpha1.PodGroup) bool {
	scheduled := meta.FindStatusCondition(pg.Status.Conditions, schedulingv1alpha1.ConditionScheduled)
	if scheduled == nil || pg.Status.ObservedGeneration != pg.Generation {
		return false
	}
	if gg := v.GangGroup; gg != nil && gg.Status.ObservedGeneration != gg.Generation {
		return false
	}
	return !slices.ContainsFunc(v.groups, func(group *groupView) bool {
		return slices.ContainsFunc(group.pods, func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName != "" && !boundAt(pod).Before(scheduled.LastTransitionTime.Time)
		})
	})
}

func (g *groupView) recalledCause() gang.Diagnosis {
	if conditions := g.PodGroup.Status.Conditions; meta.IsStatusConditionTrue(conditions, schedulingv1alpha1.ConditionDegraded) {
		degraded := meta.FindStatusCondition(conditions, schedulingv1alpha1.ConditionDegraded)
		return gang.Diagnosis{Reason: degraded.Reason, Message: withoutOutlook(degraded.Message)}
	}
	if i := slices.IndexFunc(g.pods, func(pod *corev1.Pod) bool { return standing(pod) == gang.Failed }); i >= 0 {
		return causeOf(g.pods[i])
	}
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonMemberLost, Message: "a member was lost"}
}
