package queue

import (
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// restart tells a gang whose operator replaces all its members from one that is torn down. It keeps its room in the first case.
type restart struct {
	// lostAt is when a member was last lost that is going to be replaced. It is zero if the last one is not.
	lostAt time.Time
	// goneAt is when the pod of a lost member last ceased to exist.
	goneAt time.Time
	// tornDown is set from a preemption, a deletion under DeleteGroup or a loss in borrowed room, until the gang is whole again.
	tornDown bool
	// outOfTime is set from when a member reaches its activeDeadlineSeconds, for as long.
	outOfTime bool
}

// underWay is for a gang that no longer runs. It reports whether the room of its lost members stays held.
func (r *restart) underWay() bool { return !r.lostAt.IsZero() && !r.tornDown && !r.outOfTime }

// noteLoss is for a member that was on a node and has failed or been deleted. The gang's quorum does not show that yet.
// A deletion is a step of a restart if it follows a failure, or if the gang's groups would have followed a workload that was stopping.
func (e *entry) noteLoss(failed bool, now time.Time) {
	r := &e.restart
	repair := e.Policy.Repair
	// The controller's time for repair may end a little before ours.
	timeIsUp := !r.lostAt.IsZero() && now.Sub(r.lostAt) >= repair-repair/10
	if !failed && timeIsUp && e.quorum.Need() > 0 && e.Policy.MemberLossPolicy == schedulingv1alpha1.MemberLossDeleteGroup {
		r.tornDown = true
	}
	if failed || e.FollowsWorkload || now.Sub(r.lostAt) < repair {
		r.lostAt = now
	} else {
		r.lostAt = time.Time{}
	}
}
