package queue

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// reasonTooLarge replaces Unschedulable on a member whose gang has outgrown [gang.MaxMembers].
const reasonTooLarge = "GangTooLarge"

// Notice is news for one pending member.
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

// StatusOf reads pod's status.
func StatusOf(pod *corev1.Pod) PodStatus {
	status := PodStatus{Node: pod.Status.NominatedNodeName}
	if c := gang.Condition(pod, corev1.PodScheduled, corev1.ConditionFalse); c != nil {
		status.Diagnosis = gang.Diagnosis{Reason: c.Reason, Message: c.Message}
	}
	return status
}

// means ignores the message. Keeping that current would cost a write for each member whenever a number in it changes.
func (s PodStatus) means(other PodStatus) bool {
	return s.Reason == other.Reason && s.Node == other.Node
}

// notices returns what the gang's pending members have not been told yet, and counts it as told. holds are the gang's.
func (e *entry) notices(holds []*hold.Hold) (notices []Notice) {
	// Room that a gang has gathered or aged for is of no use until it has the rest, and an autoscaler has to provide that for all of it.
	rooms := map[types.UID]*hold.Hold{}
	for _, h := range holds {
		if h.Free && h.Kind.Firm() && (rooms[h.Pod.UID] == nil || h.Kind == hold.Preemption) {
			rooms[h.Pod.UID] = h
		}
	}
	for i, g := range e.groups {
		diagnosis := e.fullDiagnosis()
		if !e.quorum.Met() {
			diagnosis = e.quorum.SeenFrom(e.Groups[i], e.quorum.Groups[i])
		}
		for _, m := range g.where((*member).pending) {
			notice := Notice{Pod: m.pod}
			if status := e.podStatus(m, diagnosis, rooms[m.pod.UID]); !status.means(m.status) {
				m.status = status
				notice.Status = status
			}
			if diagnosis.Reason != m.lastEvent {
				m.lastEvent = diagnosis.Reason
				notice.Event = diagnosis
			}
			if notice != (Notice{Pod: m.pod}) {
				notices = append(notices, notice)
			}
		}
	}
	return notices
}

// podStatus returns what m's pod should say. room is the hold by which it has room, or nil.
func (e *entry) podStatus(m *member, diagnosis gang.Diagnosis, room *hold.Hold) PodStatus {
	status := PodStatus{Diagnosis: diagnosis}
	switch {
	case !e.quorum.Met() && m.status == PodStatus{}:
		// An autoscaler must not add nodes for a gang that could not start on them, so the status of
		// its members is written only to take an earlier one back.
		return PodStatus{}
	case !e.quorum.Met():
		if status.Reason == schedulingv1alpha1.ReasonUnschedulable {
			status.Reason = reasonTooLarge
		}
	case room != nil:
		status.Reason = schedulingv1alpha1.ReasonReserving
		// Autoscalers pass over a nominated pod and then count its room as free, so it is nominated no longer than it has to be.
		if room.Kind == hold.Preemption {
			status.Node = room.Node()
		}
	case diagnosis.Reason != corev1.PodReasonSchedulerError && diagnosis.Reason != ReasonExceedsQuota:
		status.Reason = corev1.PodReasonUnschedulable
	}
	return status
}
