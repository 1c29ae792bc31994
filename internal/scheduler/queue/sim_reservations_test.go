package queue_test

// NodeReservations: what administrators do with them, and which nodes they close. Nothing here asks package calendar.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const (
	reservations = 3
	racks        = 3
	rackLabel    = "rack"
)

// toyReservation is one version of a NodeReservation.
type toyReservation struct {
	name    string
	version int
	racks   pool
	// end is zero if it has none.
	start, end time.Time
	drain      int32
	// owner is the namespace that it is for. It is empty for maintenance.
	owner string
}

func (r *toyReservation) String() string {
	text := fmt.Sprintf("%s for %q on racks %03b, drain %d, from %v", r.name, r.owner, r.racks, r.drain, r.start.Sub(epoch))
	if r.end.IsZero() {
		return text
	}
	return fmt.Sprint(text, " until ", r.end.Sub(epoch))
}

func (r *toyReservation) isOverAt(t time.Time) bool { return !r.end.IsZero() && !t.Before(r.end) }

// reaches reports whether a pod that starts at the given time, and keeps its room for so long, is too close to the start. 0 is no limit.
func (r *toyReservation) reaches(at time.Time, length time.Duration) bool {
	if length == 0 {
		return r.start.Sub(at) <= secondsOf(&r.drain)
	}
	return r.start.Sub(at) <= length+min(length/10, 30*time.Second)
}

// object returns nil for nil.
func (r *toyReservation) object() *lockstepv1alpha1.NodeReservation {
	if r == nil {
		return nil
	}
	object := &lockstepv1alpha1.NodeReservation{ObjectMeta: metav1.ObjectMeta{Name: r.name, UID: types.UID(r.name), Generation: int64(r.version)}}
	selected := lockstepv1alpha1.NodeSelectorRequirement{Key: rackLabel, Operator: metav1.LabelSelectorOpIn}
	for rack := range racks {
		if r.racks.has(rack) {
			selected.Values = append(selected.Values, lockstepv1alpha1.NodeLabelValue(strconv.Itoa(rack)))
		}
	}
	object.Spec.NodeSelector = &lockstepv1alpha1.NodeSelector{MatchExpressions: []lockstepv1alpha1.NodeSelectorRequirement{selected}}
	object.Spec.Start = metav1.NewTime(r.start)
	object.Spec.DrainSeconds = &r.drain
	if !r.end.IsZero() {
		object.Spec.End = new(metav1.NewTime(r.end))
	}
	if r.owner != "" {
		object.Spec.Namespaces = []string{r.owner}
	}
	return object
}

// changeCalendar creates, edits or deletes a reservation, or moves a node to another rack. Reservations may overlap, and follow each other at once.
func (w *world) changeCalendar() {
	i := w.rand.IntN(reservations)
	old := w.api.reservations[i]
	switch {
	case w.oneIn(8):
		w.api.racks[w.rand.IntN(nodes)] = w.rand.IntN(racks)
		w.logf("  API: racks %v", w.api.racks)
		return
	case old != nil && w.oneIn(4):
		w.api.reservations[i] = nil
		w.logf("  API: no reservation %s", old.name)
		return
	}
	w.api.ids++
	r := toyReservation{name: fmt.Sprint("r", i), version: w.api.ids, racks: pick[pool](w, 0b001, 0b001, 0b010, 0b110, 0b011, 0b111), drain: pick[int32](w, 0, 50, 86400)}
	r.owner = pick(w, "", "", pick(w, w.namespaces[:]...))
	r.start = w.now.Truncate(time.Second).Add(pick[time.Duration](w, -10, 0, 15, 25, 60, 150, 500) * time.Second)
	if other := pick(w, w.api.reservations[:]...); other != nil && other.end.After(w.now) && w.oneIn(3) {
		r.start = other.end
	}
	if old != nil && !old.isOverAt(w.now) && w.oneIn(2) {
		r.start = old.start
		r.racks = old.racks
	}
	if length := pick[time.Duration](w, 0, 30, 30, 100, 100, 300, 2000); length > 0 {
		r.end = later(r.start, w.now.Truncate(time.Second)).Add(length * time.Second)
	}
	w.api.reservations[i] = &r
	w.logf("  API: reservation %v", &r)
}

// reserveHeldNode announces a reservation of a node on which some gang holds room.
func (w *world) reserveHeldNode() {
	held := w.holds(always)
	node, found := some(w, w.rand.Perm(nodes), func(node int) bool {
		return slices.ContainsFunc(held, func(h *hold.Hold) bool { return h.Node() == nodeNames[node] })
	})
	if !found {
		return
	}
	w.api.ids++
	start := w.now.Truncate(time.Second).Add(pick[time.Duration](w, 0, 20, 100) * time.Second)
	w.api.reservations[0] = &toyReservation{
		name: "r0", version: w.api.ids, racks: 1 << w.api.racks[node], start: start, end: start.Add(100 * time.Second), drain: 86400, owner: pick(w, "", "p", "q"),
	}
	w.logf("  API: reservation %v", w.api.reservations[0])
}

// hurryBeforeWindow has an urgent job come to a cluster that is full of pods which stop slowly, shortly before a node closes to it.
func (w *world) hurryBeforeWindow() {
	for node, size := range w.api.capacity {
		for range size {
			w.createIfItFits(toyPod{group: none, node: node, size: 1, slow: true})
		}
	}
	w.api.ids++
	start := w.now.Truncate(time.Second).Add(pick[time.Duration](w, 100, 400) * time.Second)
	w.api.reservations[1] = &toyReservation{name: "r1", version: w.api.ids, racks: pick[pool](w, 0b001, 0b110), start: start, end: start.Add(100 * time.Second)}
	w.logf("  API: reservation %v", w.api.reservations[1])
	group := w.rand.IntN(podGroups)
	w.writePodGroup(group)
	for range max(w.api.podGroups[group].Spec.MinMember, 1) {
		w.create(toyPod{group: group, node: none, size: 1, priority: 2})
	}
	w.step((*world).rest)
}

// failBeforeWindow starts a job, has all nodes drain, and then has the members on one of them fail.
func (w *world) failBeforeWindow() {
	w.submitJob()
	w.step((*world).rest)
	w.api.ids++
	start := w.now.Truncate(time.Second).Add(15 * time.Second)
	w.api.reservations[2] = &toyReservation{name: "r2", version: w.api.ids, racks: 0b111, start: start, end: start.Add(30 * time.Second), drain: 86400}
	w.logf("  API: reservation %v", w.api.reservations[2])
	w.step((*world).rest)
	w.failNode()
}

// endReservations lets those end that have an end, one after the other, and deletes the rest.
func (w *world) endReservations() {
	for i, r := range w.api.reservations {
		switch {
		case r == nil:
			continue
		case r.end.IsZero():
			w.api.reservations[i] = nil
		default:
			w.loop.TellReporter(w.now)
			w.now = later(w.now, r.end)
			w.step((*world).tick)
		}
		w.step((*world).rest)
	}
}

func (w *world) seeReservations() {
	for i, r := range w.api.reservations {
		if w.seen.reservations[i] != r {
			w.logf("  sees reservation %d", i)
			w.seen.reservations[i] = r
			w.state.Reservations.Set(fmt.Sprint("r", i), calendar.ReservationOf(r.object()), w.now)
			w.followCalendar()
		}
	}
}

// followCalendar is for a change of it. No gang can count on its start then, nor on the room of its victims.
func (w *world) followCalendar() {
	clear(w.expected)
	for _, g := range w.gangs {
		g.hasEvicted = false
	}
}

// reservedAgainst reports whether a node has a reservation that matches, is not for the namespace, and is not over at the given time.
func (w *world) reservedAgainst(namespace string, node int, at time.Time, match func(*toyReservation) bool) bool {
	return w.seen.capacity[node] > 0 && slices.ContainsFunc(w.seen.reservations[:], func(r *toyReservation) bool {
		return r != nil && r.racks.has(w.seen.racks[node]) && r.owner != namespace && !r.isOverAt(at) && match(r)
	})
}

// unreserved returns the nodes that no reservation closes to a gang, however late it starts. An end wakes nobody until the next tick.
func (w *world) unreserved(g *modelGang) (open [nodes]bool) {
	for node := range nodes {
		open[node] = !w.reservedAgainst(g.key.Namespace, node, w.lastTick, always)
	}
	return open
}

// openNow returns the nodes that are surely open to all pods of a claim. It does not work out how long a placeholder or a pod under a Team's limit runs.
func (w *world) openNow(g *modelGang, c *claim) (open [nodes]bool) {
	if len(c.placeholders) > 0 || w.mayGetLimit(g) {
		return w.unreserved(g)
	}
	for node := range nodes {
		open[node] = !w.reservedAgainst(g.key.Namespace, node, w.lastTick, func(r *toyReservation) bool {
			return slices.ContainsFunc(c.members, func(p *seenPod) bool { return r.reaches(w.now, lengthOf(p.obj)) })
		})
	}
	return open
}

// lengthOf returns how long a pod keeps its room at most, or 0.
func lengthOf(pod *corev1.Pod) time.Duration {
	if pod.Spec.ActiveDeadlineSeconds == nil {
		return 0
	}
	length := time.Duration(*pod.Spec.ActiveDeadlineSeconds) * time.Second
	if grace := pod.Spec.TerminationGracePeriodSeconds; grace != nil {
		length += time.Duration(*grace) * time.Second
	}
	return length
}

// isInTheWay is for a pod that starts at the given time. If its gang has retained room on the node, only a reservation that has begun counts.
func (w *world) isInTheWay(pod *corev1.Pod, node string, at time.Time, retained bool) bool {
	return w.reservedAgainst(pod.Namespace, nodeIndex(node), at, func(r *toyReservation) bool {
		return r.reaches(at, lengthOf(pod)) && (!retained || !at.Before(r.start))
	})
}

func (t *toyAttempt) hasRetained(pod *corev1.Pod, node string) bool {
	return !t.Surplus && t.Root.Pinned() && slices.ContainsFunc(t.Own, func(h *hold.Hold) bool {
		runsNoLonger := lengthOf(h.Pod) == 0 || (lengthOf(pod) > 0 && lengthOf(pod) <= lengthOf(h.Pod))
		return !byPlan(h) && h.Node() == node && runsNoLonger
	})
}

// checkStartsClear is for a release.
func (w *world) checkStartsClear(t *toyAttempt) {
	for _, slot := range t.Members() {
		pod := slot.Limit.Applied(slot.Pod)
		w.require(!w.isInTheWay(pod, slot.Node, w.now, t.hasRetained(pod, slot.Node)), "reservations: pod %s starts in the way of one on %s", pod.Name, slot.Node)
		if w.isInTheWay(pod, slot.Node, w.now, false) {
			w.reached[retainedStarts]++
		} else if w.reservedAgainst(pod.Namespace, nodeIndex(slot.Node), w.now, always) {
			w.reached[startsBeforeWindows]++
		}
	}
}

// checkPlanAgainstCalendar is for a plan that does not start its gang.
func (w *world) checkPlanAgainstCalendar(t *toyAttempt) {
	d := t.failure
	g := w.gang(t.Gang.Ref)
	if c := w.claim(g); !c.whole && c.fits(w.seen.capacity) && !t.Fence.ClosesNodes() {
		w.require(d.Obstacle != plan.NeverFits && !strings.Contains(d.Message, "empty cluster"), "reservations: %v is told that it can never fit: %s", g.key, d.Message)
	}
	w.checkRoomStaysOpen(t)
}

// checkRoomStaysOpen wants the room that a gang evicts or ages for to be open to it once it is free.
func (w *world) checkRoomStaysOpen(t *toyAttempt) {
	d := t.failure
	g := w.gang(t.Gang.Ref)
	var start time.Time
	switch {
	case d.Action == plan.Evict:
		start = w.whenGone(t, d.Victims)
	case d.Ageing != nil && d.Ageing.From.After(w.now):
		start = d.Ageing.From
	default:
		return
	}
	for _, slot := range heldAs(d.Slots, "") {
		pod := t.Stay.Limits.For(slot.Pod, start).Applied(slot.Pod)
		isClosed := w.isInTheWay(pod, slot.Node, start, d.Action != plan.Evict && t.hasRetained(pod, slot.Node))
		w.require(!isClosed, "no vain eviction or hold: %v counts on %s, which is closed to it by %v", g.key, slot.Node, start.Sub(epoch))
		if d.Action == plan.Evict && w.unreserved(g) != allNodes {
			w.reached[evictionsBesideWindows]++
		} else if w.isInTheWay(pod, slot.Node, w.now, false) {
			w.reached[holdsForEnds]++
		}
	}
}

// whenGone returns when the last of an attempt's victims has to stop.
func (w *world) whenGone(t *toyAttempt, victims []*corev1.Pod) time.Time {
	gone := w.now
	for _, victim := range victims {
		if p := w.byUID[victim.UID]; p.leaving {
			gone = later(gone, p.leavingAt)
		} else {
			gone = later(gone, w.now.Add(p.grace()))
		}
	}
	if t.Rights.MaxGrace > 0 {
		return earlier(gone, w.now.Add(t.Rights.MaxGrace))
	}
	return gone
}

// isKeptFromOwner reports whether a hold is on a node that is reserved for another namespace now.
func (w *world) isKeptFromOwner(owner gang.Ref, node int) bool {
	return w.reservedAgainst(owner.Namespace, node, w.now, func(r *toyReservation) bool { return r.owner != "" && !w.now.Before(r.start) })
}

// meetsOwner reports whether another namespace has a reservation that is not over.
func (w *world) meetsOwner(g *modelGang) bool {
	return slices.ContainsFunc(w.seen.reservations[:], func(r *toyReservation) bool {
		return r != nil && r.owner != "" && r.owner != g.key.Namespace && !r.isOverAt(w.now)
	})
}

// checkOwnersHaveTheirNodes is for just after a tick.
func (w *world) checkOwnersHaveTheirNodes() {
	for _, h := range w.holds(func(h *hold.Hold) bool { return !w.inAttempt(h.Owner.Ref) }) {
		w.require(!w.isKeptFromOwner(h.Owner.Ref, nodeIndex(h.Node())), "reservations: the %s hold of %v keeps a namespace from its node", h.Purpose, h.Owner.Ref)
	}
}
