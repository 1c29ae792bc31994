package queue_test

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// The toy scheduler calls the queue as the engine does, but stops wherever the plugin gives up its lock.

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
	// of is the past of its gang, which is replaced if the gang is forgotten.
	of *past
	// slots are those of the plan that are for members.
	plan, slots []plan.Slot
	// specs and versions are what had been seen when it began.
	specs    specs
	versions int
	// hadRoom is set if, at its release, its gang lacked only placeholders, and had their room.
	hadRoom   bool
	failure   *plan.Failure
	committed bool
	began     time.Time
	// freed and resized are the events that the plan has not seen.
	freed, resized bool
}

// unchanged reports whether the scheduler has seen nothing new during the attempt.
func (t *toyAttempt) unchanged(w *world) bool { return t.specs == w.seen && t.versions == w.versions }

// process is what a restart loses.
type process struct {
	state     *queue.Queue
	catalog   *source.Catalog
	seen      specs
	pods      []*seenPod
	byUID     map[types.UID]*seenPod
	attempt   *toyAttempt
	evictions []*seenPod
	// versions counts the events about pods.
	versions int
	model
}

func (w *world) restart() {
	unfinished := w.evictions
	w.process = process{
		state:   queue.New(queue.Config{Args: w.args, Profiles: schedulers, Stored: w.api.statuses, Seed: 1}),
		catalog: source.NewCatalog(w.args), byUID: map[types.UID]*seenPod{}, model: model{lostAt: map[types.UID]time.Time{}},
	}
	if w.real != nil {
		w.real.planner = placement.New(w.real.view, w.state)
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
	w.state.RestoreRuns(w.now)
	w.restoreModel()
	w.strand(func(node int) bool { return w.seen.capacity[node] == 0 })
	w.state.TakeOver(w.now)
	w.restoreWaiting()
	w.takeEffects()
	w.checkEvictionsGoOn(unfinished)
}

// takeEffects stores the reports, and begins the evictions. It returns the notices.
func (w *world) takeEffects() []queue.Notice {
	effects := w.state.TakeEffects()
	for _, report := range effects.Reports {
		w.api.statuses.reports[report.Gang] = report
	}
	for _, eviction := range effects.Evictions {
		w.followEviction(eviction, effects.Events)
		for _, victim := range eviction.Victims {
			if p := w.byUID[victim.UID]; p != nil && !p.ended() {
				p.evicted = true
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
}

func (w *world) seePodGroup(i int) {
	w.logf("  sees PodGroup %s, exists: %t", podGroupNames[i], w.api.podGroups[i] != nil)
	w.seen.podGroups[i] = w.api.podGroups[i]
	if pg := w.seen.podGroups[i]; pg != nil {
		w.dropOldStatus(podGroupRef(pg.Name), pg.UID)
	}
	w.state.SetGangs(w.catalog.SetPodGroup(podGroupRef(podGroupNames[i]), w.seen.podGroups[i]), w.now)
	w.resolve()
}

func (w *world) seeGangGroup(i int) {
	w.logf("  sees GangGroup %s, exists: %t", gangGroupNames[i], w.api.gangGroups[i] != nil)
	w.seen.gangGroups[i] = w.api.gangGroups[i]
	if gg := w.seen.gangGroups[i]; gg != nil {
		w.dropOldStatus(gangGroupRef(gg.Name), gg.UID)
	}
	w.state.SetGangs(w.catalog.SetGangGroup(gangGroupRef(gangGroupNames[i]), w.seen.gangGroups[i]), w.now)
	w.resolve()
}

// dropOldStatus is for an object that may have replaced another of its name.
func (w *world) dropOldStatus(ref gang.Ref, uid types.UID) {
	if w.api.statuses.reports[ref].UID != uid {
		delete(w.api.statuses.reports, ref)
	}
}

func (w *world) seeNodes() {
	if w.seen.capacity == w.api.capacity {
		return
	}
	before := w.seen.capacity
	w.seen.capacity = w.api.capacity
	for node, size := range w.seen.capacity {
		if size == 0 && before[node] > 0 {
			w.strand(func(other int) bool { return other == node })
		} else if size > 0 && before[node] == 0 {
			w.unstrand(node)
		}
	}
	w.state.Replan(w.now)
	w.roomFreed()
	if w.attempt != nil {
		w.attempt.resized = true
	}
}

func (w *world) roomFreed() {
	w.state.Wake(blockerRoom, judged(plan.Now))
	if w.attempt != nil {
		w.attempt.freed = true
	}
}

// seeSomething delivers one event of any kind. It may be a repeat, or skip a version as a relist does.
func (w *world) seeSomething() {
	switch n := w.rand.IntN(10); {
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
	obj := version.object()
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
		w.state.DeletePod(obj, w.now)
		w.pods = slices.DeleteFunc(w.pods, func(other *seenPod) bool { return other == p })
		delete(w.byUID, obj.UID)
	} else {
		w.state.SetPod(obj, w.now)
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
	case w.fault(25):
		w.abort()
	case t.failure != nil:
		w.fail()
	case !t.committed:
		w.commit(w.fault(12))
	default:
		w.release()
	}
	w.observe()
	return true
}

func (w *world) beginAttempt() bool {
	if w.real != nil {
		w.updateSnapshot()
	}
	attempt := w.state.Begin(w.now)
	if attempt == nil {
		return false
	}
	w.lastPlan = w.now
	w.checkAttempt(attempt)
	w.attempt = &toyAttempt{Attempt: attempt, of: w.gang(attempt.Gang).past, began: w.now, specs: w.seen, versions: w.versions}
	w.attempt.plan, w.attempt.failure = w.decide(attempt)
	w.attempt.slots = heldAs(w.attempt.plan, "")
	w.attempt.of.retryAt = time.Time{}
	if acts := w.attempt.failure == nil || len(w.attempt.failure.Slots) > 0; acts {
		w.retract(attempt)
	}
	w.logf("  attempt of %v: needs %d, ages %t, fits %d", &attempt.Gang, attempt.Root.Size(), attempt.Ages, len(w.attempt.slots))
	for _, slot := range w.attempt.slots {
		w.logf("    %s on %s", slot.Pod.Name, slot.Node)
	}
	w.checkPlan(w.attempt)
	return true
}

func (w *world) retract(attempt *queue.Attempt) {
	if attempt.Retraction != nil {
		w.api.statuses.reports[attempt.Gang] = *attempt.Retraction
		attempt.Retracted(w.now)
		w.reached[retractions]++
	}
	w.checkRetracted(attempt)
}

func (w *world) fail() {
	t := w.attempt
	// What fell due during the attempt is for the next tick.
	w.attempt = nil
	w.lastTick = earlier(w.lastTick, t.began)
	stands := t.Fail(t.failure, w.now)
	w.logf("  fail: %d slots for %q, %d victims, outlook %v, stands: %t", len(t.failure.Slots), t.failure.HoldKind, len(t.failure.Victims), t.failure.Outlook, stands)
	if len(t.failure.Victims) > 0 {
		w.checkBackOff(t, stands)
	}
	if stands {
		w.observe()
		t.of.postponed = false
		t.of.retryAt = t.failure.RetryAt
		w.takeEffects()
		w.checkFailure(t)
		w.checkExpectedStart(t)
	}
	if t.resized {
		w.state.Replan(w.now)
	}
	if t.freed {
		w.roomFreed()
	}
}

// commit may give way instead, as the plugin does for a plain pod that goes before the gang.
func (w *world) commit(giveWay bool) {
	t := w.attempt
	postponed := t.Postpone(t.plan, w.now)
	if postponed {
		w.checkPostponed(t)
	}
	t.committed = !giveWay && !postponed && t.Commit(t.plan)
	if !t.committed {
		t.Requeue(w.now)
		w.attempt = nil
		return
	}
	for _, slot := range t.slots {
		p := w.byUID[slot.Pod.UID]
		w.require(p != nil && p.waits() && p.flight == home, "all or nothing: a member that does not wait was committed")
		p.flight = inPermit
		p.assumed = nodeIndex(slot.Node)
	}
}

func (w *world) release() {
	t := w.attempt
	w.observe()
	before := w.holds(always)
	if g := w.gangWith(t.of); g != nil {
		t.hadRoom = !w.lacksRoom(g, w.demand(g))
	}
	released := t.Release(w.now)
	if !released {
		w.abort()
		return
	}
	w.logf("  released")
	w.checkRelease(t)
	w.followBorrowing(t, before)
	w.attempt = nil
	for _, slot := range t.slots {
		p := w.byUID[slot.Pod.UID]
		w.start(p.group, p.owner)
		p.flight = binding
		p.placed = true
	}
	t.of.periodEnds = time.Time{}
	t.of.postponed = false
	if !t.Surplus {
		t.of.departures = nil
	}
	t.of.robbed = false
	w.checkRepairsAreUsed(t, slices.DeleteFunc(slices.Clone(before), func(h *hold.Hold) bool { return !isRepair(h) }))
	w.checkRoomIsAnticipated(t, before)
	w.meetExpectation(t.Precedence.UID)
	w.reached[releases]++
}

func (w *world) abort() {
	w.logf("  aborted")
	w.attempt.Abort("aborted", w.now)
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
		w.state.Unreserved(p.obj.UID, w.now)
		p.flight = unreserved
		w.followUnreserve(p)
	default:
		p.flight = home
		w.roomFreed()
		w.state.Returned(p.obj.UID, "refused", w.now)
	}
	return true
}

// bind may fail, or succeed and lose its reply.
func (w *world) bind(p *seenPod) {
	p.flight = failed
	if stored := w.api.pod(p.id); stored != nil && stored.node == none && !stored.leaving && !w.fault(4) {
		stored.node = p.assumed
		w.write(stored)
		if !w.fault(6) {
			p.flight = landed
		}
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
	w.state.Evict(urgent, victims, w.now)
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
		w.state.CancelEviction(p.obj.UID, w.now)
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
	w.report()
}

func (w *world) report() {
	w.state.Report(w.now)
	notices := w.takeEffects()
	// The gangs come in no order, and a history has to repeat.
	slices.SortFunc(notices, func(a, b queue.Notice) int { return w.byUID[a.Pod.UID].id - w.byUID[b.Pod.UID].id })
	for _, n := range notices {
		p := w.byUID[n.Pod.UID]
		w.checkNotice(p, n)
		if n.Event.Reason != "" {
			p.event = n.Event.Reason
		}
		if stored := w.api.pod(p.id); stored != nil && stored.pending() && n.Status != (queue.PodStatus{}) {
			stored.mark = n.Status
			w.write(stored)
		}
	}
}
