package queue_test

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// The model works the rules out anew, by brute force, from the events that the scheduler has seen.

type model struct {
	gangs  []*modelGang
	gangOf [podGroups]*modelGang
	// cleanedUp counts the succeeded members that were deleted in the current run.
	cleanedUp [podGroups]int
	// wasWhole is set if the gang has been whole since it began to run, and hadMinimum is then as much of its minMember as it has had.
	wasWhole   [podGroups]bool
	hadMinimum [podGroups]int
	// brokenAt is the smallest minMember with which the gang has lost a member since it was last whole.
	brokenAt [podGroups]int
	// lostForGood is set if it has since lost one whose room was borrowed, or whose limit was up.
	lostForGood [podGroups]bool
	loans       []*modelLoan
	// firstOfName has the first gang of each name that has followed a workload.
	firstOfName map[gang.Ref]*modelGang
	// lostAt is when each member stopped counting in its group.
	lostAt                          map[types.UID]time.Time
	lastFailure, lastTick, lastPlan time.Time
}

type modelGang struct {
	key     gang.Ref
	uid     types.UID
	created time.Time
	groups  []int
	// blocked is set if a group is missing or in conflict.
	blocked bool
	// policies are in the order of look-up.
	policies []schedulingv1alpha1.Policy
	// promise is its expectedRunSeconds, or 0.
	promise time.Duration
	// follows is set if its groups are made from a workload.
	follows bool
	*past
}

func (p *seenPod) counts() bool {
	return !p.gone && !p.leaving && !p.evicted && (!p.stranded || p.ended())
}
func (p *seenPod) waits() bool    { return p.counts() && p.pending() && !p.placed }
func (p *seenPod) occupies() bool { return p.counts() && (p.runs() || p.placed) }
func (p *seenPod) succeeded() bool {
	return p.counts() && !p.earlier && p.completed()
}

// completed is never true of a ReplicaSet's pod, whatever it exits with.
func (p *toyPod) completed() bool {
	ofReplicaSet := p.service && p.owner != ""
	return p.phase == corev1.PodSucceeded && !ofReplicaSet
}

func oldestFirst(a, b *seenPod) int {
	return cmp.Or(a.arrival.Compare(b.arrival), cmp.Compare(a.obj.Name, b.obj.Name))
}

func mostImportantFirst(a, b *seenPod) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), oldestFirst(a, b))
}

// owner returns the GangGroup that lists the PodGroup and has it, or nil.
func (s *specs) owner(pg *schedulingv1alpha1.PodGroup) (owner *lockstepv1alpha1.GangGroup) {
	for _, gg := range s.gangGroups {
		if gg == nil || pg == nil || !slices.Contains(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: pg.Name}) {
			continue
		}
		if wanted := pg.Spec.GangGroup; (wanted == nil || wanted.Name == gg.Name) && (owner == nil || gg.CreationTimestamp.Before(&owner.CreationTimestamp)) {
			owner = gg
		}
	}
	return owner
}

// resolve sorts the PodGroups into gangs.
func (w *world) resolve() {
	before := w.gangs
	gangOf := w.gangOf
	w.gangs = nil
	for _, gg := range w.seen.gangGroups {
		if gg != nil {
			w.resolveGangGroup(gg)
		}
	}
	for i, pg := range w.seen.podGroups {
		if w.seen.owner(pg) == nil {
			g := &modelGang{key: w.podGroupRef(i), groups: []int{i}, blocked: pg == nil || pg.Spec.GangGroup != nil}
			if pg != nil {
				g.uid = pg.UID
				g.created = pg.CreationTimestamp.Time
				g.policies = []schedulingv1alpha1.Policy{pg.Spec.Policy}
				g.promise = secondsOf(pg.Spec.ExpectedRunSeconds)
			}
			w.gangs = append(w.gangs, g)
		}
	}
	for _, g := range w.gangs {
		for _, i := range g.groups {
			w.gangOf[i] = g
		}
		g.past = &past{}
		g.follows = g.uid != "" && len(g.groups) > 0 && len(w.seen.podGroups[g.groups[0]].Labels) > 0
		w.noteName(g)
		if i := slices.IndexFunc(before, func(old *modelGang) bool { return old.key == g.key && old.uid == g.uid }); i >= 0 && len(g.groups) > 0 {
			g.past = before[i].past
		}
		g.hasFollowed = g.hasFollowed || g.follows
	}
	w.forgetTurns()
	w.followRegrouping(gangOf)
	w.forgetEmptyGroups()
	w.observe()
}

func (w *world) noteName(g *modelGang) {
	if w.firstOfName == nil {
		w.firstOfName = map[gang.Ref]*modelGang{}
	}
	if g.follows && w.firstOfName[g.key] == nil {
		w.firstOfName[g.key] = g
	}
}

// followRegrouping is given the gangs as they were.
func (w *world) followRegrouping(gangOf [podGroups]*modelGang) {
	for _, p := range w.pods {
		if p.group != none && p.occupies() && gangOf[p.group].past != w.gangOf[p.group].past {
			w.followLeaver(p)
		}
	}
}

func secondsOf(n *int32) time.Duration { return time.Duration(ptr.Deref(n, 0)) * time.Second }

func (w *world) resolveGangGroup(gg *lockstepv1alpha1.GangGroup) {
	g := &modelGang{
		key: gang.Ref{Kind: source.KindGangGroup, Namespace: gg.Namespace, Name: gg.Name}, uid: gg.UID,
		created: gg.CreationTimestamp.Time, policies: []schedulingv1alpha1.Policy{gg.Spec.Policy}, promise: secondsOf(gg.Spec.ExpectedRunSeconds),
	}
	for _, ref := range gg.Spec.PodGroups {
		i := slices.Index(podGroupNames[:], ref.Name)
		if pg := w.seen.podGroups[i]; w.seen.owner(pg) == gg {
			g.groups = append(g.groups, i)
			g.policies = append(g.policies, pg.Spec.Policy)
			g.created = later(g.created, pg.CreationTimestamp.Time)
			g.promise = cmp.Or(g.promise, secondsOf(pg.Spec.ExpectedRunSeconds))
		} else {
			g.blocked = true
		}
	}
	w.gangs = append(w.gangs, g)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (w *world) gang(key gang.Ref) *modelGang {
	i := slices.IndexFunc(w.gangs, func(g *modelGang) bool { return g.key == key })
	w.require(i >= 0, "%v is no gang", key)
	return w.gangs[i]
}

func (w *world) policy(g *modelGang) (p schedulingv1alpha1.Policy) {
	for _, next := range append(g.policies, w.args.Policy) {
		p.Mode = cmp.Or(p.Mode, next.Mode)
		p.MemberLossPolicy = cmp.Or(p.MemberLossPolicy, next.MemberLossPolicy)
		p.ReserveAfterSeconds = cmp.Or(p.ReserveAfterSeconds, next.ReserveAfterSeconds)
		p.RepairSeconds = cmp.Or(p.RepairSeconds, next.RepairSeconds)
	}
	return p
}

func (w *world) has(g *modelGang, match func(*seenPod) bool) bool {
	return slices.ContainsFunc(w.pods, func(p *seenPod) bool { return p.group != none && w.gangOf[p.group] == g && match(p) })
}

func (w *world) members(group int, match func(*seenPod) bool) (found []*seenPod) {
	for _, p := range w.pods {
		if p.group == group && match(p) {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, mostImportantFirst)
	return found
}

func (w *world) count(group int, match func(*seenPod) bool) (n int) {
	for _, p := range w.pods {
		if p.group == group && match(p) {
			n++
		}
	}
	return n
}

func (w *world) minMember(group int) int {
	if pg := w.seen.podGroups[group]; pg != nil {
		return max(int(pg.Spec.MinMember), 1)
	}
	return 1
}

// demand is what a gang lacks.
type demand struct {
	complete, runs, retries bool
	// replaces is set if the gang has had the members that it needs, so that each may start by itself. grows is set if they come on top of those.
	replaces, grows bool
	// Placeholders stand for those of the needs that are absent.
	needs, absent [podGroups]int
	// eligible is true of the members that may meet the needs.
	eligible func(*seenPod) bool
}

func (w *world) started(group int) int {
	return w.count(group, (*seenPod).occupies) + w.count(group, (*seenPod).succeeded) + w.cleanedUp[group]
}

func (w *world) hasBeenWhole(g *modelGang) bool {
	return w.has(g, (*seenPod).occupies) && slices.ContainsFunc(g.groups, func(i int) bool { return w.wasWhole[i] })
}

// lacksOfMinimum returns how many members a group of a running gang needs in order to work, which leaves out its growth.
func (w *world) lacksOfMinimum(g *modelGang, group int) int {
	minimum := w.minMember(group)
	if w.hasBeenWhole(g) {
		minimum = w.hadMinimum[group]
	}
	return max(minimum-w.started(group), 0)
}

// repairs returns what a gang lacks of the minimum that it has had. It reports false if that is nothing, or if it has only growth to ask for.
func (w *world) repairs(g *modelGang) (demand, bool) {
	d := demand{runs: true, replaces: true, eligible: (*seenPod).waits}
	hasReplacement := false
	for _, i := range g.groups {
		d.needs[i] = max(w.hadMinimum[i]-w.started(i), 0)
		if d.needs[i] > 0 && w.count(i, d.eligible) > 0 {
			hasReplacement = true
		}
	}
	d.complete = hasReplacement && !g.blocked
	if w.minimumRaised(g) {
		return d, hasReplacement
	}
	return d, w.hasBeenWhole(g) && d.needs != [podGroups]int{}
}

// demand counts succeeded members only while the gang runs, and for retries.
func (w *world) demand(g *modelGang) demand {
	runs := w.has(g, (*seenPod).occupies)
	hasMember := runs || w.has(g, (*seenPod).waits)
	if d, repairs := w.repairs(g); repairs {
		return d
	}
	given := func(started func(group int) int, eligible func(*seenPod) bool) demand {
		d := demand{complete: !g.blocked, eligible: eligible}
		for _, i := range g.groups {
			d.needs[i] = max(w.minMember(i)-started(i), 0)
			missing := max(d.needs[i]-w.count(i, eligible), 0)
			if w.placeholder(i) != nil && hasMember {
				d.absent[i] = missing
				missing = 0
			}
			d.complete = d.complete && missing == 0
		}
		return d
	}
	succeeded := func(i int) int { return w.count(i, (*seenPod).succeeded) + w.cleanedUp[i] }
	if runs {
		d := given(w.started, (*seenPod).waits)
		d.runs = true
		d.grows = w.minimumRaised(g)
		return d
	}
	retries := func(p *seenPod) bool { return p.waits() && w.ownsPartOfRun(g, p.owner) }
	if w.has(g, retries) {
		if d := given(succeeded, retries); d.complete {
			d.retries = true
			return d
		}
	}
	return given(func(int) int { return 0 }, (*seenPod).waits)
}

// claim is what a gang asks for in its attempt, and with what right.
type claim struct {
	demand
	rank order.Key
	// members are the most important that it needs or, if it is whole, its surplus.
	members []*seenPod
	// whole is also set if it lacks only placeholders, and has their room.
	whole bool
	// placeholders are planned with the members. speakers give the gang its rank: the members, or else those that run.
	placeholders, speakers []*seenPod
	// spares are pending and not needed. The real planner may place one instead of a member.
	spares       []*seenPod
	minResources int
}

func (c *claim) all() []*seenPod { return slices.Concat(c.members, c.placeholders) }

// lacksRoom is true of a gang that needs a plan for its minimum, once it is complete.
func (w *world) lacksRoom(g *modelGang, d demand) bool {
	return d.needs != d.absent || d.runs && d.absent != [podGroups]int{} && w.state.Rechecks(g.key)
}

func (w *world) isIdle(g *modelGang) bool {
	if w.has(g, (*seenPod).waits) {
		return false
	}
	return !w.state.Rechecks(g.key) || !w.demand(g).complete || !w.lacksRoom(g, w.demand(g))
}

// claim returns nil for a gang that has nothing to ask for. Its rank leaves out any age that the gang has kept.
// The Share and the promotion of the rank are the queue's, which the model bounds and does not predict.
func (w *world) claim(g *modelGang) *claim {
	if w.isIdle(g) {
		return nil
	}
	c := &claim{demand: w.demand(g), rank: order.Key{Priority: math.MaxInt32, TieBreak: string(g.uid)}}
	if !c.complete {
		return nil
	}
	c.rank.Share = w.shareOf(g)
	c.rank.Promoted = w.keyOf(g).Promoted
	c.whole = !w.lacksRoom(g, c.demand)
	c.minResources = w.minResources(g, c.demand)
	for _, i := range g.groups {
		members := w.members(i, c.eligible)
		if !c.whole {
			n := min(c.needs[i], len(members))
			members, c.spares = members[:n], append(c.spares, members[n:]...)
			c.placeholders = append(c.placeholders, slices.Repeat([]*seenPod{w.placeholder(i)}, c.absent[i])...)
		}
		c.members = append(c.members, members...)
		c.speakers = append(c.speakers, w.members(i, func(p *seenPod) bool { return p.occupies() && !p.foreign })...)
	}
	if len(c.members) > 0 {
		c.speakers = c.members
	}
	for _, p := range c.speakers {
		c.rank.Priority = min(c.rank.Priority, p.priority)
	}
	if c.whole {
		c.rank.Standing = order.Surplus
		c.rank.Since = slices.MinFunc(c.members, oldestFirst).arrival
		return c
	}
	c.rank.Since = later(g.created, slices.MaxFunc(c.speakers, oldestFirst).arrival)
	if c.runs && !c.grows && !g.asksForMore {
		c.rank.Standing = order.PartlyBound
	}
	return c
}

func (w *world) overdue(g *modelGang, c *claim) bool {
	after := secondsOf(w.policy(g).ReserveAfterSeconds)
	return !c.whole && after >= 0 && (w.now.Sub(c.rank.Since) >= after || c.rank.Promoted != 0)
}

func (c *claim) fits(limit room) bool {
	return limit.sum() >= c.minResources && pack(c.all(), limit, limit) != nil ||
		c.whole && slices.ContainsFunc(c.members, func(p *seenPod) bool { return pack([]*seenPod{p}, limit, limit) != nil })
}

// starts reports whether some member would start in that room.
func (c *claim) starts(limit room) bool {
	return c.fits(limit) || c.replaces && slices.ContainsFunc(c.members, func(p *seenPod) bool { return pack([]*seenPod{p}, limit, limit) != nil })
}

func precedes(a, b order.Key) bool {
	weight := func(r order.Key) int {
		return 3*int(r.Priority) + slices.Index([]order.Standing{order.Surplus, order.Waiting, order.PartlyBound}, r.Standing)
	}
	if isWithin(a) != isWithin(b) {
		return isWithin(a)
	}
	if weight(a) != weight(b) {
		return weight(a) > weight(b)
	}
	return waitsAhead(a, b)
}

// waitsAhead is precedes among those of one priority and standing: the latest promotion goes first, then who holds room, and then the earliest turn.
func waitsAhead(a, b order.Key) bool {
	if a.Promoted != b.Promoted {
		return a.Promoted > b.Promoted
	}
	if a.HoldsSince.IsZero() != b.HoldsSince.IsZero() {
		return b.HoldsSince.IsZero()
	}
	return cmp.Or(a.HoldsSince.Compare(b.HoldsSince), a.Turn.Compare(b.Turn), a.Since.Compare(b.Since), cmp.Compare(a.TieBreak, b.TieBreak)) < 0
}

func isWithin(rank order.Key) bool { return rank.Guarantee != "" }

// outranks reports whether a may take room that b has had.
func outranks(a, b order.Key) bool {
	if a.Guarantee == b.Guarantee {
		return a.Priority > b.Priority
	}
	return !isWithin(b)
}

func byPlan(h *hold.Hold) bool   { return yields(h) || h.Purpose == hold.Preemption }
func yields(h *hold.Hold) bool   { return h.Purpose == hold.Gathering || h.Purpose == hold.Ageing }
func isAgeing(h *hold.Hold) bool { return h.Purpose == hold.Ageing }
func isRepair(h *hold.Hold) bool { return h.Purpose == hold.Repair }
func isBind(h *hold.Hold) bool   { return h.Purpose == hold.Bind }

func (w *world) holds(match func(*hold.Hold) bool) (found []*hold.Hold) {
	for _, holds := range w.state.Holds().ByNode {
		for _, h := range holds {
			if match(h) {
				found = append(found, h)
			}
		}
	}
	return found
}

// inTheWay returns the holds of others that have a better right than the given rank.
func (w *world) inTheWay(key gang.Ref, rank order.Key) []*hold.Hold {
	return w.holds(func(h *hold.Hold) bool {
		return h.Owner.Ref != key && (yields(h) && precedes(h.Key, rank) || !yields(h) && !outranks(rank, h.Key))
	})
}

// follow takes in a pod's change from was to p.
func (w *world) follow(was, p *seenPod) {
	moved := was.group != p.group
	w.forgetTurnsAfter(was, p)
	switch {
	case moved:
		p.arrival = p.created.Add(min(w.now.Sub(p.created), time.Second-1))
		p.refused = time.Time{}
		p.event = ""
		p.moved = was.group != none
		p.earlier = false
		p.recordedIn = ""
		p.stranded = false
	case was.gated && !was.foreign && was.counts():
		p.arrival = w.now
	}
	w.followStart(was, p)
	p.placed = p.placed && !moved && p.node == none && p.counts()
	p.evicted = p.evicted && !p.ended()
	if was.group != none {
		w.followMember(was, p, moved)
	}
	if p.group != none && p.node != none {
		w.gangOf[p.group].began = earlier(w.gangOf[p.group].began, p.boundAt)
	}
	if !p.gone && p.runs() && was.node == none {
		w.followArrival(p)
	}
	w.observe()
}

func (w *world) followMember(was, p *seenPod, moved bool) {
	w.forgetEmptyGroups()
	if was.occupies() && (moved || !p.occupies()) {
		w.followDeparture(w.gangOf[was.group], p, causeOf(p, moved), was.host())
	}
	if moved || was.counts() && (!p.counts() || p.ended()) {
		w.lostAt[p.obj.UID] = w.now
	}
	if was.occupies() && !moved && !p.occupies() {
		w.checkLoss(was, p)
	}
}

func (w *world) followUnreserve(p *seenPod) {
	if !p.placed {
		return
	}
	p.placed = false
	w.gangOf[p.group].lastRank = order.Key{}
	w.lastFailure = w.now
	if p.refused.IsZero() {
		p.refused = w.now
	}
	w.checkRefusal(p)
	w.observe()
}
