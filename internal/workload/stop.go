package workload

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// maxStopMessage is the length that the CRDs allow.
const maxStopMessage = 512

// conditions is a workload's status.conditions.
type conditions []condition

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Since   string `json:"lastTransitionTime"`
}

// firstTrue returns the first condition of one of the types that is true, or nil.
func (cs conditions) firstTrue(types ...string) *condition {
	for i, c := range cs {
		if c.Status == string(metav1.ConditionTrue) && slices.Contains(types, c.Type) {
			return &cs[i]
		}
	}
	return nil
}

func (cs conditions) anyTrue(types ...string) bool { return cs.firstTrue(types...) != nil }

// stop returns why a workload has stopped, or nil. suspend is what its spec says, and the types are those by which it says that it has ended.
func (cs conditions) stop(suspend bool, succeeded, failed []string) *schedulingv1alpha1.Stop {
	switch end := cs.firstTrue(slices.Concat(succeeded, failed)...); {
	case end != nil && slices.Contains(failed, end.Type):
		return end.stop(schedulingv1alpha1.StopFailed)
	case end != nil:
		return end.stop(schedulingv1alpha1.StopSucceeded)
	case suspend:
		return cs.suspension()
	}
	return nil
}

// suspension is for a workload whose spec asks for one. Its status may have yet to say so.
func (cs conditions) suspension() *schedulingv1alpha1.Stop {
	if c := cs.firstTrue("Suspended", "RayClusterSuspended"); c != nil {
		return c.stop(schedulingv1alpha1.StopSuspended)
	}
	return newStop(schedulingv1alpha1.StopSuspended, "", "")
}

func (c *condition) stop(reason schedulingv1alpha1.StopReason) *schedulingv1alpha1.Stop {
	return newStop(reason, explained(c.Reason, c.Message), c.Since)
}

// explained joins a reason and its message. Either may be empty.
func explained(reason, message string) string {
	if reason == "" || message == "" {
		return reason + message
	}
	return reason + ": " + message
}

// newStop takes what a workload's status says, and leaves out what a group could not store.
func newStop(reason schedulingv1alpha1.StopReason, message, since string) *schedulingv1alpha1.Stop {
	stop := &schedulingv1alpha1.Stop{Reason: reason, Message: strings.ToValidUTF8(message[:min(len(message), maxStopMessage)], "")}
	if at, err := time.Parse(time.RFC3339, since); err == nil && at.Unix() > 0 && at.UTC().Year() <= 9999 {
		stop.Time = new(metav1.Unix(at.Unix(), 0))
	}
	return stop
}

// scaledToZero is the stop of a workload that wants no pod.
func scaledToZero() *schedulingv1alpha1.Stop {
	return newStop(schedulingv1alpha1.StopSuspended, "it is scaled to 0", "")
}
