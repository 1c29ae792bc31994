package queue_test

// The bounds of a turn, and who may pass a gang that holds room.

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

// traced prints a rank in a trace.
type traced order.Key

func (k traced) String() string {
	text := fmt.Sprintf("priority %d, standing %d, since %v, turn %v", k.Priority, k.Standing, k.Since.Sub(epoch), k.Turn.Sub(epoch))
	if k.Promoted != 0 {
		text += fmt.Sprint(", promoted at ", time.Unix(k.Promoted, 0).Sub(epoch))
	}
	if !k.HoldsSince.IsZero() {
		text += fmt.Sprint(", holds since ", k.HoldsSince.Sub(epoch))
	}
	return text
}

func (w *world) maxDelay() time.Duration { return secondsOf(w.args.MaxTurnDelaySeconds) }

// keyOf returns the rank that the queue has last given a gang that waits, or zero.
func (w *world) keyOf(g *modelGang) order.Key {
	if waiter := w.state.Waiter(g.key); waiter != nil {
		return waiter.Key
	}
	return order.Key{}
}

func (w *world) shareOf(g *modelGang) order.Share { return w.keyOf(g).Share }

func (w *world) forgetTurns() {
	for _, g := range w.gangs {
		g.lastRank = order.Key{}
	}
}

// forgetTurnsAfter is for a new version of a pod. What the scheduler has told it changes nothing.
func (w *world) forgetTurnsAfter(was, p *seenPod) {
	before := was.toyPod
	before.mark = p.mark
	for _, group := range []int{was.group, p.group} {
		if group != none && before != p.toyPod {
			w.gangOf[group].lastRank = order.Key{}
		}
	}
}

// observeLoads keeps, for each gang that waits, the least part of the cluster that its namespace has run meanwhile.
func (w *world) observeLoads() {
	var running [podGroups]int
	for _, p := range w.pods {
		if p.runs() && p.occupies() && !p.moved {
			running[slices.Index(w.namespaces[:], p.namespace)] += p.size
		}
	}
	for _, g := range w.gangs {
		load := 0.0
		if capacity := w.seen.capacity.sum(); capacity > 0 {
			load = float64(running[slices.Index(w.namespaces[:], g.key.Namespace)]) / float64(capacity)
		}
		if w.state.Waiter(g.key) == nil || load < g.leastLoad {
			g.leastLoad = load
		}
	}
}

// mostLoad returns the highest load that a gang can have now. A share is at least an equal part of what all guarantees leave.
func (w *world) mostLoad(g *modelGang) float64 {
	left := w.seen.capacity.sum()
	for _, t := range w.seen.teams {
		if t != nil {
			for _, e := range t.entries {
				left -= int(e.guaranteed)
			}
		}
	}
	ahead := 0
	for _, c := range w.charges() {
		if c.namespace == g.key.Namespace {
			ahead += c.size
		}
	}
	for _, other := range w.gangs {
		if other != g && other.key.Namespace == g.key.Namespace {
			ahead += w.mayAskFor(other)
		}
	}
	parts := len(sets.New(w.namespaces[:]...))
	if w.hasTeams {
		// A Team's namespaces split one part, and each other namespace has its own.
		parts = (parts + 1) * (parts + 1) / 4
	}
	return float64(ahead*parts) / max(float64(left), 1e-3)
}

// checkTurn is for a gang whose turn is up to date.
func (w *world) checkTurn(g *modelGang) {
	key := w.keyOf(g)
	delay := key.Turn.Sub(key.Since)
	length := w.limit(g)
	if length == 0 {
		length = 24 * time.Hour
	}
	after := func(load float64) time.Duration {
		return time.Duration(min(float64(length)*(1+load), float64(w.maxDelay())))
	}
	switch {
	case w.maxDelay() == 0, key.Standing == order.PartlyBound:
		w.require(delay == 0 && (key.HoldsSince.IsZero() || w.maxDelay() > 0), "turns: %v does not go by its age: %v", g.key, traced(key))
	case len(w.users) > 1:
		// A job may have the place of a later one of its namespace, but only of one that came before its own turn.
		w.require(delay <= 2*w.maxDelay(), "turns: %v is put back without bound by the people of its namespace: %v", g.key, traced(key))
		if delay < 0 || delay > w.maxDelay() {
			w.reached[swappedTurns]++
		}
	default:
		least := after(g.leastLoad) - time.Millisecond
		if !g.interrupted.IsZero() || g.follows {
			// It may have kept the turn of its last run.
			least = 0
		}
		most := w.maxDelay()
		if key.HoldsSince.IsZero() {
			most = min(after(w.mostLoad(g))+time.Millisecond, most)
		}
		w.require(least <= delay && delay <= most, "turns: %v is put back by %v, want %v to %v", g.key, delay, least, most)
		w.checkTurnMovesEarlier(g, key)
	}
	w.checkHoldsHaveRank(g, key)
}

func (w *world) checkHoldsHaveRank(g *modelGang, key order.Key) {
	for _, h := range w.holds(func(h *hold.Hold) bool { return h.Owner.Ref == g.key && byPlan(h) }) {
		// A gang whose members have changed keeps its holds as they are until its next plan.
		isOutdated := h.Key.Priority != key.Priority || h.Key.Standing != key.Standing || h.Key.Promoted != key.Promoted || !h.Key.Since.Equal(key.Since)
		w.require(isOutdated || h.Key.Share == key.Share, "no deadlock: %v and its hold have two places in the order", g.key)
	}
}

func (w *world) checkTurnMovesEarlier(g *modelGang, key order.Key) {
	if last := g.lastRank; last.Since.Equal(key.Since) && last.Standing == key.Standing {
		w.require(!key.Turn.After(last.Turn), "turns: that of %v moves back by %v", g.key, key.Turn.Sub(last.Turn))
		if key.Turn.Before(last.Turn) {
			w.reached[earlierTurns]++
		}
	}
	g.lastRank = key
}

// holding is a stretch in which a gang holds room that yields to whoever goes first.
type holding struct {
	rank order.Key
	// ahead are the gangs that went first when it began.
	ahead sets.Set[*past]
}

// keys returns the ranks of the gangs that wait.
func (w *world) keys() map[*past]order.Key {
	keys := map[*past]order.Key{}
	for _, g := range w.gangs {
		if w.state.Waiter(g.key) != nil {
			keys[g.past] = w.keyOf(g)
		}
	}
	return keys
}

func (w *world) yieldingHolds(g *modelGang) []*hold.Hold {
	return w.holds(func(h *hold.Hold) bool { return h.Owner.Ref == g.key && yields(h) })
}

// followHolding is for a plan that has stood. A gang that begins to age is passed by none that came later, unless that holds room too.
func (w *world) followHolding(t *toyAttempt, before map[*past]order.Key) {
	held := w.yieldingHolds(w.gang(t.Gang.Ref))
	if len(held) == 0 || t.of.holding != nil && areEquals(t.of.holding.rank, t.Key) && t.of.holding.rank.Since.Equal(t.Key.Since) {
		return
	}
	own := before[t.of]
	t.of.holding = &holding{rank: t.Key, ahead: sets.New[*past]()}
	for other, key := range before {
		cameLater := isAgeing(held[0]) && key.HoldsSince.IsZero() && key.Since.After(own.Since)
		// The key of a gang that backs off does not show its promotion yet.
		g := w.gangWith(other)
		if waitsAhead(key, own) && !cameLater || g != nil && !w.isUpToDate(g) && !w.promotedAt(g).IsZero() {
			t.of.holding.ahead.Insert(other)
		}
	}
}

// observeHolding also ends the stretch of a gang that has become younger, since that is not the one that has waited for the room.
func (w *world) observeHolding(g *modelGang) {
	if g.holding != nil && (len(w.yieldingHolds(g)) == 0 || w.keyOf(g).Since.After(g.holding.rank.Since)) {
		g.holding = nil
	}
}

// checkPassing wants an attempt to go before an equal that holds room only if it did so when that began to.
func (w *world) checkPassing(t *queue.Attempt, g *modelGang) {
	// A promotion may take held room, also from a gang that was promoted in the same second.
	if w.maxDelay() == 0 || t.Key.Standing == order.PartlyBound || t.Key.Promoted != 0 {
		return
	}
	for _, other := range w.gangs {
		w.observeHolding(other)
		key := w.keyOf(other)
		if other == g || key.Since.IsZero() || !areEquals(t.Key, key) {
			continue
		}
		if precedes(t.Key, key) && key.Since.Before(t.Key.Since) {
			w.reached[crossings]++
		}
		if h := other.holding; h == nil || h.ahead.Has(g.past) || !areEquals(h.rank, key) || !h.rank.Since.Equal(key.Since) {
			continue
		}
		w.require(precedes(key, t.Key), "held room: that of %v goes to %v, for its earlier turn", other.key, g.key)
		if t.Key.Turn.Before(key.Turn) {
			w.reached[defendedHolds]++
		}
	}
}

// checkKeepsHeldRoom is for a new leader, with what the last has stored about a gang.
func (w *world) checkKeepsHeldRoom(g *modelGang, stored report.Report) {
	key := w.keyOf(g)
	if w.maxDelay() == 0 || key.Since.IsZero() || key.Standing == order.PartlyBound || stored.Status == nil {
		return
	}
	heldRoom := stored.Status.Reason == schedulingv1alpha1.ReasonReserving && stored.Status.AgesUntil != nil
	w.require(!heldRoom || !key.HoldsSince.IsZero(), "held room: a new leader lets any earlier turn pass %v", g.key)
}
