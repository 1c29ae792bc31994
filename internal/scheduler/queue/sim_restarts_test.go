package queue_test

// Why members have left their nodes, and what that means for the room of a gang that has none left.

import (
	"cmp"
	"math"
	"slices"
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

type cause int

const (
	byDeletion cause = iota
	byFailure
	// byDisruption is an eviction through the API, or the loss of the node.
	byDisruption
	bySuccess
	byLimit
	byPreemption
	// byHearsay stands for the departures that only the last leader has seen.
	byHearsay
)

type departure struct {
	at    time.Time
	cause cause
	// restarts is set if it is a failure, or a deletion that is part of a restart.
	restarts bool
	// forfeits is set if the gang loses its room over it. mayForfeit is set where the model cannot tell.
	forfeits, mayForfeit bool
}

// causeOf is for a member that has just left its node or its group.
func causeOf(p *seenPod, moved bool) cause {
	remains := !moved && !p.gone && !p.leaving
	switch {
	case remains && p.completed():
		return bySuccess
	case p.timedOut:
		return byLimit
	case p.preempted:
		return byPreemption
	case remains:
		return byFailure
	case p.drained:
		return byDisruption
	}
	return byDeletion
}

func (w *world) followDeparture(g *modelGang, p *seenPod, why cause, node int) {
	g.lastRank = order.Key{}
	for _, i := range g.groups {
		w.lostForGood[i] = w.lostForGood[i] || why == byLimit || w.owes(p)
		w.brokenAt[i] = min(cmp.Or(w.brokenAt[i], math.MaxInt), w.minMember(i))
	}
	if why != bySuccess && slices.ContainsFunc(g.departures, func(d departure) bool { return d.cause == byLimit && d.forfeits }) {
		return
	}
	if why == byFailure && g.uid != "" && !slices.ContainsFunc(g.departures, func(d departure) bool { return d.cause == byFailure }) {
		g.firstFailures[node] = append(g.firstFailures[node], w.now)
	}
	d := departure{at: w.now, cause: why, forfeits: why == byLimit || why == byPreemption}
	if why == byLimit {
		g.interrupted = time.Time{}
		g.departures = append(g.departures, d)
		return
	}
	if why != bySuccess {
		w.judgeLoss(g, &d)
		d.forfeits = d.forfeits || w.owes(p)
	}
	g.departures = append(g.departures, d)
}

func (w *world) judgeLoss(g *modelGang, d *departure) {
	policy := w.policy(g)
	last := g.lastDeparture()
	if d.cause != byDeletion || g.follows {
		g.interrupted = w.now
		d.restarts = true
	}
	d.restarts = d.restarts || last.restarts && w.now.Sub(last.at) < secondsOf(policy.RepairSeconds)
	d.mayForfeit = d.cause == byDeletion && policy.MemberLossPolicy == schedulingv1alpha1.MemberLossDeleteGroup
}

// strand follows the loss of the nodes that match, member by member.
func (w *world) strand(gone func(node int) bool) {
	w.state.Nodes.Remove(func(name string) bool { return gone(nodeIndex(name)) }, w.now)
	members := slices.DeleteFunc(slices.Clone(w.pods), func(p *seenPod) bool { return p.group == none || p.node == none || !p.occupies() || !gone(p.node) })
	slices.SortFunc(members, oldestFirst)
	for _, p := range members {
		why := byDisruption
		if p.preempted {
			why = byPreemption
		}
		p.stranded = true
		w.lostAt[p.obj.UID] = w.now
		w.followDeparture(w.gangOf[p.group], p, why, p.node)
		w.observe()
		w.reached[strandedMembers]++
	}
}

// unstrand follows the return of a node.
func (w *world) unstrand(node int) {
	w.state.Nodes.Add(nodeNames[node], w.now)
	for _, p := range slices.SortedFunc(slices.Values(w.pods), oldestFirst) {
		if p.stranded && p.node == node {
			p.stranded = false
			p.spared = true
			w.observe()
		}
	}
}

// waitsForItsPod is true of a repair hold that must outlast the next tick.
func (w *world) waitsForItsPod(h *hold.Hold) bool {
	p := w.byUID[h.Pod.UID]
	// A new leader can inherit the hold of a pod that had left the group before.
	inGroup := p != nil && !p.moved && p.group != none && podGroupNames[p.group] == h.Group.Name
	return isRepair(h) && inGroup && p.leaving && !p.ended() && !w.stuck(p) && !w.isKeptFromOwner(h.Owner.Ref, nodeIndex(h.Node())) &&
		w.now.Sub(h.Created) < maxHold && *w.policy(w.gang(h.Owner.Ref)).RepairSeconds > 0
}

// checkRenewals is for after a tick. before are the holds that waited for their pods.
func (w *world) checkRenewals(before []*hold.Hold) {
	for _, old := range before {
		same := w.holds(func(h *hold.Hold) bool { return isRepair(h) && h.Pod.UID == old.Pod.UID })
		w.require(len(same) > 0, "repair: the room of pod %s is let go before the pod has gone", old.Pod.UID)
		if same[0].Until.After(old.Until) {
			w.reached[renewedRepairs]++
		}
	}
}

// lastDeparture passes over members that have reached their limit.
func (p *past) lastDeparture() departure {
	for _, d := range slices.Backward(p.departures) {
		if d.cause != byLimit {
			return d
		}
	}
	return departure{}
}

// forgiveDepartures is for a gang that is whole.
func (p *past) forgiveDepartures() {
	for i := range p.departures {
		p.departures[i].forfeits = false
		p.departures[i].mayForfeit = false
	}
}

// mayKeepRoom is for a gang that has no member on a node.
func (p *past) mayKeepRoom() bool {
	last := p.lastDeparture()
	return last.restarts && !slices.ContainsFunc(p.departures, func(d departure) bool { return d.forfeits })
}

func (p *past) mustKeepRoom() bool {
	return p.mayKeepRoom() && !slices.ContainsFunc(p.departures, func(d departure) bool { return d.mayForfeit || d.cause >= byPreemption })
}
