package report

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// Report is what the scheduler's part of a gang's status should say.
type Report struct {
	Gang gang.Ref
	UID  types.UID
	// Status is nil if there is nothing to say. Waiting is zero then, too.
	Status  *schedulingv1alpha1.SchedulerStatus
	Waiting schedulingv1alpha1.WaitingStatus
}

func (r *Report) says(status *schedulingv1alpha1.SchedulerStatus, waiting schedulingv1alpha1.WaitingStatus) bool {
	return equality.Semantic.DeepEqual(r.Status, status) && equality.Semantic.DeepEqual(r.Waiting, waiting)
}

// reportOf returns what a gang's status should say, given what it has said so far.
func reportOf(state *queue.GangState, s *story) Report {
	report := Report{Gang: state.Gang.Ref, UID: state.Gang.UID}
	status := statusOf(state.Gang, &state.Durable)
	status.HeldNodes, status.HeldNodeCount = heldNodesOf(state.Held, state.Occupied)
	if state.LacksRoom && state.Diagnosis.Reason != "" {
		report.Waiting = waitingStatusOf(state)
		status.Reason = state.Diagnosis.Reason
		status.Message = gang.Truncate(messageOf(state, report.Waiting, s))
		status.UnplaceableMember = state.Unplaceable
	} else if state.Preparing != "" {
		status.Reason = schedulingv1alpha1.ReasonPreparing
		status.Message = gang.Truncate(state.Preparing)
	}
	if !equality.Semantic.DeepEqual(status, &schedulingv1alpha1.SchedulerStatus{}) {
		report.Status = status
	}
	return report
}

// isToldInFull is false for a gang far back in the line. What that is told seldom changes, so that one start
// costs a few dozen writes however long the line is.
func isToldInFull(state *queue.GangState) bool {
	return state.Place.Front || state.Diagnosis.Reason != schedulingv1alpha1.ReasonUnschedulable
}

func waitingStatusOf(state *queue.GangState) schedulingv1alpha1.WaitingStatus {
	waiting := schedulingv1alpha1.WaitingStatus{
		QueuePosition: gang.APICount(state.Place.Position),
		Priority:      new(state.Key.Priority),
	}
	if isToldInFull(state) {
		waiting.ExpectedStartTime = apiTime(state.Place.Outlook.Start)
		for _, blocker := range state.Place.Outlook.BlockedBy {
			waiting.BlockedBy = append(waiting.BlockedBy, blocker.ReferenceIn(state.Gang.Namespace))
		}
	}
	return waiting
}

func messageOf(state *queue.GangState, waiting schedulingv1alpha1.WaitingStatus, s *story) string {
	last := s.published
	sameReason := last.Status != nil && last.Status.Reason == state.Diagnosis.Reason
	switch {
	case isToldInFull(state):
		return fullDiagnosis(state).Message
	case sameReason && s.publishedObstacles == state.Place.Obstacles && equality.Semantic.DeepEqual(last.Waiting, waiting):
		return last.Status.Message
	case len(state.Place.Holders) > 0:
		return state.Diagnosis.Message + "; room is held for gangs ahead of it"
	}
	return state.Diagnosis.Message
}

// fullDiagnosis returns the gang's diagnosis, with the first gang that holds room in its way, and why it stands where it does.
func fullDiagnosis(state *queue.GangState) gang.Diagnosis {
	d := state.Diagnosis
	if holders := state.Place.Holders; len(holders) > 0 {
		d.Message += "; room is held for " + holders[0].DescribeTo(state.Gang.Namespace)
	}
	if state.Sharing != "" {
		d.Message += "; " + state.Sharing
	}
	return d
}
