package report

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// reasonTooLarge replaces Unschedulable on a member whose gang has outgrown [gang.MaxMembers].
const reasonTooLarge = "GangTooLarge"

// reasonsThatNoNodeHelps stay on a member's pod. Any other becomes Unschedulable there, for autoscalers.
var reasonsThatNoNodeHelps = []string{corev1.PodReasonSchedulerError, queue.ReasonExceedsQuota, schedulingv1alpha1.ReasonExceedsTeamMax, schedulingv1alpha1.ReasonRunLimitReached}

// Notice is what one pending member is told.
type Notice struct {
	Pod *corev1.Pod
	// Event, unless zero, is the Event to record.
	Event gang.Diagnosis
	// Status, unless zero, is what the pod's status should say.
	Status PodStatus
}

// PodStatus is what a pending member's own status says: its PodScheduled condition and its nominated node.
type PodStatus struct {
	gang.Diagnosis
	Node string
}

// StatusOf reads pod's status. What the API server writes about a scheduling gate is left out.
func StatusOf(pod *corev1.Pod) PodStatus {
	status := PodStatus{Node: pod.Status.NominatedNodeName}
	if c := gang.Condition(pod, corev1.PodScheduled, corev1.ConditionFalse); c != nil && c.Reason != corev1.PodReasonSchedulingGated {
		status.Diagnosis = gang.Diagnosis{Reason: c.Reason, Message: c.Message}
	}
	return status
}

// means ignores the message. Keeping that current would cost a write for each member whenever a number in it changes.
func (s PodStatus) means(other PodStatus) bool {
	return s.Reason == other.Reason && s.Node == other.Node
}

// told is what a member's pod was last asked to say, and the reason of its last Event.
type told struct {
	status    PodStatus
	lastEvent string
}

// members holds what members have been told, by their UIDs.
type members map[types.UID]told

// toldTo goes by the pod's own status for a member that this process has not told anything, so that a new leader does not repeat the last.
func (ms members) toldTo(pod *corev1.Pod) told {
	if last, known := ms[pod.UID]; known {
		return last
	}
	status := StatusOf(pod)
	return told{status: status, lastEvent: status.Reason}
}

// follow takes in a new version of a member. It reports whether someone else has changed its status: an earlier leader
// whose write came late, or kube-scheduler, which nominates a member that has PreBind work.
func (ms members) follow(before, pod *corev1.Pod) (overwritten bool) {
	status := StatusOf(pod)
	last := ms.toldTo(before)
	if status.means(StatusOf(before)) || status.means(last.status) {
		return false
	}
	last.status = status
	ms[pod.UID] = last
	return true
}

// notices returns what a gang's pending members have not been told yet, and counts it as told.
// inheritedReason, unless empty, is that of the Events which the last leader has recorded.
func (ms members) notices(state *queue.GangState, inheritedReason string) (notices []Notice) {
	secured := securedHolds(state.Holds)
	for _, group := range state.Groups {
		diagnosis := cmp.Or(group.Shortage, fullDiagnosis(state))
		for _, pod := range group.Pending {
			last := ms.toldTo(pod)
			if last.lastEvent != "" {
				last.lastEvent = cmp.Or(inheritedReason, last.lastEvent)
			}
			notice := Notice{Pod: pod}
			if status := podStatus(state.HasQuorum, diagnosis, last.status, secured[pod.UID]); !status.means(last.status) {
				last.status = status
				notice.Status = status
			}
			if diagnosis.Reason != last.lastEvent {
				last.lastEvent = diagnosis.Reason
				notice.Event = diagnosis
			}
			ms[pod.UID] = last
			if notice != (Notice{Pod: pod}) {
				notices = append(notices, notice)
			}
		}
	}
	return notices
}

// securedHolds returns, by member, the hold by which it has room. Room that a gang has gathered or aged for is of no use
// until it has the rest, and an autoscaler has to provide that for all of it.
func securedHolds(holds []*hold.Hold) map[types.UID]*hold.Hold {
	secured := map[types.UID]*hold.Hold{}
	for _, h := range holds {
		isBest := secured[h.Pod.UID] == nil || h.Purpose == hold.Preemption
		if h.Free && h.Purpose.Firm() && isBest {
			secured[h.Pod.UID] = h
		}
	}
	return secured
}

// podStatus returns what a member's pod should say. secured is the hold by which it has room, or nil.
func podStatus(hasQuorum bool, diagnosis gang.Diagnosis, last PodStatus, secured *hold.Hold) PodStatus {
	status := PodStatus{Diagnosis: diagnosis}
	switch {
	case !hasQuorum && last == PodStatus{}:
		// An autoscaler must not add nodes for a gang that could not start on them, so the status of
		// its members is written only to take an earlier one back.
		return PodStatus{}
	case !hasQuorum:
		if status.Reason == schedulingv1alpha1.ReasonUnschedulable {
			status.Reason = reasonTooLarge
		}
	case secured != nil:
		status.Reason = schedulingv1alpha1.ReasonReserving
		// Autoscalers pass over a nominated pod and then count its room as free, so it is nominated no longer than it has to be.
		if secured.Purpose == hold.Preemption {
			status.Node = secured.Node()
		}
	case !slices.Contains(reasonsThatNoNodeHelps, diagnosis.Reason):
		status.Reason = corev1.PodReasonUnschedulable
	}
	return status
}
