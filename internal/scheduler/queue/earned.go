package queue

import (
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// earnedRoomGrace is how long after its release a gang that gives up keeps the room which it had held by plan.
const earnedRoomGrace = 30 * time.Second

// earnedRoom follows the room that a gang has evicted, aged or gathered for, from its release to its first bind.
// One refused write must not cost it that room, and a gang that can never get ready must not evict its neighbours again and again.
type earnedRoom struct {
	// until is the end of the grace. It is zero if the gang has held no such room.
	until time.Time
	// kept is set if the last release has been given up within the grace.
	kept bool
	// losses counts the stretches of holding room in which the gang has not got ready. After each, it neither holds nor evicts until pausedUntil.
	losses      int
	pausedUntil time.Time
}

func (r *earnedRoom) noteRelease(heldByPlan bool, now time.Time) {
	r.kept = false
	if heldByPlan {
		r.until = now.Add(earnedRoomGrace)
	}
}

// keep is for a give-up, and reports whether the gang keeps its room.
func (r *earnedRoom) keep(now time.Time) bool {
	r.kept = now.Before(r.until)
	return r.kept
}

// pause is for a gang that has not got ready. Only the first failure in one stretch of room counts.
func (r *earnedRoom) pause(now time.Time) {
	isCounted := r.pausedUntil.After(r.until)
	if r.until.IsZero() || isCounted {
		return
	}
	pause := doubled(firstPauseAfterTheft, r.losses, lastPauseAfterTheft)
	r.pausedUntil = gang.Latest(r.until, now).Add(pause)
	r.losses++
}

// keptUntil is zero unless the room is being kept over a give-up.
func (r *earnedRoom) keptUntil() time.Time {
	if !r.kept {
		return time.Time{}
	}
	return r.until
}

// pauseEnds is zero unless the gang pauses.
func (r *earnedRoom) pauseEnds(now time.Time) time.Time {
	if !now.Before(r.pausedUntil) {
		return time.Time{}
	}
	return r.pausedUntil
}
