package podgroup

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// conditionValue is the part of a condition that does not depend on its past. The zero value says nothing.
type conditionValue struct {
	status          metav1.ConditionStatus
	reason, message string
}

func waitingFor(d gang.Diagnosis) conditionValue {
	return conditionValue{metav1.ConditionFalse, d.Reason, d.Message}
}

func (v conditionValue) withForeign(members int) conditionValue {
	if members > 0 {
		v.message += fmt.Sprintf("; members that name another scheduler: %d", members)
	}
	return v
}

// countedAre is [gang.Counted] with its verb: "1 member is" or "2 members are".
func countedAre(n int, noun string) string {
	if n == 1 {
		return gang.Counted(n, noun) + " is"
	}
	return gang.Counted(n, noun) + " are"
}

// more returns "1 more" or "2 more", with the words that agree with it.
func more(n int, singular, plural string) string {
	if n == 1 {
		return "1 more " + singular
	}
	return fmt.Sprintf("%d more %s", n, plural)
}

// degradedBy returns what the Degraded condition says, or zero unless that is true.
func degradedBy(conditions []metav1.Condition) gang.Diagnosis {
	if c := meta.FindStatusCondition(conditions, schedulingv1alpha1.ConditionDegraded); c != nil && c.Status == metav1.ConditionTrue {
		return gang.Diagnosis{Reason: c.Reason, Message: c.Message}
	}
	return gang.Diagnosis{}
}

// isLoss is true of the reasons for which a group is degraded after it has lost members.
func isLoss(reason string) bool { return reason != "" && !isTrouble(reason) }

// updateConditions returns a copy of old with the two values in it. Conditions of other types stay.
func updateConditions(old []metav1.Condition, scheduled, degraded conditionValue, generation int64, now time.Time) []metav1.Condition {
	conditions := slices.Clone(old)
	set := func(conditionType string, v conditionValue) {
		if v.status == "" {
			meta.RemoveStatusCondition(&conditions, conditionType)
			return
		}
		meta.SetStatusCondition(&conditions, metav1.Condition{
			Type: conditionType, Status: v.status, Reason: v.reason, Message: gang.Truncate(v.message),
			ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now),
		})
	}
	if degraded.status == "" && scheduled.status == metav1.ConditionTrue && meta.FindStatusCondition(old, schedulingv1alpha1.ConditionDegraded) != nil {
		degraded = conditionValue{metav1.ConditionFalse, schedulingv1alpha1.ReasonRecovered, "the group has its minimum again"}
	}
	set(schedulingv1alpha1.ConditionScheduled, scheduled)
	set(schedulingv1alpha1.ConditionDegraded, degraded)
	return conditions
}
