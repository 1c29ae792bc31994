package queue_test

// What each namespace and Team uses, and may ask for.

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// charge is room that a namespace has on a node, for a pod or by a firm hold. One of those two is nil.
type charge struct {
	namespace  string
	node, size int
	pod        *seenPod
	hold       *hold.Hold
}

// charges counts a pod from its release until it has gone, and once only if its room is held too.
func (w *world) charges() (all []charge) {
	firm := w.holds(func(h *hold.Hold) bool {
		p := w.byUID[h.Pod.UID]
		return !yields(h) && (p == nil || !p.occupies())
	})
	for i, h := range firm {
		// A member that someone else binds and that fails at once has room held for its start and for its replacement.
		isSameRoom := func(other *hold.Hold) bool { return other.Pod.UID == h.Pod.UID && other.Node() == h.Node() }
		if !slices.ContainsFunc(firm[:i], isSameRoom) {
			all = append(all, charge{namespace: h.Owner.Namespace, node: nodeIndex(h.Node()), size: sizeOf(h.Pod), hold: h})
		}
	}
	for _, p := range w.pods {
		isHeld := slices.ContainsFunc(firm, func(h *hold.Hold) bool { return h.Pod.UID == p.obj.UID })
		if (p.runs() || p.placed) && !p.stranded && !isHeld {
			all = append(all, charge{namespace: p.namespace, node: p.host(), size: p.size, pod: p})
		}
	}
	return all
}

// usage has a number of GPUs for each of a Team's entries.
type usage [maxEntries]int

// entryOn returns the first of a Team's entries that matches a node, or none. A node that is gone counts only for a Team that selects none.
func (w *world) entryOn(t *toyTeam, node int) int {
	if w.seen.capacity[node] == 0 && t.selectsNodes() {
		return none
	}
	return slices.IndexFunc(t.entries, func(e toyEntry) bool { return e.pool.has(node) })
}

// knowsUseOf is false for a Team that selects nodes, and has room on one that is gone. For which entry that counts depends on
// whether the queue has seen the node. It is true for nil.
func (w *world) knowsUseOf(t *toyTeam) bool {
	return !t.selectsNodes() || !slices.ContainsFunc(w.charges(), func(c charge) bool { return w.seen.capacity[c.node] == 0 && w.teamOf(c.namespace) == t })
}

// nodesOf returns the nodes that count for an entry.
func (w *world) nodesOf(t *toyTeam, entry int) (counts [nodes]bool) {
	for node := range nodes {
		counts[node] = w.entryOn(t, node) == entry
	}
	return counts
}

// useOf sums up those of a Team's charges that match.
func (w *world) useOf(t *toyTeam, match func(charge) bool) (use usage) {
	for _, c := range w.charges() {
		if entry := w.entryOn(t, c.node); entry != none && w.teamOf(c.namespace) == t && match(c) {
			use[entry] += c.size
		}
	}
	return use
}

// checkUse compares what the queue says that each Team uses with the pods and holds.
func (w *world) checkUse() {
	for _, told := range w.state.Teams.Usage().Teams {
		t := w.seen.teams[slices.Index(teamNames[:], told.Name)]
		want := w.useOf(t, always)
		for i, devices := range told.Devices[1:] {
			w.require(int(devices.Used) == want[i] || !w.knowsUseOf(t), "use: %s is said to have %d GPUs, want %d", t.name, devices.Used, want[i])
		}
	}
}

// isHeldFor reports whether c is a hold of the given gang.
func (c charge) isHeldFor(owner gang.Ref) bool { return c.hold != nil && c.hold.Owner.Ref == owner }

// size returns what a claim asks for in all.
func (c *claim) size() (n int) {
	for _, p := range c.all() {
		n += p.size
	}
	return max(n, c.minResources)
}

// least returns what a claim needs for some member to start.
func (c *claim) least() int {
	if c.whole {
		return slices.MinFunc(c.members, func(a, b *seenPod) int { return a.size - b.size }).size
	}
	return c.size()
}

// mayAskFor returns the most that the queue can take a gang to wait for. It learns of a change only when the gang is queued.
func (w *world) mayAskFor(g *modelGang) int {
	waiter := w.state.Waiter(g.key)
	c := w.claim(g)
	switch {
	case waiter == nil:
		return 0
	case c == nil, !w.isUpToDate(g):
		return noMax
	}
	return w.mostOf(g, c)
}

// mostOf is the size of a claim, with the minResources that a gang which retries its binds has not asked for again.
func (w *world) mostOf(g *modelGang, c *claim) int {
	if c.runs || c.retries {
		return c.size()
	}
	return max(c.size(), w.allMinResources(g))
}

// isUpToDate is false for a gang that may be backing off, or has a member that has yet to come back.
func (w *world) isUpToDate(g *modelGang) bool {
	backsOff := !w.lastFailure.IsZero() && w.lastTick.Sub(w.lastFailure) < longestBackoff
	return !backsOff && !w.has(g, func(p *seenPod) bool { return p.waits() && p.flight != home })
}

// teamMates returns the other gangs of g's Team.
func (w *world) teamMates(g *modelGang) []*modelGang {
	t := w.teamOf(g.key.Namespace)
	return slices.DeleteFunc(slices.Clone(w.gangs), func(other *modelGang) bool { return other == g || w.teamOf(other.key.Namespace) != t })
}

// askedByMates returns the most that the other gangs of g's Team wait for.
func (w *world) askedByMates(g *modelGang) (n int) {
	for _, other := range w.teamMates(g) {
		n += w.mayAskFor(other)
	}
	return n
}

// askedByMatesThatFit is askedByMates for when all have been planned. A gang that can never fit is in nobody's way then,
// though the real planner does not recognise each.
func (w *world) askedByMatesThatFit(g *modelGang) (n int) {
	for _, other := range w.teamMates(g) {
		if c := w.claim(other); c == nil || !w.isUpToDate(other) || w.real != nil || c.fits(w.seen.capacity) {
			n += w.mayAskFor(other)
		}
	}
	return n
}

var labelledNodes = [nodes]*corev1.Node{nodeObject(0, 1), nodeObject(1, 1), nodeObject(2, 1)}

// nodesInside returns the nodes that a fence leaves open to a pod of the history.
func (w *world) nodesInside(fence share.Fence) [nodes]bool {
	inside := allNodes
	if !fence.ClosesNodes() {
		return inside
	}
	if closes := fence.For(newPod("any", epoch, withRequests(w.amount(1)))); closes != nil {
		for node := range nodes {
			inside[node] = closes(labelledNodes[node]) == ""
		}
	}
	return inside
}

// fenceOf returns the nodes to which the queue keeps a gang that waits.
func (w *world) fenceOf(g *modelGang) [nodes]bool {
	return w.nodesInside(w.state.Waiter(g.key).Fence())
}
