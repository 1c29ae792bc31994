package gang

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// ReasonPodGroupNotFound is the reason of members whose PodGroup does not exist.
const ReasonPodGroupNotFound = "PodGroupNotFound"

// holdingPrefix starts the message of a gang for which room is held. The condition's reason
// cannot say so: autoscalers need it to be Unschedulable on each member that has no room yet.
const holdingPrefix = "holding room for "

// Diagnosis says why a gang waits.
type Diagnosis struct {
	Reason, Message string
}

// maxMessageBytes is the most that the note of an Event may have. Conditions keep to it as well.
const maxMessageBytes = 1024

// Bounded cuts a message down to what the API server accepts.
func Bounded(message string) string {
	const ellipsis = "..."
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes-len(ellipsis)], "") + ellipsis
}

// Mark is what a member's own status says: its PodScheduled condition and its nominated node.
type Mark struct {
	Diagnosis
	Node string
}

// says reports whether m is other, but for its message.
func (m Mark) says(other Mark) bool { return m.Reason == other.Reason && m.Node == other.Node }

// MarkOf reads pod's mark.
func MarkOf(pod *corev1.Pod) Mark {
	mark := Mark{Node: pod.Status.NominatedNodeName}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			mark.Diagnosis = Diagnosis{c.Reason, c.Message}
		}
	}
	return mark
}

// Diagnosis returns what the scheduler last wrote about the roster's waiting members: the reason
// Unschedulable or Reserving with its message, or zero if it has not tried them yet.
func (r *Roster) Diagnosis() Diagnosis {
	speaker := r.speaker()
	if speaker == nil {
		return Diagnosis{}
	}
	return MarkOf(speaker.pod).ofGang()
}

// ofGang turns a member's mark back into its gang's diagnosis.
func (m Mark) ofGang() Diagnosis {
	switch {
	case strings.HasPrefix(m.Message, holdingPrefix):
		return Diagnosis{schedulingv1alpha1.ReasonReserving, m.Message}
	case m.Reason == corev1.PodReasonUnschedulable, m.Reason == corev1.PodReasonSchedulerError:
		return Diagnosis{schedulingv1alpha1.ReasonUnschedulable, m.Message}
	}
	return Diagnosis{}
}

// speaker is the one waiting member whose message is kept current. Keeping all of them current
// would cost a write for each member whenever a number in it changes.
func (r *Roster) speaker() (first *member) {
	for _, m := range r.members {
		if m.standing == Waiting && (first == nil || m.pod.Name < first.pod.Name) {
			first = m
		}
	}
	return first
}

// Preempted reports whether a scheduler has evicted pod for one of higher priority.
func Preempted(pod *corev1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget {
			return c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler
		}
	}
	return false
}
