// Package queue owns the scheduler's rules: in which order gangs are tried, what room is held for whom,
// when a gang that did not fit is tried again, and what its members and its status are told.
//
// [Queue] is a state machine with no client, goroutine or clock. Events and the time go in, and
// attempts and [Effects] come out.
package queue

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Stored shows what the groups' status says now.
type Stored interface {
	StoredRun(group gang.Ref) gang.StoredRun
	// SchedulerStatus returns nil and zero if the gang has none.
	SchedulerStatus(ref gang.Ref) (*schedulingv1alpha1.SchedulerStatus, schedulingv1alpha1.WaitingStatus)
}

// Config is what a queue is made from.
type Config struct {
	// Args must have their defaults.
	Args *configv1.LockstepArgs
	// Profiles are the scheduler names that this scheduler answers to.
	Profiles sets.Set[string]
	Stored   Stored
	// DevicesOf, unless nil, returns the DRA devices that a pod has, or has had last.
	DevicesOf func(pod types.UID) []hold.Device
	// QuotaUsage returns what a pod counts for against a ResourceQuota. It is needed only for [Queue.SetQuota].
	QuotaUsage func(*corev1.ResourceQuota, *corev1.Pod) corev1.ResourceList
	// Seed decides the jitter of pauses.
	Seed uint64
}

// Effects is what the caller has to do about the changes that it has made.
type Effects struct {
	// Freed is the stand-in of some hold that has ended, or nil. Plain pods that were refused may fit now.
	Freed *corev1.Pod
	// Activate are plain pods for which there is room now.
	Activate  []*corev1.Pod
	Evictions []Eviction
	Notices   []Notice
	Reports   []Report
	Events    []Event
	// Transitions are for the log.
	Transitions []Transition
}

// Queue is everything that the scheduler knows about gangs. It is not safe for concurrent use.
type Queue struct {
	stored  Stored
	effects *Effects
	// minRun is how long a gang or a pod is safe from preemption.
	minRun time.Duration
	// plainPolicy is that of a plain pod that ages.
	plainPolicy gang.Policy
	// committed counts the members of the commit that is under way.
	committed int

	*registry
	phases     *phases
	holds      *holdRules
	loans      *loans
	quotas     *quotas
	idlers     idlers
	formerAges formerAges
	reporter   *reporter
}

// New returns a queue without gangs.
func New(config Config) *Queue {
	q := &Queue{stored: config.Stored, effects: &Effects{}, registry: newRegistry(config.Profiles), quotas: newQuotas(config.QuotaUsage), idlers: newIdlers()}
	q.formerAges = formerAges{}
	q.loans = newLoans(q.pods.byUID)
	q.plainPolicy = gang.Policy{
		Mode:         schedulingv1alpha1.ModeStrict,
		Timeout:      time.Duration(*config.Args.ScheduleTimeoutSeconds) * time.Second,
		ReserveAfter: time.Duration(*config.Args.ReserveAfterSeconds) * time.Second,
	}
	q.minRun = time.Duration(*config.Args.MinRunSeconds) * time.Second
	q.phases = newPhases(q.effects)
	q.holds = newHoldRules(config, q.gangs, q.phases, q.effects)
	q.reporter = &reporter{stored: config.Stored, ledger: q.holds.ledger, loans: q.loans, phases: q.phases, effects: q.effects, due: sets.New[*entry]()}
	return q
}

// TakeEffects returns the effects of all changes since the last call.
func (q *Queue) TakeEffects() (effects Effects) {
	effects = *q.effects
	*q.effects = Effects{}
	return effects
}

// Holds returns the holds as they are now.
func (q *Queue) Holds() hold.View { return q.holds.ledger.View() }

// Head returns the precedence of the gang that is tried next, if one is due.
func (q *Queue) Head() (gang.Precedence, bool) {
	if e := q.phases.head(); e != nil {
		return e.precedence, true
	}
	return gang.Precedence{}, false
}

// Binding returns the number of members that have been given a node and are not yet seen bound.
func (q *Queue) Binding() int { return q.committed + q.binding }

// InGang reports whether the pod is a member of a group that exists.
func (q *Queue) InGang(uid types.UID) bool {
	m := q.members[uid]
	return m != nil && m.group.entry.exists()
}

// HasPodBelow reports whether some pod has a lower priority.
func (q *Queue) HasPodBelow(priority int32) bool { return q.pods.hasBelow(priority) }

// Waiting counts the gangs that have pending members, by the reason. One that has yet to be tried is left out.
func (q *Queue) Waiting() map[string]int {
	counts := map[string]int{}
	for e := range q.phases.waiting {
		if reason := e.report.diagnosis.Reason; reason != "" {
			counts[reason]++
		}
	}
	return counts
}

// Wake shows an event to each sleeping gang that has blocker in its way.
func (q *Queue) Wake(blocker string, evaluate func(*plan.Wakeup) plan.Urgency) {
	for e := range q.phases.sleeping[blocker] {
		q.phases.urge(e, evaluate(&e.sleep.Wakeup))
	}
}

// Replan makes every gang that holds room by a plan check that plan. It is for when a node has
// gone or changed: the room may be useless now, or the gang may never fit.
func (q *Queue) Replan(now time.Time) {
	if a := q.phases.attempt; a != nil {
		a.nodesChanged = true
	}
	for _, e := range q.holds.holders() {
		if q.holds.ledger.Count(e.ref(), hold.Kind.Planned) > 0 {
			q.phases.wake(e)
		}
		if q.holds.ledger.Count(e.ref(), hold.Placeholder.Is) > 0 {
			q.doubtPlaceholders(e, now)
		}
	}
}

// Tick acts on the deadlines that have passed. Their precision is the time between two calls.
func (q *Queue) Tick(now time.Time) {
	q.reviewQuotas(now)
	q.reviewNeverRan(now)
	var ended []*entry
	for _, e := range q.holds.holders() {
		if e.phase != Attempting {
			q.expireKept(e, now)
		}
	}
	for e := range q.phases.waiting {
		if e.phase != Attempting {
			q.giveUpPlaceholders(e, now)
		}
		if e.phase != Attempting && e.period.over(now) {
			ended = append(ended, e)
		}
		q.phases.wakeIfDue(e, now)
	}
	// A fixed order keeps the jitter a function of the seed.
	for _, e := range sortByName(ended) {
		q.holds.endPeriod(e, now)
	}
}

func (q *Queue) expireKept(e *entry, now time.Time) {
	q.holds.renewRepairs(e, now)
	expired := q.holds.drop(e, hold.Kind.Kept, func(h *hold.Hold) bool { return !now.Before(h.Until) })
	if expired {
		// Some holds last only as long as another does.
		q.holds.trim(e)
	}
	if expired && e.hasMembersToPlace() {
		q.phases.wake(e)
		q.reporter.schedule(e, now)
	}
}

// Report adds to the effects what members and groups are due to be told, and counts it as told.
// Only the replica that leads calls it.
func (q *Queue) Report(now time.Time) {
	q.reporter.renumber(now)
	for e := range q.reporter.due {
		if e.phase != Attempting {
			q.reporter.send(e, now)
		}
	}
}

// refresh follows a change of e's members or definition.
func (q *Queue) refresh(e *entry, now time.Time) {
	hadQuorum := e.quorum.Met()
	e.changed()
	q.noteTrouble(e)
	if e.phase != Attempting {
		q.settle(e, hadQuorum, now)
	}
}

// settle brings e's holds, report and phase in line with its members. During an attempt, that waits for its end.
func (q *Queue) settle(e *entry, hadQuorum bool, now time.Time) {
	e.noteProgress()
	e.anticipation.follow(e)
	q.holds.resumeAnticipation(e)
	q.holds.trim(e)
	q.followBroken(e, e.isBroken())
	if e.idle() || e.quorum.Met() && !e.lacksRoom() {
		q.forgiveLoans(e)
		e.patience = patience{}
	}
	if e.idle() {
		e.period = holdPeriod{}
	}
	q.reporter.follow(e, hadQuorum, now)
	q.phases.settle(e, now)
}
