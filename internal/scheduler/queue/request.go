package queue

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// asks sums up the members that a gang would place.
type asks struct {
	// root outlasts the gang's own, which is dropped at each change.
	root *plan.Part
	// forMore is set if a running gang asks for more room than it has had.
	forMore bool
	// mayHaveBeenGated is set if the next leader could not tell their age from their creation.
	mayHaveBeenGated bool
	// completeAt is when the last object that the gang needs arrived.
	completeAt time.Time
	// weakest is a member of the lowest priority, and bestPriority the highest among those that the gang needs.
	weakest      *corev1.Pod
	bestPriority int32
	// preempts is false if one of those never preempts.
	preempts bool
	// pledge lacks its end. limit is the longest of the pending members' limits, or 0 if one has none.
	pledge hold.Pledge
	limit  time.Duration
}

// rebuildRequest works out which members to place, and takes the gang's precedence from them. A gang that lacks its minimum
// asks for the members that make it up, and for placeholders. One that has it asks for its surplus.
func (e *entry) rebuildRequest() {
	var asked []*member
	surplus := !e.lacksRoom()
	next := 0
	var created time.Time
	var build func(spec *gang.Spec) *plan.Part
	build = func(spec *gang.Spec) *plan.Part {
		part := &plan.Part{Group: spec.Ref, Topology: spec.Topology}
		created = gang.Latest(created, spec.Created)
		for _, child := range spec.Children {
			part.Children = append(part.Children, build(child))
		}
		if len(spec.Children) > 0 {
			return part
		}
		g := e.groups[next]
		n := e.quorum.Groups[next].Present()
		next++
		pending := g.where(func(m *member) bool { return e.quorum.Admits(m.counted()) })
		if surplus {
			n = len(pending)
		}
		asked = append(asked, pending[:n]...)
		part.Members = candidates(pending[:n])
		part.Substitutes = candidates(pending[n:])
		for _, m := range g.members {
			if m.onNode() {
				part.Bound = append(part.Bound, plan.BoundMember{Pod: m.pod, Node: m.node})
			}
		}
		return part
	}
	e.root = build(e.Root)
	if len(asked) == 0 {
		asked = e.placedByUs()
	}
	e.asks = e.sumUp(asked, created)
	e.asks.root = e.root
	for i, part := range e.root.Leaves() {
		if !surplus {
			part.Placeholders = placeholdersFor(e.Groups[i].Spec, e.quorum.Groups[i].Expected, e.asks.weakest)
		}
	}
	e.precedence = gang.Precedence{Priority: gang.Priority(e.asks.weakest), Since: e.asks.completeAt, UID: e.Root.UID}
	switch {
	case surplus:
		// Surplus members wait from the arrival of the first.
		e.precedence.Standing = gang.Surplus
		e.precedence.Since = slices.MinFunc(asked, byAge).arrival
	case !e.Running():
		e.precedence.Since = e.age.forNewRun(asked, e.asks.completeAt)
	case e.minimumRaised() || e.asksForMore(asked):
		e.asks.forMore = true
	default:
		e.precedence.Standing = gang.PartlyBound
	}
}

func (e *entry) sumUp(asked []*member, created time.Time) asks {
	a := asks{completeAt: created, weakest: asked[0].pod, bestPriority: math.MinInt32, preempts: true}
	for _, m := range asked {
		a.completeAt = gang.Latest(a.completeAt, m.arrival)
		a.bestPriority = max(a.bestPriority, gang.Priority(m.pod))
		a.preempts = a.preempts && gang.MayPreempt(m.pod)
		a.mayHaveBeenGated = a.mayHaveBeenGated || gang.MayHaveBeenGated(m.pod)
		if gang.Priority(m.pod) < gang.Priority(a.weakest) {
			a.weakest = m.pod
		}
	}
	// Nothing is known about how a member that does not exist yet will end, so its gang borrows nothing.
	if e.quorum.Expected() > 0 {
		return a
	}
	// A substitute may be placed too, and an eviction of the gang takes the members that run as well.
	a.pledge = hold.Pledge{StopsQuickly: true, TopPriority: a.bestPriority}
	unlimited := false
	for m := range e.all {
		if m.pending() {
			a.limit = max(a.limit, gang.Limit(m.pod))
			unlimited = unlimited || gang.Limit(m.pod) == 0
		} else if !m.onNode() {
			continue
		}
		a.pledge.StopsQuickly = a.pledge.StopsQuickly && hold.StopsQuickly(m.pod)
		a.pledge.TopPriority = max(a.pledge.TopPriority, gang.Priority(m.pod))
	}
	if unlimited {
		a.limit = 0
	}
	return a
}

// claimant returns the gang's right to room, if its members started now.
func (e *entry) claimant(now time.Time) hold.Claimant {
	c := hold.Claimant{Gang: e.ref(), Precedence: e.precedence, Pledge: e.asks.pledge}
	c.MadeAt = now
	switch {
	case e.Policy.ExpectedRun == 0:
	case !e.quorum.Continues:
		c.EndsBy = now.Add(e.Policy.ExpectedRun)
	case e.promisedEnd().After(now):
		c.EndsBy = e.promisedEnd()
	}
	if e.asks.limit > 0 {
		c.EndsBy = gang.Earliest(c.EndsBy, now.Add(e.asks.limit))
	}
	return c
}

func candidates(members []*member) []plan.Candidate {
	all := make([]plan.Candidate, len(members))
	for i, m := range members {
		all[i] = plan.Candidate{Pod: m.pod, Shape: m.shape}
	}
	return all
}

func (e *entry) minResources() (sum corev1.ResourceList) {
	for _, group := range e.Groups {
		for name, quantity := range group.MinResources {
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
