package host

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/feed"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Hooks is how the scheduler calls the engine.
type Hooks interface {
	// Lead is called on the scheduling goroutine before its first cycle, so only on the replica that has the Lease.
	Lead() error
	// AttemptGang is called on the scheduling goroutine when the ticket comes up. It returns the members to commit, or nil.
	AttemptGang() *Commit
	// Preempt is called on the scheduling goroutine for a plain pod that fits nowhere. It returns the node that
	// its victims are leaving, or "" to leave that to kube-scheduler.
	Preempt(ctx context.Context, pod *corev1.Pod, claimant hold.Claimant) (node string, err error)
	// ChoseVictim is called for each victim that kube-scheduler's own preemption has chosen.
	ChoseVictim(preemptor gang.ID, victim *corev1.Pod)

	feed.Observer
	// Observe shows a change that could help a pod that was refused. The scheduler's cache has it already.
	Observe(event hints.ClusterEvent)

	// Unreserved is called before the cache lets go of a committed member, so that its room is never unguarded.
	Unreserved(member *corev1.Pod)
	// Returned replaces the scheduler's failure handler for members. They never go back to its queue.
	Returned(member *corev1.Pod, status *fwk.Status)

	// Placed is called for a plain pod that has been given a node, thanks to the room of the lent holds if there are any.
	Placed(pod *corev1.Pod, pledge hold.Pledge, lent []*hold.Hold)
	// NotBound is called for one whose cycle has failed. If no node took it, waitsFor has those that could, and is otherwise nil.
	// It has waited since the given time.
	NotBound(pod *corev1.Pod, waitsFor *plan.Pool, since time.Time)

	// EndOf returns when a pod that has a node will have ended, or zero if that is not known.
	EndOf(pod *corev1.Pod, now time.Time) time.Time
	// Holds returns the holds as they are now.
	Holds() hold.Set
	// InGang reports whether a pod is a member of a group that exists.
	InGang(pod types.UID) bool
	// Writer returns what paces the binds of members and records their Events.
	Writer() *apiwriter.Writer
}
