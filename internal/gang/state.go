package gang

import (
	"container/heap"
	"math/rand/v2"
	"slices"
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
	// evicted holds the pods whose eviction has been decided, until they are gone.
	evicted sets.Set[types.UID]
	placed  int

	queue queue
	// sleepers holds the gangs that did not fit, by what was in their way.
	sleepers map[string]sets.Set[*entry]
	// waiters holds the gangs that have waiting members, and so timers and reports.
	waiters sets.Set[*entry]
	// current is the gang that has its turn.
	current *entry

	holders sets.Set[*entry]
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
		evicted: sets.New[types.UID](), sleepers: map[string]sets.Set[*entry]{},
		waiters: sets.New[*entry](), holders: sets.New[*entry](),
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

	holds  []Hold
	round  round
	report report
}

func (e *entry) waiting() int { return e.sum(func(r *Roster) int { return r.counts[Waiting] }) }

// wantsTurn reports whether there is a member to place. That may be a surplus member.
func (e *entry) wantsTurn() bool { return e.quorum.Met() && e.waiting() > 0 }

func (e *entry) holdsAny(kind HoldKind) bool { return slices.ContainsFunc(e.holds, ofKind(kind)) }

// refresh follows a change of e's members or specs.
func (s *State) refresh(e *entry, now time.Time) {
	before := e.quorum
	e.quorum, e.parts, e.running = e.Quorum(), nil, nil
	if e.phase == taking {
		e.again = true
		return
	}
	if e.Occupying() == 0 {
		for _, group := range e.Groups {
			group.Roster.CleanedUp = 0
		}
	}
	s.trimHolds(e)
	if e.waiting() > 0 {
		s.waiters.Insert(e)
	} else {
		s.waiters.Delete(e)
		e.report = report{}
	}
	s.setPhase(e, idle)
	if !e.wantsTurn() {
		e.rank = Rank{}
		e.report.incomplete(e.quorum.Diagnosis, now)
		return
	}
	if !before.Met() {
		e.report.diagnosis = Diagnosis{}
	}
	// Ranking sorts the members, which would be quadratic if done for each new surplus member.
	if e.rank.UID == "" || !slices.Equal(before.Needs, e.quorum.Needs) {
		e.arrange()
	}
	switch {
	case e.sum(func(r *Roster) int { return r.out }) > 0:
	case now.Before(e.notBefore):
		s.setPhase(e, backingOff)
	default:
		s.setPhase(e, queued)
	}
}

// setPhase keeps the queue and the sleepers in step with e's phase.
func (s *State) setPhase(e *entry, to phase) {
	switch e.phase {
	case queued:
		heap.Remove(&s.queue, e.index)
	case asleep:
		for _, blocker := range e.sleep.blockers {
			s.sleepers[blocker].Delete(e)
		}
	case taking:
		s.current = nil
	case idle, backingOff:
	}
	e.phase = to
	switch to {
	case queued:
		heap.Push(&s.queue, e)
	case asleep:
		for _, blocker := range e.sleep.blockers {
			if s.sleepers[blocker] == nil {
				s.sleepers[blocker] = sets.New[*entry]()
			}
			s.sleepers[blocker].Insert(e)
		}
	case taking:
		s.current, e.again = e, false
	case idle, backingOff:
	}
}

// Binding returns the number of members that have a node and are not yet seen bound.
func (s *State) Binding() int { return s.placed }
