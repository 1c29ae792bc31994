package queue

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

const (
	// frontOfLine is how many gangs of a pool know their exact position, and whom they wait for. What the others know
	// seldom changes, so that one start costs a few dozen plans and writes however long the line is.
	frontOfLine = 20
	// frontOfAllPools bounds the gangs that know whom they wait for, but for the first of each pool.
	frontOfAllPools = 100
	// forecastInterval is the least time between two plans that only bring a gang's outlook up to date.
	forecastInterval = 5 * time.Second
)

// Place is what a gang knows about its place among those that lack room and could use the same nodes.
type Place struct {
	// Position counts from 1, and is rounded down to its first digit behind the front. It is 0 until the gang
	// has been numbered, and for one that never fits.
	Position int
	// Front is set for the first few. Gangs that never fit count as the last for that.
	Front bool
	// Holders are the gangs that hold room which this one could use.
	Holders []gang.ID
	Outlook plan.Outlook
	// Obstacles sums up what is in the gang's way, without any count. It is only good for comparing.
	Obstacles string
}

type place struct {
	Place
	neverFits bool
	pool      plan.Pool
	// startIfFirst is the expected start of a gang that has yet to be numbered. It holds only if nobody is ahead.
	startIfFirst time.Time
	// outlookAt is when the outlook was worked out, and outdated is set if there has been a plan without one since,
	// or a change while the gang was not at the front.
	outlookAt time.Time
	outdated  bool
}

// forecastDue spaces forecasts out, the more so the further back a gang is.
func (p *place) forecastDue() time.Time {
	return p.outlookAt.Add(time.Duration(max(p.Position, 1)) * forecastInterval)
}

// nextForecast returns when a sleeping gang has to be planned so that its outlook is right again, or zero.
func (p *place) nextForecast() time.Time {
	if !p.Front || !p.outdated {
		return time.Time{}
	}
	return p.forecastDue()
}

// line knows why each gang waits, numbers those that lack room, and keeps the outlooks of the first few up to date.
type line struct {
	phases  *phases
	effects *Effects
	// plainPods are those that have found no node. They count for the positions of gangs, and have none themselves.
	plainPods map[gang.Ref]plan.Pool
	pools     pools
	// open is set once this replica leads. Until then nobody would read a position or an outlook.
	open bool
	// changed is set while some gang's place may be out of date.
	changed bool
	// version counts how often the line has been numbered.
	version uint64
}

func (l *line) forget(e *entry) {
	l.changed = true
	l.effects.tell(e, Removed)
}

// follow takes in a change of e's members or definition. hasStatus says that it has something to store even if it does not wait.
func (l *line) follow(e *entry, hadQuorum, hasStatus bool) {
	l.changed = l.changed || e.place.Front || e.place.Position > 0 || e.place.neverFits
	topic := MembersChanged
	switch {
	case e.idle():
		e.diagnosis = gang.Diagnosis{}
		e.place = place{}
		topic = StoppedWaiting
	case !e.quorum.Met():
		e.diagnosis = e.quorum.Diagnosis
		l.effects.tell(e, LacksMembers)
		return
	case !hadQuorum:
		e.diagnosis = gang.Diagnosis{}
	}
	l.effects.tell(e, topic)
	if hasStatus {
		l.effects.tell(e, Updated)
	}
}

// explain records why a gang that has its quorum waits.
func (l *line) explain(e *entry, diagnosis gang.Diagnosis) {
	// A plain pod has no place in the line.
	if e.isPlainPod() {
		return
	}
	l.changed = true
	e.diagnosis = diagnosis
	e.place.Holders = nil
	l.effects.tell(e, Updated)
}

// explainRefusal records why a gang did not fit.
func (l *line) explainRefusal(e *entry, diagnosis gang.Diagnosis, d *plan.Decision, now time.Time) {
	l.explain(e, diagnosis)
	p := &e.place
	// A gang that its ceiling keeps waiting is in no line for nodes.
	p.neverFits = d.Obstacle == plan.NeverFits || diagnosis.Reason == schedulingv1alpha1.ReasonExceedsTeamMax
	p.pool = d.Pool
	p.startIfFirst = time.Time{}
	p.Holders = d.Holders
	p.Obstacles = fmt.Sprint(p.neverFits, d.RefusedBy)
	p.outdated = d.Outlook == nil && d.Obstacle != plan.AwaitsVictims && e.lacksRoom()
	if d.Outlook == nil {
		return
	}
	p.Outlook = *d.Outlook
	p.outlookAt = now
	// A gang that holds nothing gets no room before those ahead of it have had theirs.
	if p.Position != 1 && d.Action == plan.Wait {
		p.Outlook.Start = time.Time{}
	}
	if p.Position == 0 {
		p.startIfFirst = d.Outlook.Start
	}
}

// start is what a gang is told from its release to its first bind.
type start struct {
	awaited bool
	// preparing, unless empty, says whose volumes or devices it waits for.
	preparing string
}

// noteRelease is for a gang whose members may bind.
func (l *line) noteRelease(e *entry) {
	e.diagnosis = gang.Diagnosis{}
	e.start.awaited = true
	l.effects.tellWith(e, News{Topic: Released, WaitedSince: e.summary.completeAt})
}

func (l *line) notePreparing(e *entry, message string) {
	if message != "" || e.start.preparing != "" {
		e.start.preparing = message
		l.effects.tell(e, Updated)
	}
}

// noteBind is for a member that the API server has just shown on a node.
func (l *line) noteBind(e *entry) {
	l.notePreparing(e, "")
	if e.start.awaited {
		e.start.awaited = false
		l.effects.tell(e, Started)
	}
}

// wantsForecast reports whether e's next plan should say whom it waits for. That takes a search of its own.
func (l *line) wantsForecast(e *entry, now time.Time) bool {
	isAtFront := e.place.Front || len(l.phases.waiting) <= frontOfLine
	return l.open && !e.isPlainPod() && e.lacksRoom() && isAtFront && !now.Before(e.place.forecastDue())
}

// waiter is a gang that lacks room, or a plain pod that has found none.
type waiter struct {
	key  order.Key
	pool plan.Pool
	// entry is nil for a plain pod.
	entry *entry
}

// notePlainPod counts a plain pod as waiting for a pool, until it has a node or has gone.
func (l *line) notePlainPod(pod *corev1.Pod, pool plan.Pool) {
	old, known := l.plainPods[gang.PodRef(pod)]
	l.changed = l.changed || !known || old != pool
	l.plainPods[gang.PodRef(pod)] = pool
}

func (l *line) forgetPlainPods() {
	for ref := range l.plainPods {
		if l.phases.book.Waiter(ref) == nil {
			delete(l.plainPods, ref)
			l.changed = true
		}
	}
}

// poolOf returns the nodes that a waiter is known to wait for, or else any. e is its entry, or nil.
func (l *line) poolOf(w *share.Waiter, e *entry) plan.Pool {
	if e == nil || e.isPlainPod() {
		return l.plainPods[w.Owner]
	}
	return e.place.pool
}

// renumber brings every gang's position up to date.
func (l *line) renumber() {
	l.forgetPlainPods()
	if !l.open || !l.changed {
		return
	}
	l.changed = false
	l.version++
	waiters, neverFit := l.inOrder()
	pools := make([]plan.Pool, len(waiters))
	for i, w := range waiters {
		pools[i] = w.pool
	}
	atFront := 0
	for i, position := range l.pools.positions(pools) {
		if e := waiters[i].entry; e != nil {
			hasPlace := position <= frontOfLine && atFront < frontOfAllPools
			l.number(e, rounded(position), position == 1 || hasPlace)
			if e.place.Front {
				atFront++
			}
		}
	}
	for i, w := range neverFit {
		l.number(w.entry, 0, atFront+i < frontOfLine)
	}
}

// isInLine is true of a gang that lacks room, once it has been tried.
func isInLine(e *entry) bool { return e.lacksRoom() && e.diagnosis.Reason != "" }

// members returns the gangs and the plain pods that wait for room, in no order.
func (l *line) members() []InLine {
	book := l.phases.book
	members := make([]InLine, 0, len(l.phases.waiting)+len(l.plainPods))
	for e := range l.phases.waiting {
		if !isInLine(e) {
			continue
		}
		m := InLine{UID: e.Root.UID, Key: e.summary.key, Aside: e.place.neverFits}
		if w := book.Waiter(e.ref()); w != nil {
			m.Amounts = w.Wanted()
		}
		members = append(members, m)
	}
	for ref := range l.plainPods {
		if w := book.Waiter(ref); w != nil {
			members = append(members, InLine{UID: w.Run, Key: w.Key, Amounts: w.Amounts, Aside: w.Verdict.Behind, IsPlainPod: true})
		}
	}
	return members
}

// surplus returns what the gangs that are in no line wait for beyond their minimum.
func (l *line) surplus() (amounts []share.Amounts) {
	for e := range l.phases.waiting {
		if w := l.phases.book.Waiter(e.ref()); w != nil && w.Surplus != nil && !isInLine(e) {
			amounts = append(amounts, w.Surplus)
		}
	}
	return amounts
}

// inOrder returns those who wait for room, and apart from them the gangs that would never fit. It takes their place from all other gangs.
func (l *line) inOrder() (waiters, neverFit []waiter) {
	for e := range l.phases.waiting {
		w := waiter{key: e.summary.key, pool: e.place.pool, entry: e}
		switch {
		case !isInLine(e):
			e.place = place{}
		case e.place.neverFits:
			neverFit = append(neverFit, w)
		default:
			waiters = append(waiters, w)
		}
	}
	if len(waiters) > 0 {
		for ref, pool := range l.plainPods {
			if w := l.phases.book.Waiter(ref); !w.Verdict.Behind {
				waiters = append(waiters, waiter{key: w.Key, pool: pool})
			}
		}
	}
	byKey := func(a, b waiter) int { return l.phases.ranking(a.key, b.key) }
	slices.SortFunc(waiters, byKey)
	slices.SortFunc(neverFit, byKey)
	return waiters, neverFit
}

func (l *line) number(e *entry, position int, front bool) {
	p := &e.place
	old := p.Place
	p.Position = position
	p.Front = front
	if position == 1 && !p.startIfFirst.IsZero() {
		p.Outlook.Start = p.startIfFirst
	}
	p.startIfFirst = time.Time{}
	if p.Position != old.Position {
		l.effects.tell(e, Updated)
	}
	// When the line moves, the room that the gang was looking at has gone to another.
	moved := old.Position != 0 && old.Position != p.Position
	hasComeUp := !old.Front && (p.outdated || old.Position != 0)
	if p.Front && (moved || hasComeUp) {
		e.renewOutlook()
	}
}

// rounded rounds a position that is not at the front down to its first digit.
func rounded(position int) int {
	unit := 1
	for position > frontOfLine && position/unit >= 10 {
		unit *= 10
	}
	return position / unit * unit
}
