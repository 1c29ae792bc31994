package queue

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// summary sums up the members that a gang would place. It stays as it is while the gang is in the heap.
type summary struct {
	// outdated is set if the members have changed since.
	outdated bool
	root     *plan.Part
	options  []plan.Option
	key      order.Key
	// waitingSince is when the gang's ageing clock started.
	waitingSince time.Time
	// completeAt is when the last object that the gang needs arrived.
	completeAt time.Time
	// asksForMore is set if a running gang asks for more room than it has had.
	asksForMore bool
	// mayHaveBeenGated is set if the next leader could not tell the members' age from their creation.
	mayHaveBeenGated bool
	// weakest is a member of the lowest priority, and bestPriority the highest among those that the gang needs.
	weakest      *corev1.Pod
	bestPriority int32
	// preempts is false if one of those never preempts.
	preempts bool
	// pledge lacks its end. limit is the longest that a pending member can take, its grace period included, or 0 if one has none.
	pledge hold.Pledge
	limit  time.Duration
	// limits are those that its Team imposes on the pending members.
	limits runlimit.Run
}

// dropMembers is for a gang that has started. It would otherwise keep the pending version of each pod in memory for as long as it runs.
func (s *summary) dropMembers() {
	s.outdated = true
	s.root = nil
	s.options = nil
}

// summarize works out which members to place, and takes the gang's key from them. A gang that lacks its minimum
// asks for the members that make it up, and for placeholders. One that has it asks for its surplus.
func summarize(e *entry, team runlimit.Team) summary {
	surplus := !e.lacksRoom()
	tree := treeBuilder{entry: e, surplus: surplus}
	s := summary{root: tree.build(e.Root), completeAt: tree.created}
	asked := tree.asked
	if len(asked) == 0 {
		asked = placedByUs(e)
	}
	s.sumUp(asked)
	if !surplus {
		for i, part := range s.root.Leaves() {
			part.Placeholders = placeholdersFor(e, i, e.quorum.Groups[i].Expected, s.weakest)
		}
	}
	s.limits = limitsOf(e, team, s.root)
	// Nothing is known about how a member that does not exist yet will end, so its gang borrows nothing.
	if e.quorum.Expected() == 0 {
		s.makePledge(e)
	}

	s.options = optionsOf(e, s.root, s.weakest)

	standing := order.Waiting
	s.waitingSince = s.completeAt
	switch {
	case surplus:
		standing = order.Surplus
		// Surplus members wait from the arrival of the first.
		s.waitingSince = slices.MinFunc(asked, byAge).arrival
	case !e.Running():
		s.waitingSince = e.history.age.forNewRun(asked, s.completeAt)
		// A Job's later pods have waited since before the last of the earlier ones ended.
		if e.quorum.Continues {
			s.waitingSince = gang.Earliest(s.waitingSince, e.history.growth.since)
		}
	case e.growing():
		s.waitingSince = e.history.growth.waitingSince(e, s.completeAt)
		s.asksForMore = true
	case asksForMore(e, asked):
		s.asksForMore = true
	default:
		standing = order.PartlyBound
	}
	s.key = order.Key{Priority: gang.Priority(s.weakest), Standing: standing, Since: s.waitingSince, TieBreak: string(e.Root.UID)}
	if standing == order.Waiting && isPromoted(e, s.waitingSince) {
		s.key.Promoted = e.promotedAt.Unix()
	}
	return s
}

// isPromoted reports whether the gang's promotion is for the wait that began at the given time. An evicted gang keeps that time.
// A promotion that came before the gang was complete is for its next run.
func isPromoted(e *entry, waitingSince time.Time) bool {
	if e.promotedAt.IsZero() {
		return false
	}
	// The API rounds times down to the second.
	wasWaiting := waitingSince.Before(e.promotedAt.Add(time.Second))
	// A group that has joined the gang since may never have run.
	hasRunSince := func(g *group) bool { return !g.counts.Run().Began.Before(e.promotedAt) }
	return wasWaiting || (!e.Running() && !slices.ContainsFunc(e.groups, hasRunSince))
}

// minimumOf says how many of the members that a gang asks for have to fit.
func minimumOf(e *entry) plan.Minimum {
	switch {
	case !e.lacksRoom():
		return plan.AnyMember
	case e.repairing():
		return plan.AllOrElseAny
	}
	return plan.AllMembers
}

// treeBuilder turns a gang's tree of groups into the parts of a request.
type treeBuilder struct {
	entry   *entry
	surplus bool
	// leaves counts the leaves so far, and asked holds their members. created is when the youngest group was.
	leaves  int
	asked   []*member
	created time.Time
}

func (b *treeBuilder) build(spec *gang.Spec) *plan.Part {
	part := &plan.Part{Group: spec.Ref, Topology: spec.Topology, FirstRank: spec.FirstRank, SurplusStep: spec.SurplusStep}
	b.created = gang.Latest(b.created, spec.Created)
	for _, child := range spec.Children {
		part.Children = append(part.Children, b.build(child))
	}
	if len(spec.Children) == 0 {
		b.describeAbsent(part)
		b.fillLeaf(part)
	}
	return part
}

func (b *treeBuilder) fillLeaf(part *plan.Part) {
	e := b.entry
	g := e.groups[b.leaves]
	pending := g.where(func(m *member) bool { return e.quorum.Admits(m.counted()) })
	n := e.quorum.Groups[b.leaves].Present()
	if b.surplus {
		n = len(pending)
	}
	b.leaves++
	b.asked = append(b.asked, pending[:n]...)
	part.Members = candidates(pending[:n])
	part.Substitutes = candidates(pending[n:])
	for _, m := range g.members {
		if m.onNode() {
			part.Bound = append(part.Bound, plan.BoundMember{Pod: m.pod, Node: m.node})
		}
	}
}

// describeAbsent says what is known of the members of the next leaf that do not exist.
func (b *treeBuilder) describeAbsent(part *plan.Part) {
	g := b.entry.Groups[b.leaves]
	part.MinMember = g.Minimum()
	part.Missing = b.entry.quorum.Groups[b.leaves].Missing
	part.Staggered = g.Placeholder != nil || g.Members.Count(gang.Succeeded)+g.Members.Count(gang.Failed) > 0
}

func candidates(members []*member) []plan.Candidate {
	all := make([]plan.Candidate, len(members))
	for i, m := range members {
		all[i] = plan.Candidate{Pod: m.pod, Shape: m.shape, Arrival: m.arrival}
	}
	return all
}

func (s *summary) sumUp(asked []*member) {
	s.weakest = asked[0].pod
	s.bestPriority = math.MinInt32
	s.preempts = true
	for _, m := range asked {
		s.completeAt = gang.Latest(s.completeAt, m.arrival)
		s.bestPriority = max(s.bestPriority, gang.Priority(m.pod))
		s.preempts = s.preempts && gang.MayPreempt(m.pod)
		s.mayHaveBeenGated = s.mayHaveBeenGated || gang.MayHaveBeenGated(m.pod)
		if gang.Priority(m.pod) < gang.Priority(s.weakest) {
			s.weakest = m.pod
		}
	}
}

// makePledge looks at more than the members that are asked for. A substitute may be placed too, and an eviction of the gang
// takes the members that run as well.
func (s *summary) makePledge(e *entry) {
	s.pledge = hold.Pledge{StopsQuickly: true, TopPriority: s.bestPriority}
	unlimited := false
	for m := range e.all {
		if !m.pending() && !m.onNode() {
			continue
		}
		if m.pending() {
			longest := s.limits.LongestRun(m.pod, s.completeAt)
			s.limit = max(s.limit, longest)
			unlimited = unlimited || longest == 0
		}
		s.pledge.StopsQuickly = s.pledge.StopsQuickly && hold.StopsQuickly(m.pod)
		s.pledge.TopPriority = max(s.pledge.TopPriority, gang.Priority(m.pod))
	}
	if unlimited {
		s.limit = 0
	}
}

// claimantOf returns the gang's right to room, if its members started now.
func claimantOf(e *entry, now time.Time) hold.Claimant {
	c := hold.Claimant{Gang: e.id(), Key: e.summary.key, Pledge: e.summary.pledge}
	c.MadeAt = now
	c.Guaranteed = c.Key.Within()
	switch {
	case e.Policy.ExpectedRun == 0:
	case !e.quorum.Continues:
		c.EndsBy = now.Add(e.Policy.ExpectedRun)
	case e.promisedEnd().After(now):
		c.EndsBy = e.promisedEnd()
	}
	if e.Policy.ExpectedEnd.After(now) {
		c.EndsBy = gang.Earliest(c.EndsBy, e.Policy.ExpectedEnd)
	}
	if e.summary.limit > 0 {
		c.EndsBy = gang.Earliest(c.EndsBy, now.Add(e.summary.limit))
	}
	return c
}
