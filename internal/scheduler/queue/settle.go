package queue

import (
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// settler brings all that depends on a gang's members in line with them.
type settler struct {
	registry *registry
	phases   *phases
	line     *line
	holds    *holdBook
	absent   *absentPods
	loans    *loans
	idlers   *idlers
}

// refresh follows a change of e's members or definition. During the gang's attempt, most of that waits for the end of it.
func (s *settler) refresh(e *entry, now time.Time) {
	hadQuorum := e.quorum.Met()
	s.recount(e)
	s.idlers.noteTrouble(e)
	if e.phase != Attempting {
		s.settle(e, hadQuorum, now)
	}
}

// recount works the quorum out again, and drops what was derived from the members.
func (s *settler) recount(e *entry) {
	e.version++
	e.summary.outdated = true
	s.registry.touch(e)
	e.awaited.followMembers(e)
	e.NoteMinimum()
	e.quorum = e.Next()
}

func (s *settler) settle(e *entry, hadQuorum bool, now time.Time) {
	noteProgress(e)
	if resumed := s.absent.followAwaited(e); resumed {
		s.recount(e)
	}
	s.trimHolds(e)
	s.idlers.followBroken(e, isBroken(e))
	hasItsMinimum := e.quorum.Met() && !e.lacksRoom()
	if e.idle() || hasItsMinimum || e.quorum.Step == gang.Extend {
		s.loans.forgive(e)
		e.patience.reset()
	}
	if e.idle() {
		e.period.reset()
	}
	hasGuarantee := e.guarantee.runs && s.phases.book.HasGuarantees()
	s.line.follow(e, hadQuorum, hasGuarantee || s.holds.has(e, hold.Purpose.Stored) || e.history.runsAtLimit.Count > 0)
	s.phases.settle(e, now)
}

// trimHolds ends the holds that e's members no longer call for.
func (s *settler) trimHolds(e *entry) {
	if !s.holds.has(e, hold.Any) {
		return
	}
	if !e.hasMembersToPlace() {
		// The next plan holds anew what the victims free.
		e.period.forgetVictims()
		s.holds.endAll(e, hold.Purpose.Planned)
	}
	if !e.Running() && !e.quorum.Met() {
		s.holds.endAll(e, hold.Bind.Is)
	}
	s.absent.trim(e)
}

// expireRetained ends those of e's retained holds whose time is up.
func (s *settler) expireRetained(e *entry, now time.Time) {
	s.absent.renewRepairs(e, now)
	s.giveUp(e, hold.Purpose.Retained, func(h *hold.Hold) bool { return isDue(h.Until, now) })
}

// giveUp ends those of e's holds that match, although its members still call for them.
func (s *settler) giveUp(e *entry, purposes func(hold.Purpose) bool, match func(*hold.Hold) bool) {
	if ended := s.holds.endWhere(e, purposes, match); !ended {
		return
	}
	// Some holds last only as long as another does.
	s.trimHolds(e)
	if e.hasMembersToPlace() {
		s.phases.wake(e)
		s.line.effects.tell(e, Updated)
	}
}

// forgetsIndexesAt is due for a growing gang whose lost members have not come back while their room was held. They may never:
// a member of the growth can have taken their share of a quota.
func (s *settler) forgetsIndexesAt(e *entry) time.Time {
	if !e.growing() || !e.AwaitsIndexes() || s.holds.has(e, hold.Repair.Is) {
		return time.Time{}
	}
	return e.began()
}

func (s *settler) forgetIndexes(e *entry, now time.Time) {
	e.ForgetIndexes()
	s.refresh(e, now)
}

// forget removes every trace of a gang that is gone.
func (s *settler) forget(e *entry) {
	s.loans.forgive(e)
	s.idlers.forget(e)
	s.holds.endAll(e, hold.Any)
	s.phases.set(e, Idle)
	s.phases.stopWaiting(e)
	s.line.forget(e)
	s.registry.forget(e)
}
