package gang

import (
	"container/heap"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
)

// Key names a gang.
type Key struct {
	// Kind is PodGroup or GangGroup.
	Kind, Namespace, Name string
}

func (k Key) String() string { return k.Kind + " " + k.Namespace + "/" + k.Name }

// State is everything that the scheduler knows about gangs. It is not safe for concurrent use.
type State struct {
	args       *configv1.LockstepArgs
	schedulers sets.Set[string]
	jitter     *rand.Rand

	namespaces map[string]*namespace
	entries    map[Key]*entry
	// pods holds every pod that has not ended, member or not, and priorities counts them.
	pods       map[types.UID]podRecord
	priorities map[int32]int
	members    map[types.UID]*group
	// evicted holds the pods whose eviction has been decided, until they end or go.
	evicted sets.Set[types.UID]
	// committed counts the members of the commit that is under way, and placed those that are Placed.
	committed, placed int

	queue queue
	// stale holds the queued gangs that have changed since they were ranked.
	stale sets.Set[*entry]
	// sleepers holds the gangs that did not fit, by what was in their way.
	sleepers index[*entry]
	// waiters holds the gangs that have waiting members, and so timers and reports.
	waiters sets.Set[*entry]
	// current is the gang that has its turn.
	current *entry

	holders sets.Set[*entry]
	// planners holds, by node, the gangs that hold room there by plan.
	planners index[*entry]
	// ledger is nil when it has to be built anew.
	ledger Ledger
	ageing *entry
	freed  *corev1.Pod
}

// NewState returns a state without gangs. args must have their defaults, schedulers are the names
// that this scheduler answers to, and seed decides the jitter of pauses.
func NewState(args *configv1.LockstepArgs, schedulers sets.Set[string], seed uint64) *State {
	return &State{
		args: args, schedulers: schedulers,
		jitter:     rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // Jitter is no secret.
		namespaces: map[string]*namespace{}, entries: map[Key]*entry{},
		pods: map[types.UID]podRecord{}, priorities: map[int32]int{}, members: map[types.UID]*group{},
		evicted: sets.New[types.UID](), stale: sets.New[*entry](), sleepers: index[*entry]{},
		waiters: sets.New[*entry](), holders: sets.New[*entry](), planners: index[*entry]{},
	}
}

type phase int

const (
	// idle: there is nothing to place, or members are still out.
	idle phase = iota
	queued
	// taking: the gang is being planned or committed.
	taking
	// asleep: it did not fit, and waits for an event that could help.
	asleep
	// backingOff: an attempt failed, and the next waits for notBefore.
	backingOff
)

// entry is one gang as the scheduler follows it.
type entry struct {
	Gang
	key    Key
	uid    types.UID
	policy Policy
	quorum Quorum
	rank   Rank
	// parts and running are derived from the members, and nil when they have changed.
	parts   []Part
	running *Running
	// lowest is the lowest priority among the members of running.
	lowest int32

	phase phase
	index int
	// again is set when something happens during the gang's turn that would have woken it.
	again     bool
	sleep     sleep
	failures  int
	notBefore time.Time

	holds  holds
	round  round
	report report
}

func (e *entry) waiting() int { return e.sum(func(r *Roster) int { return r.counts[Waiting] }) }

// wantsTurn reports whether there is a member to place. That may be a surplus member.
func (e *entry) wantsTurn() bool { return e.quorum.Met() && e.waiting() > 0 }

// refresh follows a change of e's members or specs.
func (s *State) refresh(e *entry, now time.Time) {
	before := e.quorum
	if e.Occupying() == 0 {
		for _, group := range e.Groups {
			group.Roster.CleanedUp = 0
		}
	}
	e.quorum, e.parts, e.running = e.Quorum(), nil, nil
	if e.phase == taking {
		e.again = true
		return
	}
	s.trimHolds(e)
	if e.waiting() > 0 {
		s.waiters.Insert(e)
	} else {
		s.waiters.Delete(e)
		e.report, e.round = report{}, round{}
	}
	if !e.wantsTurn() {
		s.setPhase(e, idle)
		e.report.incomplete(e.quorum.Diagnosis, now)
		return
	}
	if !before.Met() {
		e.report.diagnosis = Diagnosis{}
	}
	switch {
	case e.sum(func(r *Roster) int { return r.out }) > 0:
		s.setPhase(e, idle)
	case now.Before(e.notBefore):
		s.setPhase(e, backingOff)
	case e.phase == queued:
		// Ranking sorts the members, which would be quadratic if done for each one that changes.
		s.stale.Insert(e)
	default:
		s.setPhase(e, queued)
	}
}

// setPhase keeps the queue and the sleepers in step with e's phase.
func (s *State) setPhase(e *entry, to phase) {
	switch e.phase {
	case queued:
		heap.Remove(&s.queue, e.index)
		s.stale.Delete(e)
	case asleep:
		for _, blocker := range e.sleep.blockers {
			s.sleepers.remove(blocker, e)
		}
	case taking:
		s.current = nil
	case idle, backingOff:
	}
	e.phase = to
	switch to {
	case queued:
		if e.parts == nil {
			e.arrange()
		}
		heap.Push(&s.queue, e)
	case asleep:
		for _, blocker := range e.sleep.blockers {
			s.sleepers.add(blocker, e)
		}
	case taking:
		s.current, e.again = e, false
	case idle, backingOff:
	}
}

// Binding returns the number of members that have a node and are not yet seen bound.
func (s *State) Binding() int { return s.committed + s.placed }

// index is a set for each name. It keeps no empty one.
type index[T comparable] map[string]sets.Set[T]

func (x index[T]) add(name string, item T) {
	if x[name] == nil {
		x[name] = sets.New[T]()
	}
	x[name].Insert(item)
}

func (x index[T]) remove(name string, item T) {
	if delete(x[name], item); len(x[name]) == 0 {
		delete(x, name)
	}
}
