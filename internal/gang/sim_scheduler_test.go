package gang_test

// The toy scheduler calls State as the plugin does, but stops wherever the plugin gives up its lock.

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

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

// attempt is the turn that is under way.
type attempt struct {
	*gang.Turn
	slots     []gang.Slot
	miss      *gang.Miss
	committed bool
	began     time.Time
	// freed and resized are the events that the plan has not seen.
	freed, resized bool
}

// process is what a restart loses.
type process struct {
	state     *gang.State
	seen      specs
	pods      []*seenPod
	byUID     map[types.UID]*seenPod
	turn      *attempt
	evictions []*seenPod
	model
}

func (w *world) restart() {
	w.process = process{state: gang.NewState(w.args, schedulers, 1), byUID: map[types.UID]*seenPod{}}
	w.resolve()
	w.api.watch = nil
	for _, i := range w.rand.Perm(len(w.api.pods)) {
		w.api.watch = append(w.api.watch, *w.api.pods[i])
	}
	if w.oneIn(2) {
		w.seeSpecs()
	}
	w.seeAll()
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
	w.state.SetPodGroup(named(podGroupNames[i]), w.seen.podGroups[i], w.now)
	w.resolve()
}

func (w *world) seeGangGroup(i int) {
	w.logf("  sees GangGroup %s, exists: %t", gangGroupNames[i], w.api.gangGroups[i] != nil)
	w.seen.gangGroups[i] = w.api.gangGroups[i]
	w.state.SetGangGroup(named(gangGroupNames[i]), w.seen.gangGroups[i], w.now)
	w.resolve()
}

func (w *world) seeNodes() {
	if w.seen.capacity == w.api.capacity {
		return
	}
	w.seen.capacity = w.api.capacity
	w.state.Replan()
	w.roomFreed()
	if w.turn != nil {
		w.turn.resized = true
	}
}

func (w *world) roomFreed() {
	w.state.Wake(blockerRoom, judged(gang.Now))
	if w.turn != nil {
		w.turn.freed = true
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
	p := w.byUID[obj.UID]
	if p == nil {
		p = &seenPod{toyPod: toyPod{group: none, node: none}}
		w.pods, w.byUID[obj.UID] = append(w.pods, p), p
	}
	was := *p
	p.toyPod, p.obj = version, obj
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
	if was.host() != none && (p.gone || p.host() != was.host()) {
		w.roomFreed()
	}
}

// stepTurn takes the scheduling goroutine to its next stop. It returns false if that is idle.
func (w *world) stepTurn() bool {
	switch t := w.turn; {
	case t == nil:
		return w.beginTurn()
	case w.fault(25):
		w.abort()
	case t.miss != nil:
		w.missed()
	case !t.committed:
		w.commit(w.fault(12))
	default:
		w.release()
	}
	return true
}

func (w *world) beginTurn() bool {
	turn := w.state.Next(w.now)
	if turn == nil {
		return false
	}
	w.checkTurn(turn)
	w.turn = &attempt{Turn: turn, began: w.now}
	w.turn.slots, w.turn.miss = w.decide(turn)
	w.logf("  turn of %v: needs %d, reserves %q, fits %d", &turn.Gang, turn.Need(), turn.Reserve, len(w.turn.slots))
	return true
}

func (w *world) missed() {
	t := w.turn
	// What fell due during the turn is for the next tick.
	w.turn, w.lastTick = nil, earlier(w.lastTick, t.began)
	stands := w.state.Missed(t.Turn, *t.miss, w.now)
	w.logf("  missed: %d slots, %d victims, stands: %t", len(t.miss.Slots), len(t.miss.Victims), stands)
	if stands {
		w.evict(t.miss.Victims)
		w.checkMiss(t)
	}
	if t.resized {
		w.state.Replan()
	}
	if t.freed {
		w.roomFreed()
	}
}

// commit may give way instead, as the plugin does for a plain pod that goes before the gang.
func (w *world) commit(giveWay bool) {
	t := w.turn
	if t.committed = !giveWay && w.state.Commit(t.Turn, t.slots); !t.committed {
		w.state.Requeue(t.Turn, w.now)
		w.turn = nil
		return
	}
	for _, slot := range t.slots {
		p := w.byUID[slot.Pod.UID]
		w.require(p != nil && p.waits() && p.flight == home, "all or nothing: a member that does not wait was committed")
		p.flight, p.assumed = inPermit, nodeIndex(slot.Node)
	}
}

func (w *world) release() {
	t := w.turn
	if !w.state.Release(t.Turn, w.now) {
		w.abort()
		return
	}
	w.logf("  released")
	w.checkRelease(t)
	w.turn = nil
	for _, slot := range t.slots {
		p := w.byUID[slot.Pod.UID]
		p.flight, p.placed = binding, true
	}
	w.gangOf[w.byUID[t.slots[0].Pod.UID].group].firstHeld = time.Time{}
	w.reached[releases]++
}

func (w *world) abort() {
	w.logf("  aborted")
	w.state.Abort(w.turn.Turn, "aborted", w.now)
	w.turn, w.lastFailure = nil, w.now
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

func (w *world) evict(victims []*corev1.Pod) {
	for _, victim := range victims {
		if p := w.byUID[victim.UID]; p != nil && !p.ended() {
			p.evicted, p.placed = true, false
			w.evictions = append(w.evictions, p)
		}
	}
	w.settleRuns()
}

// preemptForPlainPod evicts every member of one PodGroup.
func (w *world) preemptForPlainPod() {
	var victims []*corev1.Pod
	group := w.rand.IntN(podGroups)
	for _, p := range w.pods {
		if p.group == group && p.occupies() && w.turn == nil {
			victims = append(victims, p.obj)
		}
	}
	w.state.Evict(victims, w.now)
	w.evict(victims)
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
		w.state.Spare(p.obj.UID, w.now)
		p.evicted = false
	default:
		stored.leaving, stored.preempted = true, true
		w.write(stored)
	}
	return true
}

func (w *world) tick() {
	w.state.Tick(w.now)
	w.lastTick = w.now
	w.checkDeadlines()
	w.report()
}

func (w *world) report() {
	notices := w.state.Notices(w.now)
	// The gangs come in no order, and a history has to repeat.
	slices.SortFunc(notices, func(a, b gang.Notice) int { return w.byUID[a.Pod.UID].id - w.byUID[b.Pod.UID].id })
	for _, n := range notices {
		p := w.byUID[n.Pod.UID]
		w.checkNotice(p, n)
		if n.Event.Reason != "" {
			p.event = n.Event.Reason
		}
		if stored := w.api.pod(p.id); stored != nil && stored.pending() && n.Mark != (gang.Mark{}) {
			stored.mark = n.Mark
			w.write(stored)
		}
	}
}
