package gang

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Candidate is a member that needs a node.
type Candidate struct {
	Pod   *corev1.Pod
	Shape Shape
}

// Part is what one PodGroup asks for.
type Part struct {
	// Needed must all be placed, though a spare one may stand in for one that does not fit.
	Needed []Candidate
	// Spare are the surplus members, oldest first.
	Spare    []Candidate
	Topology schedulingv1alpha1.Topology
	// Nodes holds the node of each member that has one, if the gang has a topology.
	Nodes []string
}

// Request asks where a gang fits. If no part needs anyone, it asks for as many spare members as fit.
type Request struct {
	Gang     Key
	Rank     Rank
	Parts    []Part
	Topology schedulingv1alpha1.Topology
	// MinResources must be free in the cluster as a whole.
	MinResources corev1.ResourceList
	// Own is the room that is held for the gang, and Others the holds that it must respect.
	Own, Others []Hold
}

// Need returns the number of members that must be placed together.
func (r *Request) Need() (n int) {
	for _, part := range r.Parts {
		n += len(part.Needed)
	}
	return n
}

// Turn is one attempt to start a gang. It ends with [State.Missed], [State.Release],
// [State.Abort] or [State.Requeue].
type Turn struct {
	Request
	// MayPreempt is set if the gang may evict pods of lower priority, and some may exist.
	MayPreempt bool
	// Reserve is the kind of hold that the gang takes if it does not fit, or "".
	Reserve HoldKind
	// Victims are the pods that the gang evicted earlier. While one is left it evicts no more.
	Victims []*corev1.Pod

	entry   *entry
	overdue bool
	slots   []Slot
}

// Slot is a node for a member.
type Slot struct {
	Candidate
	Node string
	// Free is set if no pod has to leave the node first.
	Free bool
}

// Head returns the rank of the gang whose turn is next, if one is due.
func (s *State) Head() (Rank, bool) {
	if len(s.queue) == 0 {
		return Rank{}, false
	}
	return s.queue[0].rank, true
}

// first returns the gang whose turn is next, or nil.
func (s *State) first(now time.Time) (e *entry) {
	for stale := range s.stale {
		stale.arrange()
		heap.Fix(&s.queue, stale.index)
		s.stale.Delete(stale)
	}
	// Tick passes over a gang that has its turn, and a busy gang may have it at every tick.
	// The end of a hold can queue a gang that goes before it.
	for len(s.queue) > 0 && s.queue[0] != e {
		e = s.queue[0]
		if s.expireKept(e, now); e.round.over(now) {
			s.endRound(e, now)
		}
	}
	return e
}

// Next starts the turn of the first gang in the queue. It returns nil if there is none.
func (s *State) Next(now time.Time) *Turn {
	e := s.first(now)
	if e == nil {
		return nil
	}
	s.setPhase(e, taking)
	t := &Turn{entry: e, overdue: e.overdue(now), Victims: e.round.victims, Request: Request{
		Gang: e.key, Rank: e.rank, Parts: e.parts, Topology: e.topology(),
		Own: slices.Collect(e.holds.all), Others: s.Ledger().against(e.key, e.rank),
	}}
	if !e.quorum.underway && len(e.holds.binds) == 0 {
		t.MinResources = e.minResources()
	}
	if now.Before(e.round.pausedUntil) {
		return t
	}
	t.MayPreempt = s.hasBelow(e.rank.Priority) && t.preempts()
	switch {
	case e.quorum.Need() == 0:
	case t.overdue && (s.ageing == nil || s.ageing == e || e.rank.Before(s.ageing.holds.planned[0].Rank)):
		t.Reserve = HoldAgeing
	case e.policy.Mode == schedulingv1alpha1.ModeNonStrict:
		t.Reserve = HoldGathering
	}
	return t
}

func (s *State) hasBelow(priority int32) bool {
	for p := range s.priorities {
		if p < priority {
			return true
		}
	}
	return false
}

// preempts is false if a member that the request is for never preempts.
func (r *Request) preempts() bool {
	surplus := r.Need() == 0
	for _, part := range r.Parts {
		members := part.Needed
		if surplus {
			members = part.Spare
		}
		if slices.ContainsFunc(members, func(c Candidate) bool { return !MayPreempt(c.Pod) }) {
			return false
		}
	}
	return true
}

// MayPreempt reports whether pod's preemption policy lets it evict others.
func MayPreempt(pod *corev1.Pod) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

// arrange splits the waiting members into needed and spare ones, and ranks the gang by them.
func (e *entry) arrange() {
	need := e.quorum.Need()
	e.parts = make([]Part, len(e.Groups))
	e.rank = Rank{Priority: math.MaxInt32, PartlyBound: need > 0 && e.Occupying() > 0, UID: e.uid}
	if need > 0 && e.GangGroup != nil {
		e.rank.Since = e.GangGroup.CreationTimestamp.Time
	}
	for i, group := range e.Groups {
		waiting := group.Roster.oldest(e.quorum.admits)
		all := make([]Candidate, len(waiting))
		for j, m := range waiting {
			all[j] = Candidate{m.pod, m.shape}
		}
		n := e.quorum.Needs[i]
		e.parts[i] = Part{Needed: all[:n:n], Spare: all[n:], Topology: ptr.Deref(group.PodGroup.Spec.Topology, schedulingv1alpha1.Topology{})}
		if cmp.Or(e.parts[i].Topology, e.topology()) != (schedulingv1alpha1.Topology{}) {
			for _, m := range group.Roster.oldest((*member).occupies) {
				e.parts[i].Nodes = append(e.parts[i].Nodes, m.node)
			}
		}

		// Surplus members wait from the arrival of the first, a gang from that of the last that it needs.
		if need > 0 {
			waiting = waiting[:n]
			e.rank.Since = latest(e.rank.Since, group.PodGroup.CreationTimestamp.Time)
		}
		for _, m := range waiting {
			e.rank.Priority = min(e.rank.Priority, Priority(m.pod))
			if e.rank.Since.IsZero() || m.arrival.After(e.rank.Since) == (need > 0) {
				e.rank.Since = m.arrival
			}
		}
	}
}

func (e *entry) topology() (t schedulingv1alpha1.Topology) {
	if e.GangGroup != nil {
		t = ptr.Deref(e.GangGroup.Spec.Topology, t)
	}
	return t
}

func (e *entry) minResources() (sum corev1.ResourceList) {
	for _, group := range e.Groups {
		for name, quantity := range group.PodGroup.Spec.MinResources {
			if sum == nil {
				sum = corev1.ResourceList{}
			}
			total := sum[name]
			total.Add(quantity)
			sum[name] = total
		}
	}
	return sum
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
