package queue_test

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// The toy planner. Its search is exhaustive, so "fits" has one meaning for it and for the model.

const refusedByRoom = "room"

func sizeOf(pod *corev1.Pod) int { return amountIn(pod.Spec.Containers[0].Resources.Requests) }

func nodeIndex(name string) int { return slices.Index(nodeNames[:], name) }

// pack returns a node for each pod within limit, or nil. It tries the nodes with free room first.
func pack(pods []*seenPod, limit, free room) []int {
	left := limit.sum()
	for _, p := range pods {
		left -= p.size
	}
	if left < 0 {
		return nil
	}
	if len(pods) == 0 {
		return []int{}
	}
	first := pods[0]
	others := pods[1:]
	size := first.size
	for _, wantFree := range []bool{true, false} {
		for node := range nodes {
			if !first.pool.has(node) || limit[node] < size || (free[node] >= size) != wantFree {
				continue
			}
			limit := limit
			free := free
			limit[node] -= size
			free[node] -= size
			if rest := pack(others, limit, free); rest != nil {
				return append([]int{node}, rest...)
			}
		}
	}
	return nil
}

// roomWithout returns the room there would be without the pods that match, around the given holds.
func (w *world) roomWithout(match func(*seenPod) bool, holds []*hold.Hold) room {
	left := w.seen.capacity
	for _, p := range w.pods {
		if node := p.host(); node != none && !match(p) {
			left[node] -= p.size
		}
	}
	for _, h := range holds {
		node := nodeIndex(h.Node())
		if p := w.byUID[h.Pod.UID]; p == nil || p.host() != node || match(p) {
			left[node] -= sizeOf(h.Pod)
		}
	}
	return left
}

// freeRoom returns the room there is now.
func (w *world) freeRoom(holds []*hold.Hold) room { return w.roomAfter(never, holds) }

// roomAfter is roomWithout, except that what awaited pods will give back to a holder is not held a second time.
func (w *world) roomAfter(leaves func(*seenPod) bool, holds []*hold.Hold) room {
	type part struct {
		holder gang.Ref
		node   int
	}
	free := w.roomWithout(leaves, holds)
	credit := map[part]int{}
	for _, h := range holds {
		// The hold of a member that is on its node has taken no room, so there is nothing to give back.
		if p := w.byUID[h.Pod.UID]; !isAgeing(h) || p != nil && p.host() == nodeIndex(h.Node()) && !leaves(p) {
			continue
		}
		key := part{h.Owner.Ref, nodeIndex(h.Node())}
		if _, known := credit[key]; !known {
			for _, uid := range h.Awaited {
				if p := w.byUID[uid]; p != nil && p.host() == key.node && !leaves(p) {
					credit[key] += p.size
				}
			}
		}
		back := min(credit[key], sizeOf(h.Pod))
		credit[key] -= back
		free[key.node] += back
	}
	return free
}

func (r room) only(open [nodes]bool) room {
	for node := range r {
		if !open[node] {
			r[node] = 0
		}
	}
	return r
}

var allNodes = [nodes]bool{true, true, true}

// openNodes returns the nodes inside a fence that members could use, less those of any gang that ages on one of them.
func (w *world) openNodes(members []*seenPod, inside [nodes]bool, others []*hold.Hold) (open [nodes]bool) {
	for node := range nodes {
		open[node] = inside[node] && slices.ContainsFunc(members, func(p *seenPod) bool {
			return p.pool.has(node) && (w.real == nil || p.size <= w.seen.capacity[node])
		})
	}
	usable := open
	for _, h := range others {
		if isAgeing(h) && usable[nodeIndex(h.Node())] {
			for name := range h.Terms.Nodes {
				open[nodeIndex(name)] = false
			}
		}
	}
	return open
}

func (w *world) runsIn(p *seenPod, key gang.Ref) bool {
	return p.occupies() && p.group != none && w.gangOf[p.group].key == key
}

func (w *world) stuck(p *seenPod) bool { return p.leaving && w.now.Sub(p.leavingAt) > time.Minute }

// planner works on one request.
type planner struct {
	*world
	*plan.Request
	// inside are the nodes that the request's fence leaves open.
	inside     [nodes]bool
	candidates []plan.Candidate
	members    []*seenPod
	others     []*hold.Hold
	free       room
	retryAt    time.Time
}

// decide answers an attempt as the real planner would.
func (w *world) decide(t *queue.Attempt) *plan.Decision {
	if w.real != nil {
		return w.decideForReal(t)
	}
	d := w.decideUnderCeiling(&t.Request)
	if t.Wider == nil || d.Action == plan.Start || awaitsVictims(d) {
		return d
	}
	wider := w.decideUnderCeiling(t.Wider)
	if wider.Action == plan.Start {
		wider.Wider = true
		return wider
	}
	d.Fenced = d.BlamesFence(&wider.Refusal)
	return d
}

func (w *world) decideUnderCeiling(r *plan.Request) *plan.Decision {
	d := w.decideInFence(r)
	tally := r.Fence.Tally()
	for _, slot := range d.Slots {
		if tally != nil && !tally.Add(slot.Pod.UID, share.RequestedBy(slot.Pod), labelledNodes[nodeIndex(slot.Node)]) {
			return &plan.Decision{Refusal: plan.Refusal{PastCeiling: true, Outlook: &plan.Outlook{}, Wakeup: plan.Wakeup{RefusedBy: []string{refusedByRoom}}}}
		}
	}
	return d
}

func (w *world) decideInFence(t *plan.Request) *plan.Decision {
	pl := &planner{world: w, Request: t, inside: w.nodesInside(t.Fence), others: t.AllOthers(), free: w.freeRoom(t.AllOthers())}
	for _, part := range t.Root.WithPlaceholdersAsMembers().Leaves() {
		for _, m := range part.Members {
			p := cmp.Or(w.byUID[m.Pod.UID], &seenPod{toyPod: toyPod{size: sizeOf(m.Pod)}})
			pl.candidates = append(pl.candidates, m)
			pl.members = append(pl.members, p)
		}
	}
	for _, some := range []bool{t.Min == plan.AnyMember, t.Min != plan.AllMembers} {
		if slots := pl.start(some); slots != nil {
			return &plan.Decision{Action: plan.Start, Slots: slots}
		}
	}
	failure := &plan.Decision{Refusal: plan.Refusal{Message: "no room", Wakeup: plan.Wakeup{RefusedBy: []string{refusedByRoom}}}}
	if slices.ContainsFunc(t.Victims, w.isWorthWaitingFor) {
		failure.Obstacle = plan.AwaitsVictims
	} else {
		pl.decideWait(failure)
	}
	for _, victim := range slices.Concat(t.Victims, failure.Victims) {
		if w.isWorthWaitingFor(victim) {
			pl.retryAt = gang.Earliest(pl.retryAt, gang.StuckFrom(w.byUID[victim.UID].obj, w.now))
		}
	}
	failure.RetryAt = pl.retryAt
	return failure
}

// start overrides a hold, and borrows, only if it has to.
func (pl *planner) start(some bool) []plan.Slot {
	if len(pl.Overridden) > 0 && len(pl.Avoid) == 0 {
		if slots := pl.startIn(pl.freeRoom(slices.Concat(pl.others, pl.Overridden)), some); slots != nil {
			return slots
		}
	}
	if slots := pl.startIn(pl.free, some); slots != nil {
		return slots
	}
	slots := pl.startIn(pl.freeRoom(pl.Others), some)
	for i, slot := range slots {
		slots[i].Borrowed = slices.ContainsFunc(pl.Lent, func(h *hold.Hold) bool { return h.Node() == slot.Node })
	}
	return slots
}

// startIn keeps off the avoided nodes if it can, and adds slots for the minResources that are left.
func (pl *planner) startIn(free room, some bool) []plan.Slot {
	free = free.only(pl.inside)
	preferred := free
	for node := range pl.Avoid {
		preferred[nodeIndex(node)] = 0
	}
	slots := pl.placeSome(preferred, some)
	if slots == nil && preferred != free {
		slots = pl.placeSome(free, some)
	}
	if slots == nil || free.sum() < amountIn(pl.MinResources) {
		return nil
	}
	unused := amountIn(pl.MinResources) - sizeOfSlots(slots)
	for _, slot := range slots {
		free[nodeIndex(slot.Node)] -= sizeOf(slot.Pod)
	}
	for node, left := range free {
		if n := min(left, unused); n > 0 {
			pod := gang.Requesting(pl.amount(n), pl.Gang.Namespace, "", nodeNames[node], pl.Key.Priority)
			slots = append(slots, plan.Slot{Candidate: plan.Candidate{Pod: pod, HeldAs: hold.MinResources}, Node: nodeNames[node]})
			unused -= n
		}
	}
	return slots
}

func (pl *planner) decideWait(failure *plan.Decision) {
	if pl.place(pl.seen.capacity) == nil {
		failure.Obstacle = plan.NeverFits
	}
	if pl.Forecast {
		failure.Outlook = &plan.Outlook{}
	}
	if failure.Hopeless() {
		return
	}
	if pl.Rights.AnySoon() || pl.Ages || len(pl.Broken) > 0 {
		pl.checkOccupants(pl.Occupants)
		pl.preempt(failure)
	}
	if failure.Slots == nil && (pl.Ages || len(pl.Broken) > 0) {
		pl.age(failure)
	}
	if failure.Slots == nil && pl.Gathers {
		if failure.Slots = pl.place(pl.roomWithout(pl.isOther, pl.others)); failure.Slots != nil {
			failure.Action = plan.Hold
		}
	}
}

// place returns slots for all members or, if they are surplus, for as many as fit.
func (pl *planner) place(limit room) []plan.Slot {
	limit = limit.only(pl.inside)
	if limit.sum() < amountIn(pl.MinResources) {
		return nil
	}
	return pl.placeSome(limit, pl.Min == plan.AnyMember)
}

func (pl *planner) placeSome(limit room, some bool) (slots []plan.Slot) {
	var pods []*seenPod
	var chosen []plan.Candidate
	for i, p := range pl.members {
		if !some || pack(append(pods, p), limit, pl.free) != nil {
			pods = append(pods, p)
			chosen = append(chosen, pl.candidates[i])
		}
	}
	free := pl.free
	for i, node := range pack(pods, limit, free) {
		free[node] -= pods[i].size
		slots = append(slots, plan.Slot{Candidate: chosen[i], Node: nodeNames[node], Free: free[node] >= 0})
	}
	return slots
}

func (pl *planner) isOther(p *seenPod) bool { return !pl.runsIn(p, pl.Gang.Ref) }

// entitled reports whether the gang may evict p: for its rank, or because it or its gang's minimum has overstayed.
func (pl *planner) entitled(p *seenPod) bool {
	running := pl.Occupants.Gangs[p.obj.UID]
	cause := pl.Rights.CauseFor(p.obj, running, pl.Occupants.Guarantees.Of(p.obj.UID, running))
	lower := cause == rights.Preempted || cause == rights.Reclaimed && pl.Rights.Reclaims
	if safeUntil := pl.Occupants.SafeUntil(p.obj, pl.now); lower && !safeUntil.IsZero() {
		lower = false
		pl.retryAt = gang.Earliest(pl.retryAt, safeUntil)
	}
	forfeits := running != nil && pl.Rights.Forfeits[running.Gang.UID] != ""
	return pl.isOther(p) && (lower || forfeits || pl.Rights.Overstays(p.obj.UID) || running != nil && slices.ContainsFunc(pl.pods, func(m *seenPod) bool {
		return pl.Occupants.Gangs[m.obj.UID] == running && !running.Surplus.Has(m.obj.UID) && pl.Rights.Overstays(m.obj.UID)
	}))
}

// preempt evicts all that it may from the nodes that it needs, and with them the rest of their gangs. minResources need all nodes.
func (pl *planner) preempt(failure *plan.Decision) {
	mayGo := func(p *seenPod) bool { return !pl.stuck(p) && (p.leaving || p.evicted || pl.entitled(p)) }
	slots := pl.place(pl.roomWithout(mayGo, pl.others))
	victims := pl.withTheirGangs(func(p *seenPod) bool {
		isInSlot := slices.ContainsFunc(slots, func(s plan.Slot) bool { return !s.Free && s.Node == nodeNames[p.host()] })
		return mayGo(p) && (isInSlot || slots != nil && len(pl.MinResources) > 0 && pl.inside[p.host()])
	})
	if slices.ContainsFunc(victims, func(pod *corev1.Pod) bool { return pl.entitled(pl.byUID[pod.UID]) }) {
		failure.Slots = slots
		failure.Action = plan.Evict
		failure.Victims = victims
	}
}

func (pl *planner) withTheirGangs(inTheWay func(*seenPod) bool) (victims []*corev1.Pod) {
	var whole []*rights.RunningGang
	for _, p := range pl.pods {
		if running := pl.Occupants.Gangs[p.obj.UID]; running != nil && p.host() != none && inTheWay(p) && !running.Surplus.Has(p.obj.UID) {
			whole = append(whole, running)
		}
	}
	for _, p := range pl.pods {
		if p.host() != none && (inTheWay(p) || slices.Contains(whole, pl.Occupants.Gangs[p.obj.UID])) {
			victims = append(victims, gang.Assigned(p.obj, nodeNames[p.host()]))
		}
	}
	return victims
}

// The room of a pod can be had at its end in Unix milliseconds, or at one of these times.
const (
	atOnce    = 0
	sometime  = math.MaxInt64 - 2
	onceWhole = math.MaxInt64 - 1
	neverEnds = math.MaxInt64
)

func (pl *planner) freesAt(p *seenPod) int64 {
	running := pl.Occupants.Gangs[p.obj.UID]
	switch end := gang.Earliest(pl.Rights.DueAt(p.obj.UID), pl.Occupants.EndOf(p.obj, pl.now)); {
	case pl.stuck(p), !pl.isOther(p):
		return neverEnds
	case p.evicted, pl.entitled(p):
		return atOnce
	case pl.Endless.Has(p.obj.UID):
		pl.reached[endlessPods]++
		return neverEnds
	case !end.IsZero():
		return end.UnixMilli()
	case running != nil && pl.Broken.Has(running.Gang.UID):
		return onceWhole
	case p.service && p.owner != "":
		return neverEnds
	}
	return sometime
}

// age finds the room that will be free first.
func (pl *planner) age(failure *plan.Decision) {
	freesAt := map[*seenPod]int64{}
	var hosted []*seenPod
	for _, p := range pl.pods {
		// The end of a pod frees nothing if its room is held for its replacement.
		if p.host() != none && !slices.ContainsFunc(pl.others, func(h *hold.Hold) bool { return h.Pod.UID == p.obj.UID && nodeIndex(h.Node()) == p.host() }) {
			hosted = append(hosted, p)
			freesAt[p] = pl.freesAt(p)
		}
	}
	slices.SortStableFunc(hosted, func(a, b *seenPod) int { return cmp.Compare(freesAt[a], freesAt[b]) })
	open := pl.openNodes(pl.members, pl.inside, pl.others)
	for n, last := range hosted {
		slots := pl.place(pl.roomWithout(func(p *seenPod) bool { return slices.Contains(hosted[:n+1], p) }, pl.others).only(open))
		switch {
		case slots == nil:
			continue
		case freesAt[last] == onceWhole:
			failure.Deadlocked = true
		case !pl.Ages:
		case freesAt[last] != neverEnds:
			pl.holdForAge(failure, slots, hosted[:n+1], freesAt[last])
		case last.service && pl.isOther(last):
			failure.NoRoomInSight = true
			pl.reached[behindServices]++
		}
		return
	}
}

// holdForAge awaits as few of the leaving pods as the slots need.
func (pl *planner) holdForAge(failure *plan.Decision, slots []plan.Slot, leaving []*seenPod, start int64) {
	failure.Slots = slots
	failure.Action = plan.Hold
	failure.Ageing = &plan.Ageing{Awaited: map[string][]types.UID{}}
	left := pl.roomWithout(never, pl.others)
	for _, slot := range slots {
		left[nodeIndex(slot.Node)] -= sizeOf(slot.Pod)
	}
	for _, p := range leaving {
		if node := nodeNames[p.host()]; left[p.host()] < 0 {
			left[p.host()] += p.size
			failure.Ageing.Awaited[node] = append(failure.Ageing.Awaited[node], p.obj.UID)
			if pl.freesAt(p) != atOnce {
				failure.Ageing.Outwaited = append(failure.Ageing.Outwaited, p.obj.UID)
			}
		}
	}
	failure.Ageing.Terms = &hold.Terms{Evicts: pl.Rights.ByPriority, Nodes: sets.New[string]()}
	for node, usable := range pl.openNodes(pl.members, pl.inside, nil) {
		if usable {
			failure.Ageing.Terms.Nodes.Insert(nodeNames[node])
		}
	}
	if start != atOnce && start != sometime {
		failure.Ageing.From = time.UnixMilli(start).UTC()
	}
	failure.Outlook = &plan.Outlook{Start: failure.Ageing.From}
}
