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
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// Hooks is how the scheduler calls the engine.
type Hooks interface {
	// Lead is called on the scheduling goroutine before its first cycle, so only on the replica that has the Lease.
	Lead() error
	// AttemptGang is called on the scheduling goroutine when the ticket comes up.
	AttemptGang()
	// Preempt is called on the scheduling goroutine for a plain pod that fits nowhere. It returns the node that
	// its victims are leaving, or "" to leave that to kube-scheduler.
	Preempt(ctx context.Context, pod *corev1.Pod, claim *queue.Claim) (node string, err error)
	// ClaimOf returns a plain pod's place in the order as it is now.
	ClaimOf(pod *corev1.Pod) queue.Claim
	// ChoseVictim is called for each victim that kube-scheduler's own preemption has chosen.
	ChoseVictim(preemptor gang.ID, victim *corev1.Pod)

	feed.Observer
	feed.NodeObserver
	// Observe shows a change that could help a pod that was refused. The scheduler's cache has it already.
	Observe(event hints.ClusterEvent)

	// Unreserved is called before the cache lets go of a committed member, so that its room is never unguarded.
	Unreserved(member *corev1.Pod)
	// Returned is the last call for a committed member that is not bound.
	Returned(member *corev1.Pod, status *fwk.Status)

	// Placed is called for a plain pod that has been given a node.
	Placed(pod *corev1.Pod, placement queue.Placement)
	// Closes describes a reservation that has closed that node to it since, or returns "".
	Closes(pod *corev1.Pod, claim *queue.Claim, node string) string
	// NotBound is called for one whose cycle has failed. If no node took it, waitsFor has those that could, and is otherwise nil.
	// nominated is set if it has evicted others.
	NotBound(pod *corev1.Pod, waitsFor *plan.Pool, nominated bool)

	// EndOf returns when a pod that has a node will have ended, or zero if that is not known.
	EndOf(pod *corev1.Pod, now time.Time) time.Time
	// Holds returns the holds as they are now.
	Holds() hold.Set
	// LeftToPlanner reports whether a pod is a member of a group that exists, or is within its Team's guarantee.
	LeftToPlanner(pod types.UID) bool
	// Writer returns what paces the binds of members and records their Events.
	Writer() *apiwriter.Writer
}
