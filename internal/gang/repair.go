package gang

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// lostReplyGrace is how long a refused member's hold outlives the news that it was bound after all.
// A cycle that took its snapshot before that news still has to see the hold.
const lostReplyGrace = time.Second

// noteEnd keeps a member's room if its move from was to standing is a loss.
// Whether the gang is then short is for trimHolds to say.
func (s *State) noteEnd(g *group, was *member, standing Standing, pod *corev1.Pod, now time.Time) {
	e := g.entry
	if standing == Bound {
		if h, ok := e.holds.binds[pod.UID]; ok {
			h.Until = earliest(h.Until, now.Add(lostReplyGrace))
			s.setBind(e, h)
		}
		return
	}
	node, hadRoom := was.node, was.occupies()
	if h, refused := s.dropBind(e, pod.UID); refused && !hadRoom {
		node, hadRoom = h.Node(), true
	}
	if was.standing == Succeeded {
		g.roster.CleanedUp++
	}
	lost := hadRoom && standing != Succeeded && !s.evicted.Has(pod.UID) && !Preempted(pod)
	if lost && e.policy.Repair > 0 && g.spec != nil {
		s.setRepairs(e, g.name, append(e.holds.repairs[g.name], Hold{
			Gang: e.key, Kind: HoldRepair, Pod: StandIn(was.pod, node), Shape: ShapeOf(was.pod), Free: true,
			Rank:  Rank{Priority: Priority(pod), PartlyBound: true, Since: now, UID: e.uid},
			Until: now.Add(min(e.policy.Repair, s.maxHold())),
		}))
	}
}

// trimHolds ends the holds that e's members no longer call for.
func (s *State) trimHolds(e *entry) {
	if !s.holders.Has(e) {
		return
	}
	if !e.wantsTurn() {
		// The next plan holds anew what the victims free.
		e.round.victims = nil
		s.dropPlanned(e)
	}
	// A gang that has nobody left is not repaired: it starts again, in its turn.
	runs := e.Occupying() > 0
	if !runs && !e.quorum.Met() {
		s.dropKept(e, anyHold)
	}
	for i, group := range e.Groups {
		if runs {
			s.limitRepairs(e, group.Name, e.quorum.Needs[i])
		} else {
			s.limitRepairs(e, group.Name, 0)
		}
	}
}

func (s *State) maxHold() time.Duration { return seconds(*s.args.MaxHoldSeconds) }
