package queue_test

// Who may borrow held room, who owes it to whom, and who may be evicted for that.

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/hold"
	"github.com/lockstep-scheduler/lockstep/internal/queue"
)

type modelLoan struct {
	lender *past
	// The borrower is one run of a gang, or else one pod.
	gang *past
	pod  types.UID
	// until is zero for a loan to a lower priority.
	since, until time.Time
	// doubtful is set if the queue may have forgiven the loan: after failed binds, or after a change of leader.
	doubtful bool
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
	if l.gang == nil {
		return w.byUID[l.pod] == nil || w.byUID[l.pod].ended()
	}
	borrower := w.gangWith(l.gang)
	if borrower != nil && w.has(borrower, (*seenPod).occupies) {
		return false
	}
	l.doubtful = true
	return borrower == nil || !w.hasBindHold(borrower)
}

func (w *world) covers(l *modelLoan, p *seenPod) bool {
	return l.pod == p.obj.UID || p.group != none && p.occupies() && w.gangOf[p.group].past == l.gang
}

// promisesOf returns the loans by which p has promised lender to end.
func (w *world) promisesOf(p *seenPod, lender *past) []*modelLoan {
	return slices.DeleteFunc(slices.Clone(w.loans), func(l *modelLoan) bool { return l.lender != lender || l.until.IsZero() || !w.covers(l, p) })
}

// surelyOverstays reports whether, at the given time, p is past a promise that the queue has to remember.
func (w *world) surelyOverstays(p *seenPod, lender *past, at time.Time) bool {
	return p.occupies() && slices.ContainsFunc(w.promisesOf(p, lender), func(l *modelLoan) bool { return !l.doubtful && !at.Before(l.until) })
}

func endsInTime(h *hold.Hold, p hold.Pledge) bool {
	return !p.EndsBy.IsZero() && !h.Terms.NeededAt.IsZero() && p.EndsBy.Compare(earlier(h.Terms.NeededAt, h.Until)) <= 0
}

func lends(h *hold.Hold, p hold.Pledge) bool {
	return isAgeing(h) && p.StopsQuickly && (endsInTime(h, p) || h.Terms.Preempts && h.Precedence.Priority > p.TopPriority)
}

// limit returns the longest limit among g's pending members, or 0 if one has none.
func (w *world) limit(g *modelGang) (longest time.Duration) {
	if w.demand(g).absent != [podGroups]int{} {
		return 0
	}
	for _, i := range g.groups {
		for _, p := range w.members(i, (*seenPod).waits) {
			if p.limit == 0 {
				return 0
			}
			longest = max(longest, p.limit)
		}
	}
	return longest
}

// pledge returns what g can offer now. It leaves out the promise of a run that is under way.
func (w *world) pledge(g *modelGang, c *claim) hold.Pledge {
	pledge := hold.Pledge{StopsQuickly: true}
	for _, i := range g.groups {
		for _, p := range w.members(i, func(p *seenPod) bool { return p.waits() || p.occupies() }) {
			pledge.StopsQuickly, pledge.TopPriority = pledge.StopsQuickly && !p.slow, max(pledge.TopPriority, p.priority)
		}
	}
	if c.absent != [podGroups]int{} {
		pledge = hold.Pledge{}
	}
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
		w.require(!renewed, "lending: %v has renewed its promise", t.Gang)
		want.EndsBy = t.EndsBy
	}
	w.require(t.Pledge == want, "lending: %v pledges %v, want %v", t.Gang, &t.Pledge, &want)
}

// lend records a loan for each lender that holds room on node and still waits.
func (w *world) lend(borrower modelLoan, pledge hold.Pledge, lent []*hold.Hold, node string) {
	for _, h := range lent {
		i := slices.IndexFunc(w.gangs, func(g *modelGang) bool { return g.uid == h.Precedence.UID })
		if h.Node() != node || i < 0 || w.claim(w.gangs[i]) == nil {
			continue
		}
		l, kind := borrower, priorityLoans
		l.lender, l.since = w.gangs[i].past, w.now
		if endsInTime(h, pledge) {
			l.until, kind = pledge.EndsBy, promiseLoans
		}
		w.addLoan(l)
		w.reached[kind]++
		if e := w.expected[h.Precedence.UID]; e != nil {
			e.lent = true
		}
	}
}

// addLoan leaves it open whether a second promise to the same lender counts.
func (w *world) addLoan(l modelLoan) {
	l.doubtful = l.doubtful || slices.ContainsFunc(w.loans, func(old *modelLoan) bool { return old.lender == l.lender && old.gang == l.gang && old.pod == l.pod })
	w.logf("  loan to pod %q or its gang until %v, doubtful: %t", l.pod, l.until.Sub(epoch), l.doubtful)
	w.loans = append(w.loans, &l)
}

// takeLoansAlong is for a pod that stays on its node, and no longer counts in the gang that it ran in.
func (w *world) takeLoansAlong(pod types.UID, from *past) (owes bool) {
	for _, l := range w.loans {
		if l.gang == from {
			w.addLoan(modelLoan{lender: l.lender, pod: pod, since: l.since, until: l.until, doubtful: l.doubtful})
			owes = true
		}
	}
	return owes
}

// followLeaver is for a running pod that is in another gang than before, or in none.
func (w *world) followLeaver(pod types.UID, from *past) {
	if w.takeLoansAlong(pod, from) {
		w.reached[leavingBorrowers]++
	}
}

// followBorrowing is for a release. Members that join a running gang borrow for themselves, and owe nothing
// for room that they have lost since a bind failed. before are the holds as they were.
func (w *world) followBorrowing(t *toyAttempt, before []*hold.Hold) {
	joins := w.has(w.gang(t.Gang), (*seenPod).occupies)
	for _, slot := range t.slots {
		if !slices.ContainsFunc(before, func(h *hold.Hold) bool { return isBind(h) && h.Pod.UID == slot.Pod.UID }) {
			w.loans = slices.DeleteFunc(w.loans, func(l *modelLoan) bool { return l.pod == slot.Pod.UID })
		}
		switch {
		case !slot.Borrowed:
		case joins:
			w.lend(modelLoan{pod: slot.Pod.UID}, t.Pledge, t.Lent, slot.Node)
		default:
			w.lend(modelLoan{gang: t.of}, t.Pledge, t.Lent, slot.Node)
		}
	}
}

// schedulePlainPod binds a new pod as the plugin would, if it fits some node around the holds that are not lent to it.
func (w *world) schedulePlainPod() {
	if w.attempt != nil {
		return
	}
	pod, node := w.randomPod(none), w.rand.IntN(nodes)
	pod.priority, pod.service, pod.limit = 0, false, pick[time.Duration](w, 5, 20, 100)*time.Second
	w.create(pod)
	w.seeAll()
	stored := w.api.pod(w.api.ids)
	p := w.byUID[stored.uid()]
	c := hold.Claimant{Precedence: gang.PrecedenceOf(p.obj, w.now), Pledge: hold.PledgeOf(p.obj, w.now)}
	w.require(c.Pledge == hold.Pledge{StopsQuickly: !p.slow, EndsBy: w.now.Add(p.limit)}, "lending: pod %d pledges %v", p.id, &c.Pledge)
	blocking, lent := w.state.Holds().Against(c)
	w.checkOthers(c, nil, blocking, lent)
	w.voidExpectations(c.Precedence)

	stored.gone = w.freeRoom(blocking)[node] < p.size
	if !stored.gone {
		stored.node = node
	}
	if !stored.gone && w.freeRoom(slices.Concat(blocking, lent))[node] < p.size {
		_, lent = w.state.Holds().AgainstOn(nodeNames[node], c)
		w.state.Lend(p.obj, c.Pledge, lent, w.now)
		w.lend(modelLoan{pod: p.obj.UID}, c.Pledge, lent, nodeNames[node])
		w.reached[plainLoans]++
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
		until, listed := t.Borrowers[p.obj.UID]
		promises := w.promisesOf(p, g.past)
		w.require(!listed || slices.ContainsFunc(promises, func(l *modelLoan) bool { return l.until.Equal(until) }),
			"only overstayers are evicted: pod %d has not promised %v to end by %v", p.id, t.Gang, until)
		w.require(!slices.ContainsFunc(promises, func(l *modelLoan) bool { return !l.doubtful && (!listed || until.After(l.until)) }),
			"no starvation: %v has forgotten the promise of pod %d", t.Gang, p.id)
	}
}

// checkVictims wants a lower priority or a broken promise behind each eviction.
func (w *world) checkVictims(t *queue.Attempt, victims []*corev1.Pod) {
	lender := w.gang(t.Gang).past
	late := func(p *seenPod) bool {
		return slices.ContainsFunc(w.promisesOf(p, lender), func(l *modelLoan) bool { return !w.now.Before(l.until) })
	}
	for _, victim := range victims {
		p := w.byUID[victim.UID]
		w.require(!p.counts() || p.priority < t.Precedence.Priority || late(p) || p.group != none && w.has(w.gangOf[p.group], late),
			"only overstayers are evicted: %v evicts pod %d", t.Gang, p.id)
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
	for _, victim := range eviction.Victims {
		p := w.byUID[victim.UID]
		if p == nil || p.group == none || !p.occupies() {
			continue
		}
		g := w.gangOf[p.group]
		w.followDeparture(g, byPreemption, p.host())
		if g.uid != "" && w.surelyOverstays(p, lender, w.now) {
			overstayed = append(overstayed, g)
		}
		w.takeLoansAlong(victim.UID, g.past)
	}
	for _, g := range overstayed {
		g.interrupted = time.Time{}
		w.reached[overstays]++
		w.require(slices.ContainsFunc(events, func(e queue.Event) bool { return e.Regarding.UID == g.uid && e.Reason == string(queue.Overstayed) }),
			"events: %v is not told that it has overstayed", g.key)
	}
}

// checkOverstayersGo is for a gang that sleeps, while no pod is on its way out.
func (w *world) checkOverstayersGo(g *modelGang, c *claim, others []*hold.Hold) {
	if len(w.loans) == 0 || c.minResources > 0 || w.mayBePaused(g) || slices.ContainsFunc(w.pods, func(p *seenPod) bool { return p.host() != none && !p.occupies() }) {
		return
	}
	// A running pod that is relabelled into a borrower wakes nobody. The lender finds it at the end of its sleep.
	overstays := func(p *seenPod) bool {
		return !p.moved && !w.runsIn(p, g.key) && w.surelyOverstays(p, g.past, w.lastTick)
	}
	w.require(!c.fits(w.roomWithout(overstays, others)), "no starvation: only overstayers keep %v waiting", g.key)
}

// isStored reports whether the lender's status has l, with a promise that is no earlier and less than a second later.
func (w *world) isStored(l *modelLoan) bool {
	borrower := l.pod
	if l.gang != nil {
		borrower = w.gangWith(l.gang).uid
	}
	status := w.api.statuses.reports[w.gangWith(l.lender).key].Status
	return status != nil && slices.ContainsFunc(status.Loans, func(stored schedulingv1alpha1.Loan) bool {
		return stored.Borrower.UID == borrower && !stored.Until.Time.Before(l.until) && stored.Until.Sub(l.until) < time.Second
	})
}

// checkLoansAreStored is for the promises that were made up to the given time.
func (w *world) checkLoansAreStored(madeBy time.Time) {
	for _, l := range w.loans {
		if !l.doubtful && !l.until.IsZero() && !l.since.After(madeBy) && (l.gang != nil || w.byUID[l.pod].occupies()) {
			w.require(w.isStored(l), "no starvation: the next leader would not know a promise to %v", w.gangWith(l.lender).key)
		}
	}
}

// restoreLoans keeps the stored loans of pods that still run, and of gangs whose pods allow that this is the run that borrowed.
func (w *world) restoreLoans(lender *modelGang, stored []schedulingv1alpha1.Loan) {
	for _, s := range stored {
		l := modelLoan{lender: lender.past, since: s.Since.Time, until: s.Until.Time}
		boundInTime := func(p *seenPod) bool { return p.node != none && p.boundAt.Sub(l.since) <= 2*time.Second }
		i := slices.IndexFunc(w.gangs, func(g *modelGang) bool { return g.uid == s.Borrower.UID })
		switch p := w.byUID[s.Borrower.UID]; {
		case p != nil && p.runs():
			l.pod = p.obj.UID
		case i >= 0 && w.has(w.gangs[i], boundInTime):
			l.gang = w.gangs[i].past
			l.doubtful = !w.has(w.gangs[i], func(p *seenPod) bool { return p.occupies() && boundInTime(p) })
		default:
			continue
		}
		if !w.loanIsOver(&l) {
			w.addLoan(l)
			w.reached[restoredLoans]++
		}
	}
}
