package trial

import (
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// follower is the last member's cycle, for as long as it can be told of every change to the snapshot. Its zero value is none.
type follower struct {
	cycle  *cycles.Cycle
	shape  gang.Shape
	heldAs hold.Purpose
}

// isLike tells a member from a placeholder of its shape, because only a placeholder may count on other placeholders.
func (f follower) isLike(member plan.Candidate) bool {
	return f.shape == member.Shape && f.heldAs == member.HeldAs
}

// BeginMember is like [Trial.Begin], but carries on from the last member's PreFilter where that gives the same result.
func (t *Trial) BeginMember(member plan.Candidate) *cycles.Cycle {
	if last := t.follower; last.cycle != nil && last.isLike(member) {
		if cycle := last.cycle.HandOn(member.Pod); cycle != nil {
			return cycle
		}
	}
	cycle := t.Begin(member.Pod)
	t.follower = follower{}
	follows := cycle.StartFollowing()
	if follows {
		t.follower = follower{cycle, member.Shape, member.HeldAs}
		t.OnRollback(func() { t.follower = follower{} })
	}
	return cycle
}

// tellFollower passes on that a pod has come or gone, and the opposite at a rollback. If the follower cannot follow that, it is dropped.
func (t *Trial) tellFollower(pod fwk.PodInfo, added, canFollow bool) {
	cycle := t.follower.cycle
	if cycle == nil || !canFollow {
		t.follower = follower{}
		return
	}
	do := cycle.NoteAdded
	undo := cycle.NoteRemoved
	if !added {
		do, undo = undo, do
	}
	node, _ := t.Cluster.Node(pod.GetPod().Spec.NodeName)
	t.Note(do(t.Ctx, pod, node))
	t.OnRollback(func() { t.Note(undo(t.Ctx, pod, node)) })
}
