package queue_test

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// In an orderly history nothing fails and nothing is late, except that gangs break their promises and leaders change.
// The start that an ageing gang expects must then hold, whatever it lends.

// reportInterval is the longest that news takes to reach a status.
const reportInterval = 5 * time.Second

var orderlySteps = slices.Concat(
	times(6, (*world).arrive), times(5, (*world).arriveSmall), times(1, (*world).changeLeader),
	times(1, func(w *world) { w.changeTeam(); w.flow(time.Second) }),
	times(1, func(w *world) { w.schedulePlainPod(); w.flow(time.Second) }),
	times(4, func(w *world) { w.flow(pick[time.Duration](w, 3, 10, 30, 100) * time.Second) }),
)

// expectation is the start that an ageing gang has been given.
type expectation struct {
	rank  order.Key
	start time.Time
	lent  bool
}

// arrive submits a job of any size.
func (w *world) arrive() {
	p := w.randomPod(none)
	p.priority = pick[int32](w, 0, 0, 0, 1)
	w.submitOrderly(p, pick[int32](w, 1, 2, 2, 3, 3), pick[int32](w, 0, 30, 90, 90, 300))
	w.flow(time.Second)
}

// arriveSmall submits one or two jobs at once that have a good chance to borrow.
func (w *world) arriveSmall() {
	for range pick(w, 1, 2) {
		p := w.randomPod(none)
		p.priority = 0
		p.size = 1
		w.submitOrderly(p, pick[int32](w, 1, 1, 2), pick[int32](w, 1, 10, 30))
	}
	w.flow(time.Second)
}

// submitOrderly gives a job to a PodGroup that has no pods, if there is one. Some jobs take far longer than they promise.
func (w *world) submitOrderly(p toyPod, size, promise int32) {
	group, found := some(w, w.rand.Perm(podGroups), func(i int) bool {
		return !slices.ContainsFunc(w.api.pods, func(p *toyPod) bool { return p.group == i })
	})
	if !found {
		w.flow(10 * time.Second)
		return
	}
	pg := w.nextPodGroup(group)
	pg.Spec.MinMember = size
	pg.Spec.ReserveAfterSeconds = new(pick[int32](w, 0, 0, 0, 20))
	p.group = group
	p.service = false
	p.work = 200 * time.Second
	if promise > 0 {
		pg.Spec.ExpectedRunSeconds = &promise
		p.work = secondsOf(new(pick(w, promise, promise, (promise+1)/2, promise+150)))
	}
	w.api.podGroups[group] = pg
	w.logSpec(pg)
	members := slices.Repeat([]*seenPod{{toyPod: p}}, int(size))
	if pack(members, w.api.capacity, w.api.capacity) != nil {
		for range members {
			w.create(p)
		}
	}
}

// changeLeader waits until the status has every promise. One that is not stored yet would be forgiven.
func (w *world) changeLeader() {
	for slices.ContainsFunc(w.loans, func(l *modelLoan) bool { return w.now.Sub(l.since) < reportInterval }) {
		w.flow(reportInterval)
	}
	w.restart()
	w.flow(time.Second)
}

// flow lets time pass, and stops at each end of a pod and each deadline of the queue.
func (w *world) flow(d time.Duration) {
	until := w.now.Add(d)
	for w.keepUp(); w.now.Before(until); w.keepUp() {
		next := until
		consider := func(t time.Time) {
			if t.After(w.now) {
				next = earlier(next, t)
			}
		}
		// Pauses have jitter, and an orderly history keeps to whole seconds.
		consider(w.state.NextDeadline().Add(time.Second - 1).Truncate(time.Second))
		for _, p := range w.api.pods {
			if end, _ := p.end(); p.runs() {
				consider(end)
			}
		}
		w.loop.TellReporter(w.now)
		w.now = next
		w.logf("  at %v", w.now.Sub(epoch))
	}
}

// keepUp does all that is due now. Pods that have ended are cleaned up, and victims leave at once.
func (w *world) keepUp() {
	w.endDuePods()
	for _, p := range slices.Clone(w.api.pods) {
		if p.gone = p.ended(); p.gone {
			w.write(p)
		}
	}
	w.seeAll()
	w.tick()
	w.rest()
	for w.terminate() {
		w.rest()
	}
	w.checkLoansAreStored(w.now.Add(-reportInterval))
	w.checkEvictorsHaveStarted()
	w.voidLateExpectations()
	for uid, e := range w.expected {
		w.require(w.now.Before(e.start), "expected start: %s still waits at %v", uid, e.start.Sub(epoch))
	}
}

// voidExpectations is for when something of the given rank is tried. Those that it goes before cannot count on their start.
// A new leader cannot tell which of two gangs arrived first within one second, or began to hold room first.
func (w *world) voidExpectations(rank order.Key) {
	maps.DeleteFunc(w.expected, func(uid types.UID, e *expectation) bool {
		sameSecond := rank.Since.Truncate(time.Second).Equal(e.rank.Since.Truncate(time.Second))
		if uid == types.UID(rank.TieBreak) {
			return !sameSecond
		}
		heldInSameSecond := !rank.HoldsSince.IsZero() && rank.HoldsSince.Truncate(time.Second).Equal(e.rank.HoldsSince.Truncate(time.Second))
		return precedes(rank, e.rank) || (sameSecond || heldInSameSecond) && areEquals(rank, e.rank)
	})
}

// voidLateExpectations drops the starts that lending is not to blame for: the hold has reached its bound,
// a namespace has a reservation that it must not hold room in, or a gang that has borrowed nothing from this one is past its promise.
func (w *world) voidLateExpectations() {
	for _, g := range w.gangs {
		late := func(p *seenPod) bool {
			return p.group != none && p.counts() && p.runs() && w.gangOf[p.group].promise > 0 && !w.now.Before(p.boundAt.Add(w.gangOf[p.group].promise)) &&
				!slices.ContainsFunc(w.loans, func(l *modelLoan) bool { return l.lender == g.past && l.pod == p.obj.UID })
		}
		if w.expected[g.uid] != nil && (w.mayBePaused(g) || w.meetsOwner(g) || slices.ContainsFunc(w.pods, late)) {
			delete(w.expected, g.uid)
		}
	}
}

// checkExpectedStart is for after a plan that did not fit.
func (w *world) checkExpectedStart(t *toyAttempt) {
	if w.expected == nil || awaitsVictims(t.failure) || t.failure.Purpose() == hold.Preemption {
		return
	}
	// No time is given for room that lacks only the deletion of evicted pods.
	ageing := ptr.Deref(t.failure.Ageing, plan.Ageing{})
	awaited := slices.Concat(slices.Collect(maps.Values(ageing.Awaited))...)
	if len(awaited) > 0 && !slices.ContainsFunc(awaited, func(pod types.UID) bool { return !w.byUID[pod].evicted }) {
		return
	}
	w.voidLateExpectations()
	if !t.Ages {
		// A new leader can take a gang to be up to a second younger.
		delete(w.expected, t.Gang.UID)
	}
	var start time.Time
	// A gang that cannot tell when it will start still lends its room until the end of the maintenance that it waits for.
	if t.failure.Ageing != nil && !t.failure.Outlook.Start.IsZero() {
		start = ageing.From
	}
	if e := w.expected[t.Gang.UID]; e != nil {
		w.require(!start.IsZero() && !start.After(e.start), "expected start: that of %v moves back from %v to %v", t.Gang.Ref, e.start, start)
		e.start = start
	} else if start.After(w.now) {
		w.expected[t.Gang.UID] = &expectation{rank: t.Key, start: start}
	}
	if e := w.expected[t.Gang.UID]; e != nil {
		e.rank.Share = w.shareOf(w.gang(t.Gang.Ref))
	}
}

func (w *world) meetExpectation(uid types.UID) {
	if e := w.expected[uid]; e != nil && e.lent {
		w.reached[startsAfterLoans]++
	}
	delete(w.expected, uid)
}
