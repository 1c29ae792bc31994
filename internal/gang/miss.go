package gang

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Miss is the outcome of a turn in which the gang did not fit.
type Miss struct {
	Message string
	// Blockers name what was in the way. Only [State.Wake] with one of them helps the gang.
	Blockers []string
	// Members are those about which events are to be judged.
	Members []*corev1.Pod
	// RetryAfter, if set, is for a blocker that sends no events.
	RetryAfter time.Duration

	// Slots is a place for every member once some pods have left, or nil. If Victims are to make
	// that room, all of it is held. Otherwise the turn's Reserve decides.
	Slots   []Slot
	Victims []*corev1.Pod
	// Awaits is set if an earlier victim is still there. The gang's holds then stay as they are.
	Awaits bool
}

// Missed ends a turn in which the gang did not fit. It returns false if the gang has changed in
// a way that voids the plan; the victims must then be left alone.
func (s *State) Missed(t *Turn, miss Miss, now time.Time) bool {
	e := t.entry
	if s.current != e {
		return false
	}
	changed := e.parts == nil
	if changed && (len(miss.Victims) > 0 || !e.wantsTurn()) {
		s.endTurn(e, now)
		return false
	}
	e.round.offered = t.overdue
	s.doubtBinds(e)
	if !miss.Awaits {
		s.reserve(t, miss, now)
	}
	e.report.explain(e.diagnose(t, miss), now)
	switch {
	case changed:
		s.endTurn(e, now)
	case e.again:
		s.setPhase(e, queued)
	default:
		e.sleep = sleep{blockers: slices.Clip(miss.Blockers), members: miss.Members, since: now}
		if len(t.Others) > 0 {
			e.sleep.blockers = append(e.sleep.blockers, blockerHolds)
		}
		if t.MayPreempt {
			e.sleep.blockers = append(e.sleep.blockers, blockerGangs)
		}
		if miss.RetryAfter > 0 {
			e.sleep.until = now.Add(miss.RetryAfter)
		}
		s.setPhase(e, asleep)
	}
	s.Evict(miss.Victims, now)
	return true
}

// doubtBinds stops telling refused members that they have room. It may be the very room that was
// missing, taken by a higher priority or gone with its node, and an autoscaler has to know.
func (s *State) doubtBinds(e *entry) {
	for _, h := range e.holds.binds {
		if h.Free {
			h.Free = false
			s.setBind(e, h)
		}
	}
}

func (e *entry) diagnose(t *Turn, miss Miss) Diagnosis {
	message := miss.Message
	if len(t.Others) > 0 {
		first := slices.MinFunc(t.Others, func(a, b Hold) int { return a.Rank.Compare(b.Rank) })
		message += fmt.Sprintf("; room is held for %s", first.Gang)
	}
	held := len(e.holds.planned)
	var why string
	switch {
	case held == 0:
		return Diagnosis{schedulingv1alpha1.ReasonUnschedulable, message}
	case e.holds.planned[0].Kind == HoldPreemption:
		why = fmt.Sprintf("until %d preempted pods have left", len(e.round.victims))
	case e.holds.planned[0].Kind == HoldAgeing:
		why = "as it comes free, because the gang has waited past reserveAfterSeconds"
	default:
		why = "while the gang gathers"
	}
	return Diagnosis{schedulingv1alpha1.ReasonReserving, fmt.Sprintf("%s%d members %s; %s", holdingPrefix, held, why, message)}
}
