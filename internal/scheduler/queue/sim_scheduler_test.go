package queue_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// The toy scheduler drives the real loop as the engine does, but stops wherever the engine gives up its lock.

// flight is where the framework has a member.
type flight int

const (
	home flight = iota
	inPermit
	binding
	// failed members have yet to be unreserved, and unreserved ones to be given back.
	failed
	unreserved
	// landed members are bound, which the scheduler has yet to see.
	landed
)

// seenPod is a pod as the scheduler last saw it.
type seenPod struct {
	toyPod
	obj     *corev1.Pod
	arrival time.Time
	flight  flight
	assumed int
	// placed is set from a release until the bind is seen or fails.
	placed, evicted bool
	// spared is set once an eviction of it has failed, or its node has come back. The next run may have begun meanwhile.
	spared bool
	// stranded is set from when its node is seen to go until that is back.
	stranded bool
	// recordedIn is the gang whose status has its eviction, if any.
	recordedIn types.UID
	// earlier is set for a member of an earlier run.
	earlier bool
	// moved is set once it has left a PodGroup, which may hold its room for that.
	moved bool
	// refused is when a bind first failed, and event the reason of the last Event.
	refused time.Time
	event   string
	// guarantee is the one within which it was released, unless a Team has changed since.
	guarantee string
	// given is the limit with which it was last committed.
	given      runlimit.Limit
	releasedAt time.Time
}

// host is the node on which the scheduler's cache has p.
func (p *seenPod) host() int {
	switch {
	case p.ended():
		return none
	case p.node != none || p.flight == home:
		return p.node
	}
	return p.assumed
}

// toyAttempt is the attempt that is under way.
type toyAttempt struct {
	*queue.Attempt
	planned *loop.Attempt
	// of is the past of its gang, which is replaced if the gang is forgotten.
	of *past
	// slots are those of the plan that are for members.
	plan, slots []plan.Slot
	// specs and versions are what had been seen when it began.
	specs    specs
	versions int
	// hadRoom is set if, at its release, its gang lacked only placeholders, and had their room.
	hadRoom bool
	// byRank are the victims that go for the guarantee or the priority of its gang.
	byRank    []*seenPod
	failure   *plan.Decision
	committed bool
	began     time.Time
	// length is how long its members were taken to keep their room at most, or 0.
	length time.Duration
}

// unchanged reports whether the scheduler has seen nothing new during the attempt.
func (t *toyAttempt) unchanged(w *world) bool { return t.specs == w.seen && t.versions == w.versions }

// process is what a restart loses.
type process struct {
	loop      *loop.Loop
	state     *queue.Queue
	catalog   *source.Catalog
	seen      specs
	pods      []*seenPod
	byUID     map[types.UID]*seenPod
	attempt   *toyAttempt
	evictions []*seenPod
	// versions counts the events about pods.
	versions int
	// evicted counts the victims.
	evicted int
	// census is the last that was taken.
	census sortedCensus
	model
}

func (w *world) restart() {
	unfinished := w.evictions
	scheduler := newLoop(w.args, order.ByTurn, w.api.statuses, toyDriver{w})
	w.process = process{
		loop: scheduler, state: scheduler.Queue,
		catalog: source.NewCatalog(w.args), byUID: map[types.UID]*seenPod{}, model: model{lostAt: map[types.UID]time.Time{}},
	}
	if w.real != nil {
		w.real.planner = placement.New(w.real.view)
	}
	w.resolve()
	w.api.watch = nil
	for _, i := range w.rand.Perm(len(w.api.pods)) {
		w.api.watch = append(w.api.watch, *w.api.pods[i])
	}
	if w.oneIn(2) {
		w.seeSpecs()
	}
	w.seeAll()
	w.state.Gangs.RestoreRuns(w.now)
	w.restoreModel()
	w.strand(func(node int) bool { return w.seen.capacity[node] == 0 })
	w.loop.TakeOver(w.now)
	w.restoreWaiting()
	stored := maps.Clone(w.api.statuses.reports)
	w.takeEffects()
	w.checkSharesAreRestored(stored)
	w.checkEvictionsGoOn(unfinished)
}

// takeEffects stores the reports, and begins the evictions. It returns the notices.
func (w *world) takeEffects() []report.Notice {
	effects := w.loop.TakeEffects(w.now)
	for _, written := range effects.Reports {
		w.api.statuses.reports[written.Gang] = written
	}
	for _, eviction := range effects.Evictions {
		w.followEviction(eviction, effects.Events)
		for _, victim := range eviction.Victims {
			if p := w.byUID[victim.UID]; p != nil && !p.ended() {
				p.evicted = true
				w.evicted++
				p.placed = false
				p.recordedIn = ""
				if ref, recorded := eviction.Recorded[victim.UID]; recorded {
					p.recordedIn = w.gang(ref).uid
				}
				w.evictions = append(w.evictions, p)
			}
		}
		w.observe()
	}
	return effects.Notices
}

func (w *world) seeAll() {
	for len(w.api.watch) > 0 {
		w.seeNextPod()
	}
	w.seeSpecs()
}

func (w *world) seeSpecs() {
	for i := range podGroups {
		if w.seen.podGroups[i] != w.api.podGroups[i] {
			w.seePodGroup(i)
		}
	}
	for i := range gangGroups {
		if w.seen.gangGroups[i] != w.api.gangGroups[i] {
			w.seeGangGroup(i)
		}
	}
	w.seeNodes()
	w.seeTeams()
	w.seeReservations()
}

func (w *world) seePodGroup(i int) {
	w.logf("  sees PodGroup %s, exists: %t", podGroupNames[i], w.api.podGroups[i] != nil)
	w.seen.podGroups[i] = w.api.podGroups[i]
	if pg := w.seen.podGroups[i]; pg != nil {
		w.dropOldStatus(w.podGroupRef(i), pg.UID)
	}
	w.state.Gangs.Set(w.catalog.SetPodGroup(w.podGroupRef(i), w.seen.podGroups[i]), w.now)
	w.resolve()
}

func (w *world) seeGangGroup(i int) {
	w.logf("  sees GangGroup %s, exists: %t", gangGroupNames[i], w.api.gangGroups[i] != nil)
	w.seen.gangGroups[i] = w.api.gangGroups[i]
	if gg := w.seen.gangGroups[i]; gg != nil {
		w.dropOldStatus(w.gangGroupRef(i), gg.UID)
	}
	w.state.Gangs.Set(w.catalog.SetGangGroup(w.gangGroupRef(i), w.seen.gangGroups[i]), w.now)
	w.resolve()
}

// dropOldStatus is for an object that may have replaced another of its name.
func (w *world) dropOldStatus(ref gang.Ref, uid types.UID) {
	if w.api.statuses.reports[ref].UID != uid {
		delete(w.api.statuses.reports, ref)
	}
}

func (w *world) seeNodes() {
	if w.seen.racks != w.api.racks {
		w.seen.racks = w.api.racks
		w.followCalendar()
		// Nothing but the calendar goes by the racks, so only it may wake a gang for this.
		for node := range nodes {
			w.showNode(node)
		}
	}
	if w.seen.capacity == w.api.capacity {
		return
	}
	before := w.seen.capacity
	w.seen.capacity = w.api.capacity
	w.logf("  sees nodes")
	w.forgetTurns()
	w.observeLoads()
	for node, size := range w.seen.capacity {
		w.showNode(node)
		if size == 0 && before[node] > 0 {
			w.strand(func(other int) bool { return other == node })
		} else if size > 0 && before[node] == 0 {
			w.unstrand(node)
		}
	}
	w.loop.Observe(func(q *queue.Queue, now time.Time) { q.Nodes.Shrunk(now) }, w.now)
	w.roomFreed()
}

func (w *world) showNode(node int) {
	var object *corev1.Node
	if size := w.seen.capacity[node]; size > 0 {
		object = nodeObject(node, size)
		object.Labels[rackLabel] = strconv.Itoa(w.seen.racks[node])
	}
	w.state.Nodes.Set(nodeNames[node], object, w.now)
}

func (w *world) roomFreed() {
	w.loop.Observe(func(q *queue.Queue, _ time.Time) { q.Wake(refusedByRoom, judged(plan.Now)) }, w.now)
}

// seeSomething delivers one event of any kind. It may be a repeat, or skip a version as a relist does.
func (w *world) seeSomething() {
	switch n := w.rand.IntN(12); {
	case n == 11:
		w.seeReservations()
	case n == 10:
		w.seeTeams()
	case n == 0:
		w.seeGangGroup(w.rand.IntN(gangGroups))
	case n == 1:
		w.seeNodes()
	case n < 4 || len(w.api.watch) == 0:
		w.seePodGroup(w.rand.IntN(podGroups))
	case n == 4:
		w.seePod(w.api.watch[0])
		w.seeNextPod()
	case n == 5 && slices.ContainsFunc(w.api.watch[1:], func(p toyPod) bool { return p.id == w.api.watch[0].id }):
		w.api.watch = w.api.watch[1:]
	default:
		w.seeNextPod()
	}
}

func (w *world) seeNextPod() {
	version := w.api.watch[0]
	w.api.watch = w.api.watch[1:]
	w.seePod(version)
}

func (w *world) seePod(version toyPod) {
	w.logf("  sees pod %d", version.id)
	obj := version.object(w.amount(version.size))
	w.versions++
	p := w.byUID[obj.UID]
	if p == nil {
		p = &seenPod{toyPod: toyPod{group: none, node: none}}
		w.pods = append(w.pods, p)
		w.byUID[obj.UID] = p
	}
	was := *p
	w.foresee(&was, &version)
	p.toyPod = version
	p.obj = obj
	if p.gone {
		w.state.Pods.Delete(obj, w.now)
		w.pods = slices.DeleteFunc(w.pods, func(other *seenPod) bool { return other == p })
		delete(w.byUID, obj.UID)
	} else {
		w.state.Pods.Set(obj, w.now)
	}
	if p.node != none {
		p.flight = home
	}
	w.follow(&was, p)
	switch {
	case was.host() == none || !p.gone && p.host() == was.host():
	case w.real != nil && w.attempt == nil:
		w.filterDeparture(gang.Assigned(was.obj, nodeNames[was.host()]))
	default:
		w.roomFreed()
	}
}

// stepAttempt takes the scheduling goroutine to its next stop. It returns false if that is idle.
func (w *world) stepAttempt() bool {
	switch t := w.attempt; {
	case t == nil:
		return w.beginAttempt()
	case !t.committed:
		w.act()
	default:
		w.finish(!w.fault(25))
	}
	w.observe()
	return true
}

// toyDriver runs the real loop in the world.
type toyDriver struct{ *world }

func (d toyDriver) Apply(change func(time.Time)) { change(d.now) }

func (d toyDriver) ApplyOnSnapshot(_ context.Context, change func(time.Time)) error {
	if d.real != nil {
		d.updateSnapshot()
	}
	change(d.now)
	return nil
}

// Decide checks the attempt before it plans.
func (d toyDriver) Decide(context.Context, *plan.Request) (*plan.Decision, error) {
	attempt := d.state.Attempt()
	d.lastPlan = d.now
	d.checkAttempt(attempt)
	return d.decide(attempt), nil
}

func (d toyDriver) Store(_ context.Context, retraction report.Report) error {
	d.api.statuses.reports[retraction.Gang] = retraction
	d.reached[retractions]++
	return nil
}

// ActivateAhead sometimes finds a plain pod that goes before the gang.
func (d toyDriver) ActivateAhead(order.Key) bool { return d.fault(12) }

// beginAttempt is the first half of an attempt.
func (w *world) beginAttempt() bool {
	planned := w.loop.Plan(context.Background())
	if planned == nil {
		return false
	}
	t := &toyAttempt{Attempt: planned.Attempt, planned: planned, of: w.gang(planned.Gang.Ref).past, began: w.now, specs: w.seen, versions: w.versions}
	t.length = w.limit(w.gang(planned.Gang.Ref))
	w.attempt = t
	if planned.Decision.Action == plan.Start {
		t.plan = planned.Decision.Slots
	} else {
		t.failure = planned.Decision
	}
	t.slots = heldAs(t.plan, "")
	t.of.retryAt = time.Time{}
	if planned.Decision.Action != plan.Wait {
		w.checkRetracted(t.Attempt)
	}
	w.logf("  attempt of %v: needs %d, ages %t, fits %d, %v, %+v", &t.Gang, t.Root.Size(), t.Ages, len(t.slots), traced(t.Key), w.state.Waiter(t.Gang.Ref).Verdict)
	for _, slot := range t.slots {
		w.logf("    %s on %s", slot.Pod.Name, slot.Node)
	}
	w.checkPlan(t)
	return true
}

// act is the second half. Sometimes the plan turns out to have failed.
func (w *world) act() {
	t := w.attempt
	if w.fault(25) {
		t.planned.Err = errors.New("a plugin has failed")
	}
	w.overtake(t)
	before := w.keys()
	hasSafeVictim := slices.ContainsFunc(t.byRank, w.isSurelyWithin)
	switch outcome := t.planned.Act(); outcome {
	case loop.Failed:
		w.followAbort()
	case loop.Refused, loop.Voided:
		w.require(outcome == loop.Voided || !hasSafeVictim, "nobody within a guarantee is evicted: a victim has come within one since %v was planned", t.Gang.Ref)
		if outcome == loop.Refused && len(t.failure.Victims) > 0 && t.began.Equal(w.now) && t.versions == w.versions {
			w.checkRoomStaysOpen(t)
		}
		w.followRefusal(outcome == loop.Refused, before)
	case loop.Committed:
		w.followCommit()
	case loop.Postponed:
		w.checkPostponed(t)
		w.attempt = nil
	case loop.Requeued, loop.HandedOver:
		w.attempt = nil
	}
}

// overtake may change a Team or the calendar between a plan and what it leads to. That would be too rare otherwise.
func (w *world) overtake(t *toyAttempt) {
	if len(t.byRank) > 0 && w.fault(2) {
		w.changeTeam()
		w.seeTeams()
	}
	if t.planned.Decision.Action != plan.Wait && w.hasReservations && w.fault(8) {
		w.changeCalendar()
		w.seeReservations()
	}
}

// followRefusal is given the ranks that the gangs had just before.
func (w *world) followRefusal(stands bool, before map[*past]order.Key) {
	t := w.attempt
	w.attempt = nil
	// What fell due during the attempt is for the next tick.
	w.lastTick = earlier(w.lastTick, t.began)
	w.logf("  refused: %d slots for %q, %d victims, outlook %v, stands: %t", len(t.failure.Slots), t.failure.Purpose(), len(t.failure.Victims), t.failure.Outlook, stands)
	w.logf("    %s", t.failure.Message)
	if len(t.failure.Victims) > 0 {
		w.checkBackOff(t, stands)
	}
	if stands {
		w.observe()
		t.of.postponed = false
		t.of.retryAt = t.failure.RetryAt
		w.takeEffects()
		w.followHolding(t, before)
		t.of.hasEvicted = t.of.hasEvicted || len(t.failure.Victims) > 0
		w.checkFailure(t)
		w.checkExpectedStart(t)
	}
}

func (w *world) followCommit() {
	t := w.attempt
	t.committed = true
	if w.hasLimits && t.unchanged(w) {
		w.checkLimits(t)
	}
	for _, slot := range t.Members() {
		p := w.byUID[slot.Pod.UID]
		w.require(p != nil && p.waits() && p.flight == home, "all or nothing: a member that does not wait was committed")
		p.flight = inPermit
		p.given = slot.Limit
		p.assumed = nodeIndex(slot.Node)
	}
}

// finish ends a commit. allWait is false if some member has not reached Permit.
func (w *world) finish(allWait bool) {
	t := w.attempt
	w.observe()
	before := w.holds(always)
	if g := w.gangWith(t.of); g != nil {
		t.hadRoom = !w.lacksRoom(g, w.demand(g))
	}
	if cause := t.planned.Finish(loop.Cycles{AllReserved: allWait}); cause != "" {
		w.followAbort()
		return
	}
	w.logf("  released")
	w.checkRelease(t)
	w.checkStartsClear(t)
	w.followBorrowing(t, before)
	w.attempt = nil
	if g := w.gang(t.Gang.Ref); !w.demand(g).runs && !w.demand(g).retries {
		g.pendingStart = w.now.Truncate(time.Second)
	}
	for _, slot := range t.slots {
		p := w.byUID[slot.Pod.UID]
		w.start(p.group, p.owner)
		p.flight = binding
		p.placed = true
		p.releasedAt = w.now
		if t.specs.teams == w.seen.teams {
			p.guarantee = t.Key.Guarantee
		}
	}
	t.of.periodEnds = time.Time{}
	t.of.postponed = false
	if !t.Surplus {
		t.of.departures = nil
	}
	t.of.robbed = false
	t.of.lastRank = order.Key{}
	t.of.hasEvicted = false
	w.checkRepairsAreUsed(t, slices.DeleteFunc(slices.Clone(before), func(h *hold.Hold) bool { return !isRepair(h) }))
	w.checkRoomForPodsToCome(t, before)
	w.meetExpectation(t.Gang.UID)
	w.reached[releases]++
}

func (w *world) followAbort() {
	w.logf("  aborted")
	w.attempt = nil
	w.lastFailure = w.now
	for _, p := range w.pods {
		if p.flight == inPermit {
			p.flight = failed
		}
	}
	w.reached[aborts]++
}

// stepFlight takes one member's binding goroutine to its next stop. It returns false if there is none.
func (w *world) stepFlight() bool {
	p, ok := some(w, w.pods, func(p *seenPod) bool {
		return p.flight != home && p.flight != landed && (p.flight != inPermit || w.fault(4))
	})
	if !ok {
		return false
	}
	w.logf("  pod %d moves on from flight %d", p.id, p.flight)
	switch p.flight {
	case binding:
		w.bind(p)
	case inPermit, failed:
		w.state.Binds.Unreserved(p.obj.UID, w.now)
		p.flight = unreserved
		w.followUnreserve(p)
	default:
		p.flight = home
		w.roomFreed()
		w.loop.Returned(p.obj, "refused", w.now)
	}
	return true
}

// bind may fail, or succeed and lose its reply.
func (w *world) bind(p *seenPod) {
	p.flight = failed
	stored := w.api.pod(p.id)
	if stored == nil || stored.node != none || stored.leaving {
		return
	}
	w.impose(stored, p.given)
	if w.fault(4) {
		return
	}
	stored.node = p.assumed
	w.write(stored)
	if !w.fault(6) {
		p.flight = landed
	}
}

// preemptForPlainPod evicts every member of one PodGroup.
func (w *world) preemptForPlainPod() {
	var victims []*corev1.Pod
	group := w.rand.IntN(podGroups)
	for _, p := range w.pods {
		if p.group == group && p.occupies() && w.attempt == nil {
			victims = append(victims, p.obj)
		}
	}
	w.state.Evictions.ForPlainPod(urgent, victims, w.now)
	w.takeEffects()
}

func (w *world) stepEviction() bool {
	if len(w.evictions) == 0 {
		return false
	}
	p := w.evictions[0]
	w.evictions = w.evictions[1:]
	switch stored := w.api.pod(p.id); {
	case stored == nil || stored.leaving || stored.ended():
	case w.fault(3):
		w.logf("  spares pod %d", p.id)
		w.state.Evictions.Cancel(p.obj.UID, w.now)
		p.evicted = false
		p.spared = true
		p.recordedIn = ""
		w.observe()
	default:
		stored.leaving = true
		stored.preempted = true
		w.write(stored)
	}
	return true
}

func (w *world) tick() {
	waiting := w.holds(w.waitsForItsPod)
	w.state.Tick(w.now)
	w.observe()
	w.checkRenewals(waiting)
	w.lastTick = w.now
	w.checkDeadlines()
	w.checkOwnersHaveTheirNodes()
	w.report()
	w.checkCensus()
}

func (w *world) report() {
	w.state.Renumber()
	w.loop.Report(w.now)
	notices := w.takeEffects()
	// The gangs come in no order, and a history has to repeat.
	slices.SortFunc(notices, func(a, b report.Notice) int { return w.byUID[a.Pod.UID].id - w.byUID[b.Pod.UID].id })
	for _, n := range notices {
		p := w.byUID[n.Pod.UID]
		w.checkNotice(p, n)
		if n.Event.Reason != "" {
			p.event = n.Event.Reason
		}
		if stored := w.api.pod(p.id); stored != nil && stored.pending() && n.Status != (report.PodStatus{}) {
			stored.mark = n.Status
			w.write(stored)
		}
	}
}
