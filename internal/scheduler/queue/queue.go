// Package queue owns the scheduler's rules: in which order gangs are tried, what room is held for whom,
// and when a gang that did not fit is tried again.
//
// [Queue] is a state machine with no client, goroutine or clock. Changes and the time go in, and
// attempts, [Effects] and snapshots come out.
package queue

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Config is what a queue is made from.
type Config struct {
	// Args must have their defaults.
	Args *configv1.LockstepArgs
	// Profiles are the scheduler names that this scheduler answers to.
	Profiles sets.Set[string]
	// Ranking is the order of gangs.
	Ranking order.Ranking
	// StoredRun returns the run that a group's status records now.
	StoredRun func(group gang.Ref) gang.StoredRun
	// DevicesOf, unless nil, returns the DRA devices that a pod has, or has had last.
	DevicesOf func(pod types.UID) []hold.Device
	// QuotaUsage returns what a pod counts for against a ResourceQuota. It is needed only for [Quotas.Set].
	QuotaUsage func(*corev1.ResourceQuota, *corev1.Pod) corev1.ResourceList
	// HasVolumeClaim reports whether a PersistentVolumeClaim exists. It is needed only where a quota limits those.
	HasVolumeClaim func(types.NamespacedName) bool
	// UncountedClaimsOf, unless nil, returns a pod's ResourceClaims.
	UncountedClaimsOf func(pod types.UID) []share.Claim
	// ResourceOfClass, unless nil, returns the name under which the devices of a DeviceClass are counted.
	ResourceOfClass func(class string) corev1.ResourceName
	// Seed decides the jitter of pauses.
	Seed uint64
}

// Queue is everything that the scheduler knows about gangs. It is not safe for concurrent use.
// Its exported parts each take in one sort of change.
type Queue struct {
	Gangs        *Gangs
	Pods         *Pods
	PlainPods    *PlainPods
	Nodes        *Nodes
	Quotas       *Quotas
	Teams        *Teams
	Reservations *Reservations
	Binds        *Binds
	Evictions    *Evictions

	effects      *Effects
	registry     *registry
	book         *share.Book
	stock        *stock
	phases       *phases
	line         *line
	holds        *holdBook
	holdOrder    *holdOrder
	planned      *plannedHolds
	retries      *retryHolds
	absent       *absentPods
	loans        *loans
	idlers       *idlers
	patience     *patienceRules
	occupancy    *occupancy
	settler      *settler
	placeholders *placeholderWatch
	timers       []timer
}

// New returns a queue without gangs. Each part is made from those above it, and calls no other.
func New(config Config) *Queue {
	args := config.Args
	q := &Queue{effects: &Effects{}, registry: newRegistry(config), stock: newStock()}
	maxTurnDelay := seconds(args.MaxTurnDelaySeconds)
	q.book = share.New(share.Config{MaxDelay: maxTurnDelay, Patience: seconds(args.MaxHoldSeconds), ResourceOfClass: config.ResourceOfClass})
	q.phases = newPhases(config.Ranking, q.book, q.registry.claims, q.effects)
	q.line = &line{phases: q.phases, effects: q.effects, plainPods: map[gang.Ref]plan.Pool{}}
	q.holds = newHoldBook(config, q.registry, q.phases, q.effects)
	q.holdOrder = &holdOrder{
		book: q.book, registry: q.registry, phases: q.phases, line: q.line, holds: q.holds,
		turnsMove: maxTurnDelay > 0, holderOf: map[gang.Ref]*entry{},
	}
	q.planned = newPlannedHolds(config, q.holds, q.phases, q.holdOrder)
	q.retries = &retryHolds{holds: q.holds}
	q.absent = &absentPods{holds: q.holds}
	q.loans = newLoans(q.registry, q.phases, q.effects)
	q.idlers = newIdlers(q.registry, q.phases, q.holds.maxHold)
	q.patience = &patienceRules{registry: q.registry, holds: q.holds, loans: q.loans}
	q.occupancy = newOccupancy(args, q.registry, q.loans)
	q.settler = &settler{registry: q.registry, phases: q.phases, line: q.line, holds: q.holds, absent: q.absent, loans: q.loans, idlers: q.idlers}
	q.placeholders = &placeholderWatch{registry: q.registry, phases: q.phases, holds: q.holds, settler: q.settler}

	q.Reservations = &Reservations{calendar: calendar.New(), phases: q.phases, holds: q.holds, placeholders: q.placeholders, settler: q.settler, effects: q.effects}
	q.Quotas = newQuotas(config, q.registry, q.holds, q.placeholders)
	q.Gangs = &Gangs{
		registry: q.registry, phases: q.phases, holds: q.holds, idlers: q.idlers, settler: q.settler, effects: q.effects,
		storedRun: config.StoredRun, formerAges: formerAges{},
	}
	q.Pods = &Pods{
		registry: q.registry, book: q.book, holds: q.holds, planned: q.planned, retries: q.retries, absent: q.absent, loans: q.loans, idlers: q.idlers,
		settler: q.settler, placeholders: q.placeholders, quotas: q.Quotas, gangs: q.Gangs, effects: q.effects,
	}
	q.Teams = &Teams{
		book: q.book, registry: q.registry, phases: q.phases, line: q.line, holds: q.holds, holdOrder: q.holdOrder, occupancy: q.occupancy,
		charges: newCharges(q.book, q.stock, q.holds, q.occupancy), settler: q.settler, pods: q.Pods,
	}
	q.PlainPods = newPlainPods(args, q.Pods, q.Teams, q.Reservations)
	q.Nodes = &Nodes{book: q.book, stock: q.stock, registry: q.registry, phases: q.phases, holds: q.holds, placeholders: q.placeholders, pods: q.Pods, reservations: q.Reservations}
	q.Binds = &Binds{registry: q.registry, line: q.line, holds: q.holds, retries: q.retries, settler: q.settler}
	q.Evictions = &Evictions{registry: q.registry, phases: q.phases, holds: q.holds, settler: q.settler, pods: q.Pods, effects: q.effects}
	q.timers = q.newTimers()
	return q
}

func seconds(n *int32) time.Duration { return time.Duration(*n) * time.Second }

// TakeEffects returns the effects of all changes since the last call.
func (q *Queue) TakeEffects() Effects {
	q.holds.tellOwners()
	effects := *q.effects
	*q.effects = Effects{}
	return effects
}

// Holds returns the holds as they are now.
func (q *Queue) Holds() hold.Set { return q.holds.now() }

// Occupants returns the running gangs as they are now. The result stays as it is until the next call of this, or the next attempt.
func (q *Queue) Occupants() *rights.Occupants { return q.occupancy.update() }

// Borrowers returns the pods that run on some loan.
func (q *Queue) Borrowers() []*corev1.Pod { return q.loans.borrowers() }

// Head returns the key of the gang that is tried next, if one is due.
func (q *Queue) Head() (order.Key, bool) {
	if e := q.phases.head(); e != nil {
		return e.summary.key, true
	}
	return order.Key{}, false
}

// Renumber brings the positions in the line up to date. A gang that has moved up at the front is planned again soon, for a new outlook.
func (q *Queue) Renumber() { q.line.renumber() }

// Waiting counts the gangs that have pending members, by the reason. One that has yet to be tried is left out.
func (q *Queue) Waiting() map[string]int {
	counts := map[string]int{}
	for e := range q.phases.waiting {
		if reason := e.diagnosis.Reason; reason != "" {
			counts[reason]++
		}
	}
	return counts
}

// Wake shows a cluster event to each sleeping gang that the named plugin has refused.
func (q *Queue) Wake(plugin string, evaluate func(*plan.Wakeup) plan.Urgency) {
	for e := range q.phases.sleeping[plugin] {
		q.phases.urge(e, evaluate(&e.sleep.Wakeup))
	}
}
