// Package loop is the way of a gang from the head of the queue to the release of its binds. The live scheduler, the replay
// and the simulation all drive it. It has no lock, goroutine or clock of its own: a [Driver] provides those.
package loop

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Driver is what a loop runs in. Its methods are called on the scheduling goroutine, without the lock.
type Driver interface {
	// Apply calls change under the lock that guards the loop and its queue. Then it carries out [Loop.TakeEffects].
	Apply(change func(now time.Time))
	// ApplyOnSnapshot is Apply, with the planner's snapshot brought up to date first. That must show every change which the queue has seen.
	ApplyOnSnapshot(ctx context.Context, change func(now time.Time)) error
	// Decide asks the planner.
	Decide(ctx context.Context, request *plan.Request) (*plan.Decision, error)
	// Store returns once a report has been stored.
	Store(ctx context.Context, status report.Report) error
	// ActivateAhead ends the backoff of the plain pods that may go before a key, and reports whether there were any.
	ActivateAhead(key order.Key) bool
}

// Loop joins a queue, its reporter and a planner. Unless a method says otherwise, it must be called under the driver's lock.
type Loop struct {
	Queue    *queue.Queue
	Reporter *report.Reporter

	driver Driver
	// effects are those of the queue that the reporter has heard, and the driver has yet to take.
	effects Effects
	// planning is set while a plan is made. The changes that its snapshot lacks collect in missed.
	planning bool
	missed   []ClusterChange
	// gaveWay is the gang that has let plain pods go first, and is next. It belongs to the scheduling goroutine.
	gaveWay gang.Ref
	// firstReturn is why kube-scheduler first gave back a member of the current commit.
	firstReturn string
}

// New returns a loop without gangs.
func New(config queue.Config, stored report.Stored, driver Driver) *Loop {
	return &Loop{Queue: queue.New(config), Reporter: report.New(stored), driver: driver}
}

// Effects is what a driver has to do about the changes that it has made.
type Effects struct {
	// Freed, Activate, Evictions, StaleClaims, Marks and Transitions are the queue's.
	Freed       *corev1.Pod
	Activate    []*corev1.Pod
	Evictions   []queue.Eviction
	StaleClaims []queue.StaleClaims
	Marks       []share.Mark
	Transitions []queue.Transition
	report.Writes
}

// TakeEffects returns the effects of all changes since the last call.
func (l *Loop) TakeEffects(now time.Time) Effects {
	l.TellReporter(now)
	effects := l.effects
	effects.Writes = l.Reporter.TakeWrites()
	l.effects = Effects{}
	return effects
}

// TellReporter passes the queue's news on, and keeps its other effects for [Loop.TakeEffects]. A driver that does not take those
// after each change has to call this before its clock moves.
func (l *Loop) TellReporter(now time.Time) {
	latest := l.Queue.TakeEffects()
	urgent := l.Reporter.Hear(&latest, now)
	l.Reporter.ReportNow(l.Queue.Snapshot(urgent, now))
	l.effects.Freed = cmp.Or(latest.Freed, l.effects.Freed)
	l.effects.Activate = append(l.effects.Activate, latest.Activate...)
	l.effects.Evictions = append(l.effects.Evictions, latest.Evictions...)
	l.effects.StaleClaims = append(l.effects.StaleClaims, latest.StaleClaims...)
	l.effects.Marks = append(l.effects.Marks, latest.Marks...)
	l.effects.Transitions = append(l.effects.Transitions, latest.Transitions...)
}

// TakeOver makes this replica the leader, and restores what the last one has stored. It is called once, before the first attempt.
func (l *Loop) TakeOver(now time.Time) {
	l.TellReporter(now)
	l.Queue.TakeOver(l.Reporter.TakeOver(now), now)
}

// Tick acts on the deadlines that have passed, numbers the line, and then reports what is due.
func (l *Loop) Tick(now time.Time) {
	l.Queue.Tick(now)
	l.Queue.Renumber()
	l.Report(now)
}

// Report has the reporter say what is due. A gang that is being tried is reported afterwards, so nothing can undo its retraction.
func (l *Loop) Report(now time.Time) {
	l.TellReporter(now)
	due := slices.DeleteFunc(l.Reporter.Due(now), func(ref gang.Ref) bool { return l.Queue.PhaseOf(ref) == queue.Attempting })
	l.Reporter.Report(l.Queue.Snapshot(due, now))
}

// Returned records that kube-scheduler is done with a committed member that it did not bind.
// It reports whether that was a failed bind. cause says what has happened.
func (l *Loop) Returned(member *corev1.Pod, cause string, now time.Time) (bindFailed bool) {
	bindFailed = l.Queue.Binds.Returned(member.UID, cause, now)
	if !bindFailed && l.firstReturn == "" {
		l.firstReturn = member.Name + ": " + cause
	}
	return bindFailed
}

// Placed records that a plain pod's cycle has found a node for it.
// A gang that has let such a pod go first has lost its room to it, and gives way again when it next fits.
func (l *Loop) Placed(pod *corev1.Pod, placement queue.Placement, now time.Time) {
	l.gaveWay = gang.Ref{}
	l.Queue.PlainPods.Placed(pod, placement, now)
}
