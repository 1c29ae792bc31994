package gang

import (
	"slices"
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
	isOwnBindHold := func(h Hold) bool { return h.Kind == HoldBind && h.Pod.UID == pod.UID }
	switch {
	case standing == Bound:
		if i := slices.IndexFunc(e.holds, isOwnBindHold); i >= 0 {
			e.holds[i].Until = now.Add(lostReplyGrace)
		}
	case was.standing == Succeeded:
		g.roster.CleanedUp++
	case standing == Failed || standing == Leaving:
		refused := !was.refusedAt.IsZero() && s.dropHolds(e, isOwnBindHold)
		hadRoom := refused || was.standing == Bound || was.standing == Placed && was.released
		if !hadRoom || s.evicted.Has(pod.UID) || Preempted(pod) || e.policy.Repair <= 0 || g.spec == nil {
			return
		}
		s.addHold(e, Hold{
			Gang: e.key, Kind: HoldRepair, Pod: StandIn(was.pod, was.node), Shape: ShapeOf(was.pod), Free: true,
			Rank:  Rank{Priority: Priority(pod), PartlyBound: true, Since: now, UID: e.uid},
			Until: now.Add(min(e.policy.Repair, s.maxHold())),
		})
	}
}

// trimHolds ends the holds that e's members no longer call for.
func (s *State) trimHolds(e *entry) {
	if len(e.holds) == 0 {
		return
	}
	// A gang that has nobody left is not repaired: it starts again, in its turn.
	wanted := map[string]int{}
	if e.Occupying() > 0 {
		for i, group := range e.Groups {
			wanted[group.Name] = e.quorum.Needs[i]
		}
	}
	plans := e.wantsTurn()
	s.dropHolds(e, func(h Hold) bool {
		if h.Kind == HoldRepair {
			wanted[GroupOf(h.Pod)]--
			return wanted[GroupOf(h.Pod)] < 0
		}
		return h.Kind.planned() && !plans
	})
}

func (s *State) maxHold() time.Duration { return seconds(*s.args.MaxHoldSeconds) }
