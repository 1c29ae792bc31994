package podgroup

import (
	"fmt"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// causeOf says how a member was lost.
func causeOf(m *gang.Member) gang.Diagnosis {
	if m.Disruption.Reason != "" {
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonEvicted, Message: fmt.Sprintf("member %s %s", m.Name, m.DescribeDisruption())}
	}
	if m.RanOutOfTime() {
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonEndedAtLimit, Message: fmt.Sprintf("member %s ended at %s", m.Name, m.Failure.Message)}
	}
	what := "failed"
	switch {
	case m.State == gang.Terminating:
		what = "was deleted"
	case m.Failure.Reason != "":
		// The kubelet gives a reason where it has refused or ended the pod itself.
		what = fmt.Sprintf("failed on node %s (%s)%s", m.Node, m.Failure.Reason, gang.AfterColon(m.Failure.Message))
	}
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonMemberLost, Message: fmt.Sprintf("member %s %s", m.Name, what)}
}

// outOfTime returns the first of the run's members that has ended at its limit, or nil.
func (g *observedGroup) outOfTime() (first *gang.Member) {
	for m := range g.Members.Current() {
		if m.RanOutOfTime() {
			first = gang.FirstBound(first, m)
		}
	}
	return first
}
