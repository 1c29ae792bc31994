package grouper

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// arrivalTolerance is how long a gang may wait for its members before its user is told. They usually all come sooner.
const arrivalTolerance = 5 * time.Second

// eventDraft is an Event for a workload, before it is known whether that has been recorded already.
type eventDraft struct {
	gang.Diagnosis
	// subject is what it is about. There is a new Event when a subject's state changes.
	subject, state string
	// resolved is set if the subject is in order. Such an Event is recorded only after another about the same subject.
	resolved bool
}

func draftsOfProblems(problems []workload.Problem) (drafts []eventDraft) {
	for _, problem := range problems {
		drafts = append(drafts, eventDraft{Diagnosis: gang.Diagnosis(problem), subject: problem.Message, state: problem.Reason})
	}
	return drafts
}

// draftsOfGangs returns the state of each gang. postponed is set if one is left out because its members may still be arriving.
func draftsOfGangs(w *workload.Workload, have groups, pods map[Pod]int, now time.Time) (drafts []eventDraft, postponed bool) {
	add := func(kind string, group metav1.Object, conditions []metav1.Condition) {
		c := meta.FindStatusCondition(conditions, schedulingv1alpha1.ConditionScheduled)
		if c == nil || len(pods) == 0 {
			return
		}
		draft := eventDraft{
			Diagnosis: gang.Diagnosis{Reason: c.Reason, Message: about(kind+" "+group.GetName(), c.Message)},
			subject:   string(group.GetUID()), state: c.Reason + c.LastTransitionTime.String(), resolved: c.Status == metav1.ConditionTrue,
		}
		if c.Reason == schedulingv1alpha1.ReasonWaitingForMembers || c.Reason == schedulingv1alpha1.ReasonWaitingForGangGroup {
			if now.Sub(c.LastTransitionTime.Time) < arrivalTolerance {
				postponed = true
				return
			}
			// The cause may show only later, and the message changes seldom.
			draft.state += c.Message
		}
		drafts = append(drafts, draft)
		waitsInLine := c.Reason == schedulingv1alpha1.ReasonUnschedulable || c.Reason == schedulingv1alpha1.ReasonReserving
		if waitsInLine && w.DeadlineSeconds > 0 {
			drafts = append(drafts, draftOfDeadline(w))
		}
	}
	for _, gg := range have.gangGroups {
		add(source.KindGangGroup, gg, gg.Status.Conditions)
	}
	for _, pg := range have.podGroups {
		if pg.Spec.GangGroup == nil {
			add(source.KindPodGroup, pg, pg.Status.Conditions)
		}
	}
	return drafts, postponed
}

// about puts the name of a group before its message, unless that begins with it.
func about(group, message string) string {
	if strings.HasPrefix(message, group+" ") {
		return message
	}
	return group + ": " + message
}

// draftOfDeadline is for a workload that has a deadline of its own, and a gang that waits.
func draftOfDeadline(w *workload.Workload) eventDraft {
	message := fmt.Sprintf("activeDeadlineSeconds (%d) also runs while the gang waits, and can end the job before its pods start; "+
		"to limit only the time that they run, move the field to the pod template", w.DeadlineSeconds)
	return eventDraft{Diagnosis: gang.Diagnosis{Reason: workload.ReasonDeadlineRuns, Message: message}, subject: message, state: workload.ReasonDeadlineRuns}
}
