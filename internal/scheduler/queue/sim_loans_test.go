package queue_test

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// Who may borrow held room, who owes it to whom, and who may be evicted for that.

type modelLoan struct {
	lender *past
	pod    types.UID
	since  time.Time
	// length is 0 for a loan to a lower priority.
	length time.Duration
	// surplus is set if the pod's gang did not need it.
	surplus bool
}

// due returns the earliest and the latest time from which the borrower may count as late. The API rounds a bind's time to the second.
func (w *world) due(l *modelLoan) (earliest, latest time.Time) {
	p := w.byUID[l.pod]
	start := p.boundAt
	if p.node == none {
		start = w.now
	}
	if p.limit > 0 && p.limit <= l.length {
		end := start.Add(p.limit + p.grace())
		return end, end.Add(10 * time.Second)
	}
	return later(start, l.since).Add(l.length), later(start.Add(time.Second), l.since).Add(l.length)
}

func (w *world) gangWith(p *past) *modelGang {
	if i := slices.IndexFunc(w.gangs, func(g *modelGang) bool { return g.past == p }); i >= 0 {
		return w.gangs[i]
	}
	return nil
}

// loanIsOver reports whether the lender has stopped waiting, or the borrower has ended.
func (w *world) loanIsOver(l *modelLoan) bool {
	lender := w.gangWith(l.lender)
	if lender == nil || w.settled(lender) && (w.isIdle(lender) || w.demand(lender).complete && !w.lacksRoom(lender, w.demand(lender))) {
		return true
	}
	return w.byUID[l.pod] == nil || w.byUID[l.pod].ended()
}

func (w *world) owes(p *seenPod) bool {
	return slices.ContainsFunc(w.loans, func(l *modelLoan) bool { return l.pod == p.obj.UID })
}

// promisesOf returns the loans by which p has promised lender to end.
func (w *world) promisesOf(p *seenPod, lender *past) []*modelLoan {
	return slices.DeleteFunc(slices.Clone(w.loans), func(l *modelLoan) bool { return l.lender != lender || l.length == 0 || l.pod != p.obj.UID })
}

// surelyOverstays reports whether, at the given time, p is past a promise that the queue has to remember.
func (w *world) surelyOverstays(p *seenPod, lender *past, at time.Time) bool {
	return p.occupies() && slices.ContainsFunc(w.promisesOf(p, lender), func(l *modelLoan) bool {
		_, latest := w.due(l)
		return !at.Before(latest)
	})
}

// isSurplus is for a member that occupies its node. Those that have borrowed as surplus come last.
func (w *world) isSurplus(p *seenPod) bool {
	borrowed := func(m *seenPod) bool {
		return slices.ContainsFunc(w.loans, func(l *modelLoan) bool { return l.pod == m.obj.UID && l.surplus })
	}
	own := w.members(p.group, func(m *seenPod) bool { return m.occupies() && !borrowed(m) })
	last := w.members(p.group, func(m *seenPod) bool { return m.occupies() && borrowed(m) })
	return slices.Index(append(own, last...), p) >= w.minMember(p.group)
}

func endsInTime(h *hold.Hold, p hold.Pledge) bool {
	return !p.EndsBy.IsZero() && !h.From.IsZero() && p.EndsBy.Compare(earlier(h.From, h.Until)) <= 0
}

func lends(h *hold.Hold, p hold.Pledge) bool {
	return isAgeing(h) && p.StopsQuickly && (endsInTime(h, p) || !p.Guaranteed && h.Terms.Evicts.Preempts && h.Key.Priority > p.TopPriority)
}

// limit returns the longest limit among g's pending members, or 0 if one has none. Under a Team's limits it is the queue's word, which checkLimits bounds.
func (w *world) limit(g *modelGang) (longest time.Duration) {
	if w.mayGetLimit(g) {
		return w.state.LongestRunOf(g.key)
	}
	if w.demand(g).absent != [podGroups]int{} {
		return 0
	}
	for _, i := range g.groups {
		for _, p := range w.members(i, (*seenPod).waits) {
			if p.limit == 0 {
				return 0
			}
			longest = max(longest, p.limit+p.grace())
		}
	}
	return longest
}

// pledge returns what g can offer now. It leaves out the promise of a run that is under way.
func (w *world) pledge(g *modelGang, c *claim) hold.Pledge {
	pledge := hold.Pledge{StopsQuickly: true}
	for _, i := range g.groups {
		for _, p := range w.members(i, func(p *seenPod) bool { return p.waits() || p.occupies() }) {
			pledge.StopsQuickly = pledge.StopsQuickly && !p.slow
			pledge.TopPriority = max(pledge.TopPriority, p.priority)
		}
	}
	if c.absent != [podGroups]int{} {
		pledge = hold.Pledge{}
	}
	pledge.Guaranteed = isWithin(c.rank)
	length := w.limit(g)
	if g.promise > 0 && !c.runs && !c.retries && (length == 0 || g.promise < length) {
		length = g.promise
	}
	if length > 0 {
		pledge.EndsBy = w.now.Add(length)
	}
	return pledge
}

func (w *world) checkPledge(t *queue.Attempt, g *modelGang, c *claim) {
	want := w.pledge(g, c)
	// The promise of a run counts from its first bind, so a member that joins cannot renew it.
	// PodGroups that have run apart before their GangGroup came have no one first bind.
	if (c.runs || c.retries) && t.EndsBy.After(w.now) && (want.EndsBy.IsZero() || t.EndsBy.Before(want.EndsBy)) {
		allows := func(p *seenPod) bool {
			return p.placed || p.spared || p.occupies() && !t.EndsBy.After(p.boundAt.Add(g.promise))
		}
		renewed := t.EndsBy.After(w.now.Add(g.promise)) || c.runs && len(g.groups) == 1 && !w.has(g, allows)
		w.require(!renewed, "lending: %v has renewed its promise", t.Gang.Ref)
		want.EndsBy = t.EndsBy
	}
	want.MadeAt = w.now
	w.require(t.Pledge == want, "lending: %v pledges %v, want %v", t.Gang.Ref, &t.Pledge, &want)
}

// lend records a loan for each lender that holds room on node and still waits.
func (w *world) lend(borrower modelLoan, pledge hold.Pledge, lent []*hold.Hold, node string) {
	for _, h := range lent {
		i := slices.IndexFunc(w.gangs, func(g *modelGang) bool { return g.uid == h.Owner.UID })
		if h.Node() != node || i < 0 || w.claim(w.gangs[i]) == nil {
			continue
		}
		l := borrower
		kind := priorityLoans
		l.lender = w.gangs[i].past
		l.since = w.now
		if endsInTime(h, pledge) {
			l.length = max(pledge.EndsBy.Sub(pledge.MadeAt), time.Second)
			kind = promiseLoans
		}
		w.addLoan(l)
		w.reached[kind]++
		if e := w.expected[h.Owner.UID]; e != nil {
			e.lent = true
		}
	}
}

// addLoan keeps the first of two promises to the same lender.
func (w *world) addLoan(l modelLoan) {
	if !slices.ContainsFunc(w.loans, func(old *modelLoan) bool { return old.lender == l.lender && old.pod == l.pod }) {
		w.logf("  loan to pod %q for %v", l.pod, l.length)
		w.loans = append(w.loans, &l)
	}
}

// followLeaver is for a running pod that is in another gang than before, or in none. It owes what it did.
func (w *world) followLeaver(p *seenPod) {
	if w.owes(p) {
		w.reached[leavingBorrowers]++
	}
}

// followBorrowing is for a release. A member owes nothing for room that it has lost since a bind failed. before are the holds as they were.
func (w *world) followBorrowing(t *toyAttempt, before []*hold.Hold) {
	for _, slot := range t.slots {
		if !slices.ContainsFunc(before, func(h *hold.Hold) bool { return isBind(h) && h.Pod.UID == slot.Pod.UID }) {
			w.loans = slices.DeleteFunc(w.loans, func(l *modelLoan) bool { return l.pod == slot.Pod.UID })
		}
		if slot.Borrowed {
			w.lend(modelLoan{pod: slot.Pod.UID, surplus: t.Surplus}, t.Pledge, t.Lent, slot.Node)
		}
	}
}

// schedulePlainPod binds a new pod as the plugin would, if it fits some node around the holds that are not lent to it.
func (w *world) schedulePlainPod() {
	if w.attempt != nil {
		return
	}
	pod := w.randomPod(none)
	node := w.rand.IntN(nodes)
	pod.priority = 0
	pod.service = false
	pod.limit = pick[time.Duration](w, 5, 20, 100) * time.Second
	w.create(pod)
	w.seeAll()
	stored := w.api.pod(w.api.ids)
	p := w.byUID[stored.uid()]
	own := w.state.PlainPods.ClaimOf(p.obj, w.now)
	given := own.Stay.Limits.For(p.obj, w.now)
	limitedPod := given.Applied(p.obj)
	if team := w.teamOf(p.namespace); team.setsLimits() {
		w.checkFirstLimit(p, gang.Limit(limitedPod), team)
	}
	isReserved := w.state.PlainPods.Closes(p.obj, &own, nodeNames[node], w.now) != ""
	w.require(isReserved == w.isInTheWay(limitedPod, nodeNames[node], w.now, false), "reservations: %s is closed to pod %d: %t", nodeNames[node], p.id, isReserved)
	c := hold.Claimant{Key: own.Key, Pledge: hold.PledgeOf(limitedPod, w.now)}
	w.require(c.Pledge == hold.Pledge{StopsQuickly: !p.slow, EndsBy: w.now.Add(lengthOf(limitedPod)), MadeAt: w.now}, "lending: pod %d pledges %v", p.id, &c.Pledge)
	c.Guaranteed = isWithin(c.Key)
	blocking, lent := w.state.Holds().Against(c)
	w.checkOthers(c, nil, blocking, lent)
	w.voidExpectations(c.Key)

	stored.gone = isReserved || own.Capped || !w.nodesInside(own.Fence)[node] || w.freeRoom(blocking)[node] < p.size
	if !stored.gone {
		w.impose(stored, given)
		stored.node = node
		w.checkCeilings(gang.PodRef(p.obj), []plan.Slot{{Candidate: plan.Candidate{Pod: p.obj}, Node: nodeNames[node]}})
		placement := queue.Placement{Node: nodeNames[node], Claimant: c}
		if w.freeRoom(slices.Concat(blocking, lent))[node] < p.size {
			_, placement.Lent = w.state.Holds().AgainstOn(nodeNames[node], c)
			w.reached[plainLoans]++
		}
		w.state.PlainPods.Placed(p.obj, placement, w.now)
		w.lend(modelLoan{pod: p.obj.UID}, c.Pledge, placement.Lent, nodeNames[node])
	}
	w.write(stored)
	w.seeAll()
}

// checkBorrowers compares the pods that the gang is told it may evict, once they are late, with those that have promised so.
func (w *world) checkBorrowers(t *queue.Attempt, g *modelGang) {
	for _, p := range w.pods {
		if !p.occupies() {
			continue
		}
		until, listed := borrowersOf(t)[p.obj.UID]
		promises := w.promisesOf(p, g.past)
		w.require(listed == (len(promises) > 0), "loans: %v takes pod %d to have promised: %t", t.Gang.Ref, p.id, listed)
		if listed {
			earliest, latest := w.due(promises[0])
			w.require(!until.Before(earliest), "only overstayers are evicted: pod %d has not promised %v to end by %v", p.id, t.Gang.Ref, until)
			w.require(!until.After(latest), "no starvation: pod %d has promised %v to end before %v", p.id, t.Gang.Ref, until)
		}
	}
}

// checkDeadlock is for a gang that is evicted with no other right. Both must have been broken for maxHoldSeconds, and it must come later.
func (w *world) checkDeadlock(t *toyAttempt, victim *modelGang, objection string) {
	for _, g := range []*modelGang{w.gang(t.Gang.Ref), victim} {
		w.require(!g.brokenSince.IsZero() && w.now.Sub(g.brokenSince) >= maxHold, "%s: %v evicts %v", objection, t.Gang.Ref, victim.key)
	}
	w.require(precedes(t.Key, w.claim(victim).rank), "deadlock: %v evicts %v, which comes before it", t.Gang.Ref, victim.key)
	w.reached[deadlocks]++
}

// checkVictims wants a lower rank, a broken promise or a deadlock behind each eviction.
func (w *world) checkVictims(t *toyAttempt, victims []*corev1.Pod) {
	lender := w.gang(t.Gang.Ref).past
	late := func(p *seenPod) bool {
		return slices.ContainsFunc(w.promisesOf(p, lender), func(l *modelLoan) bool {
			earliest, _ := w.due(l)
			return !w.now.Before(earliest)
		})
	}
	// A member that has borrowed by its lower priority takes its gang with it, like one that is late.
	yields := func(p *seenPod) bool {
		byPriority := func(l *modelLoan) bool { return l.lender == lender && l.pod == p.obj.UID && l.length == 0 }
		return p.priority < t.Key.Priority && w.guaranteeOver(p, t.Occupants) == "" && slices.ContainsFunc(w.loans, byPriority)
	}
	for _, victim := range victims {
		p := w.byUID[victim.UID]
		takesAll := func(m *seenPod) bool { return m.occupies() && (late(m) || yields(m)) && !w.isSurplus(m) }
		if !p.counts() || late(p) || p.group != none && w.has(w.gangOf[p.group], takesAll) {
			continue
		}
		objection := w.objectionTo(t, p)
		if objection == "" {
			w.followVictim(t, p)
			continue
		}
		w.require(p.group != none, "%s: %v evicts pod %d", objection, t.Gang.Ref, p.id)
		w.checkDeadlock(t, w.gangOf[p.group], objection)
	}
}

// followEviction is for just before the victims count as evicted. They owe what they did until they have gone,
// since a deletion can fail. An overstayer is told so, and loses its age.
func (w *world) followEviction(eviction queue.Eviction, events []queue.Event) {
	var lender *past
	if i := slices.IndexFunc(w.gangs, func(g *modelGang) bool { return g.uid != "" && g.uid == eviction.Preemptor.UID }); i >= 0 {
		lender = w.gangs[i].past
	}
	var overstayed []*modelGang
	plannedAt := earlier(w.now, w.lastPlan)
	for _, victim := range eviction.Victims {
		p := w.byUID[victim.UID]
		if p == nil || p.group == none || !p.occupies() {
			continue
		}
		g := w.gangOf[p.group]
		w.followDeparture(g, p, byPreemption, p.host())
		if g.uid != "" && w.surelyOverstays(p, lender, plannedAt) {
			overstayed = append(overstayed, g)
		}
	}
	for _, g := range overstayed {
		goesWhole := !w.has(g, func(p *seenPod) bool { return p.occupies() && eviction.Causes[p.obj.UID] == "" })
		if goesWhole {
			g.interrupted = time.Time{}
		}
		w.reached[overstays]++
		w.require(slices.ContainsFunc(events, func(e queue.Event) bool { return e.Regarding.UID == g.uid && e.Reason == string(rights.Overstayed) }),
			"events: %v is not told that it has overstayed", g.key)
	}
}

// checkOverstayersGo is for a gang that sleeps, while no pod is on its way out.
func (w *world) checkOverstayersGo(g *modelGang, c *claim, others []*hold.Hold) {
	if len(w.loans) == 0 || c.minResources > 0 || w.mayBePaused(g) || w.mayEndFirst(g, c) || slices.ContainsFunc(w.pods, func(p *seenPod) bool { return p.host() != none && !p.occupies() }) {
		return
	}
	// A running pod that is relabelled into a borrower wakes nobody. The lender finds it at the end of its sleep.
	overstays := func(p *seenPod) bool {
		return !p.moved && !w.runsIn(p, g.key) && w.surelyOverstays(p, g.past, w.lastTick)
	}
	w.require(!c.fits(w.roomWithout(overstays, others).only(w.surelyOpen(g, c)).only(w.unreserved(g))), "no starvation: only overstayers keep %v waiting", g.key)
}

// isStored reports whether the lender's status has l, with a promise that is no shorter and less than two seconds longer.
func (w *world) isStored(l *modelLoan) bool {
	status := w.api.statuses.reports[w.gangWith(l.lender).key].Status
	return status != nil && slices.ContainsFunc(status.Loans, func(stored schedulingv1alpha1.Loan) bool {
		if stored.Borrower.UID != l.pod || stored.Until.IsZero() {
			return stored.Borrower.UID == l.pod && l.length == 0
		}
		longer := stored.Until.Sub(stored.Since.Time) - l.length
		return longer >= 0 && longer < 2*time.Second
	})
}

// checkLoansAreStored is for the loans that were made up to the given time.
func (w *world) checkLoansAreStored(madeBy time.Time) {
	for _, l := range w.loans {
		if !l.since.After(madeBy) && w.byUID[l.pod].occupies() {
			w.require(w.isStored(l), "no starvation: the next leader would not know a loan of %v", w.gangWith(l.lender).key)
		}
	}
}

// restoreLoans keeps the stored loans of pods that still run.
func (w *world) restoreLoans(lender *modelGang, stored []schedulingv1alpha1.Loan) {
	for _, s := range stored {
		l := modelLoan{lender: lender.past, pod: s.Borrower.UID, since: s.Since.Time, surplus: s.Surplus}
		if !s.Until.IsZero() {
			l.length = s.Until.Sub(l.since)
		}
		if p := w.byUID[l.pod]; p != nil && p.runs() && !w.loanIsOver(&l) {
			w.addLoan(l)
			w.reached[restoredLoans]++
		}
	}
}
