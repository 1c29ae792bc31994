package loop

import (
	"cmp"
	"context"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

// Attempt is a gang's attempt, once it has been planned. It goes on with [Attempt.Act], and if that commits, ends with [Attempt.Finish].
// Those and [Loop.Plan] are called on the scheduling goroutine, without the lock. Anything may change between two of them.
type Attempt struct {
	*queue.Attempt
	// Decision is the planner's, unless Err is set.
	Decision *plan.Decision
	Err      error

	loop *Loop
}

// Outcome says what has become of a plan.
type Outcome uint8

const (
	// Failed is for an attempt that has an Err. The gang backs off.
	Failed Outcome = iota
	// Refused is for a gang that does not fit. It holds room and evicts as the plan says, and sleeps.
	Refused
	// Voided is for one that does not fit, and has changed so that the plan is of no use. It is tried again.
	Voided
	// HandedOver is for a plain pod that fits. Its own cycle binds it.
	HandedOver
	// Postponed is for a gang that fits, and lets shorter gangs try first.
	Postponed
	// Requeued is for one that fits, and lets plain pods try first or has lost a member. It is tried again.
	Requeued
	// Committed is for one whose members have been given their nodes. The driver has to run their cycles.
	Committed
)

// Plan is the first half of an attempt. It returns nil if no gang is due.
func (l *Loop) Plan(ctx context.Context) *Attempt {
	a := &Attempt{loop: l}
	var retraction *report.Report

	// 1. Take the first gang, and a snapshot that matches what the queue knows.
	a.Err = l.driver.ApplyOnSnapshot(ctx, func(now time.Time) {
		a.Attempt = l.Queue.Begin(now)
		l.planning = a.Attempt != nil
		if l.planning {
			l.TellReporter(now)
			retraction = l.Reporter.Retraction(a.Gang.Ref)
		}
	})
	if a.Attempt == nil {
		return nil
	}

	// 2. Plan. Nothing is reserved afterwards, so a gang that does not fit wakes nobody.
	if a.Err == nil {
		a.Decision, a.Err = l.driver.Decide(ctx, &a.Request)
	}

	// 3. If the controller was told that the gang is beyond repair, take that back before acting. It is rare, so the write is waited for.
	if a.Err == nil && retraction != nil && a.Decision.Action != plan.Wait {
		a.Err = l.retract(ctx, retraction)
	}
	return a
}

func (l *Loop) retract(ctx context.Context, retraction *report.Report) error {
	if err := l.driver.Store(ctx, *retraction); err != nil {
		return err
	}
	l.driver.Apply(func(now time.Time) { l.Reporter.Retracted(retraction, now) })
	return nil
}

// Act is the second half of an attempt. It does what the plan says, as far as that still holds.
func (a *Attempt) Act() (outcome Outcome) {
	l := a.loop
	gaveWay := a.giveWay()
	l.driver.Apply(func(now time.Time) {
		outcome = a.act(gaveWay, now)
		missed := l.missed
		l.planning = false
		l.missed = nil
		// The gang sleeps now, so it can be shown what its plan has not seen.
		if outcome == Refused {
			for _, change := range missed {
				change(l.Queue, now)
			}
		}
	})
	return outcome
}

func (a *Attempt) act(gaveWay bool, now time.Time) Outcome {
	if a.Err != nil {
		a.Abort("planning failed: "+a.Err.Error(), now)
		return Failed
	}

	// 4. A gang that does not fit holds and evicts as the plan says, and sleeps.
	if a.Decision.Action != plan.Start {
		if stood := a.Refuse(a.Decision, now); stood {
			return Refused
		}
		return Voided
	}

	// 5. A gang that fits is committed, unless others go first or a member has changed since the start.
	slots := a.Decision.Slots
	if a.Decision.Wider {
		a.Request = *a.Wider
	}
	if a.ForPlainPod() {
		a.HandOver(slots, now)
		return HandedOver
	}
	if postponed := a.Postpone(slots, now); postponed {
		return Postponed
	}
	if !gaveWay {
		a.loop.firstReturn = ""
		if committed := a.Commit(slots); committed {
			return Committed
		}
	}
	a.Requeue(now)
	return Requeued
}

// giveWay lets plain pods that go before a gang which fits try first, and reports whether there are any. One that the same
// change woke may still be in backoff, which gangs do not pay. A gang gives way only once unless one of them
// is placed, so failing pods cannot hold it up.
func (a *Attempt) giveWay() bool {
	l := a.loop
	switch {
	case a.Err != nil:
		return false
	case a.Decision.Action != plan.Start, l.gaveWay == a.Gang.Ref:
		// Its next attempt follows another change, which plain pods may again be ahead for.
		l.gaveWay = gang.Ref{}
		return false
	case a.ForPlainPod():
		return false
	}
	activated := l.driver.ActivateAhead(a.Key)
	if activated {
		l.gaveWay = a.Gang.Ref
	}
	return activated
}

// Cycles is how the real cycles of a commit's members have gone.
type Cycles struct {
	// AllReserved is set if every member has been reserved on its node.
	AllReserved bool
	// NodeChange, unless empty, describes a node that has stopped suiting its member.
	NodeChange string
	// NotTried are the slots of the members whose cycle has not begun, and that the driver will therefore not give back.
	NotTried []plan.Slot
}

// Finish ends an attempt that is committed. It returns "" if the members are released, and the driver must then let them bind.
// Otherwise it returns the cause, and the driver must turn them back.
func (a *Attempt) Finish(cycles Cycles) (cause string) {
	l := a.loop
	// 6. The members are released if nothing has changed that the plan depends on.
	l.driver.Apply(func(now time.Time) {
		change := cmp.Or(cycles.NodeChange, a.Closes(now))
		if cycles.AllReserved && change == "" {
			if released := a.Release(now); released {
				return
			}
		}
		cause = cmp.Or(change, l.firstReturn, "a member or the group changed")
		a.Abort("the last attempt was abandoned: "+cause, now)
		for _, slot := range cycles.NotTried {
			l.Queue.Binds.Returned(slot.Pod.UID, "", now)
		}
	})
	return cause
}
