package queue

import (
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// history is what a gang's runs have left behind, and bears on its next start.
type history struct {
	age         age
	growth      growth
	restart     restart
	failures    failures
	runsAtLimit RunsAtLimit
	// inherited is set if the run was under way when this replica took over, so that its binds may be unfinished.
	inherited bool
}

// noteRelease is for members that are about to bind.
func (h *history) noteRelease(slots []plan.Slot, beginsRun, surplus bool, turn time.Time) {
	h.age.noteRelease(slots, beginsRun, turn)
	if !surplus {
		h.restart = restart{goneAt: h.restart.goneAt}
		h.failures.followOn = false
	}
}

// noteLimitReached is for a run that has ended as planned. Others have counted on that, so members that fail over it change nothing.
func (h *history) noteLimitReached() {
	h.restart.outOfTime = true
	h.forfeitAge()
}

// forfeitAge sends the gang's next run to the end of the line.
func (h *history) forfeitAge() { h.age = age{} }

// loss says how a member has left its node before its time.
type loss struct {
	// failed is set if it has failed, been disrupted or lost its node. Otherwise it has merely been deleted.
	failed bool
	// evicted is set if a scheduler has evicted it, and borrowed if it ran in borrowed room.
	evicted, borrowed bool
}

// noteLoss is for a member that has left its node before its time. The gang's quorum does not show that yet.
func noteLoss(e *entry, l loss, now time.Time) {
	if l.failed || l.evicted || e.FollowsWorkload {
		e.history.age.noteInterruption(e.began(), now)
	}
	r := &e.history.restart
	repair := e.Policy.Repair
	// The controller's time for repair may end a little before ours.
	timeIsUp := !r.lostAt.IsZero() && now.Sub(r.lostAt) >= repair-repair/10
	deletesGroup := e.Policy.MemberLossPolicy == schedulingv1alpha1.MemberLossDeleteGroup && !e.growing() && e.quorum.Need() > 0 && timeIsUp && !l.failed
	// A borrower's next run would have its room with no promise.
	if deletesGroup || l.evicted || l.borrowed {
		r.tornDown = true
	}
	// A deletion is a step of a restart if it follows a failure, or if the gang's groups would have followed a workload that was stopping.
	if l.failed || e.FollowsWorkload || now.Sub(r.lostAt) < repair {
		r.lostAt = now
	} else {
		r.lostAt = time.Time{}
	}
}

// noteProgress forgets what no longer bears on a gang that has stopped, or has its minimum again.
func noteProgress(e *entry) {
	switch {
	case !e.Running():
		forgetProgress(e)
	case e.Intact():
		e.history.age.interrupted = time.Time{}
		e.history.restart.tornDown = false
		e.history.restart.outOfTime = false
		for _, g := range e.groups {
			g.had = nil
		}
		if !e.Growing() && !e.growing() {
			e.history.growth = growth{}
		}
	}
}

func forgetProgress(e *entry) {
	e.history.inherited = false
	for _, g := range e.groups {
		g.heldDevices = nil
		g.had = nil
	}
}

// growth is the age of the members that a running gang asks for on top of those that it has had. Their own arrival does not
// show that: one of them may have stood in for a lost member, whose replacement has then taken its place among them.
type growth struct {
	since time.Time
	// size is the sum of the gang's minMember for which it has waited that long.
	size int
}

// waitingSince returns the time by which growth waits whose members were complete at the given time, and remembers it.
func (g *growth) waitingSince(e *entry, completeAt time.Time) time.Time {
	if size := sizeOf(e); size > g.size {
		*g = growth{size: size}
	}
	g.since = gang.Earliest(g.since, completeAt)
	return g.since
}

func sizeOf(e *entry) (size int) {
	for _, group := range e.Groups {
		size += group.MinMember
	}
	return size
}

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

func (r *restart) noteSuccess() { r.lostAt = time.Time{} }

// noteEarlierLoss is for a member that was lost before this replica took over.
func (r *restart) noteEarlierLoss(at time.Time) { r.lostAt = gang.Latest(r.lostAt, at) }
