package queue

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// patienceFactor multiplies a gang's patience each time that a pod on which it had given up ends after all.
const patienceFactor = 2

// patience keeps an ageing hold from idling devices for pods that never end, and lets it outwait those that take days.
// If none of the pods that the hold waits for leaves in that time, the gang gives up on those with no end in sight.
type patience struct {
	// length is how long the gang waits. 0 stands for maxHoldSeconds.
	length time.Duration
	// awaited are the pods that the hold was waiting for when the clock started. Those that came since are no sign of progress.
	awaited []types.UID
	// lastAwaited are the pods that the latest hold waits for, or waited for until its period ended.
	lastAwaited []types.UID
	// until is when the clock runs out. It is zero while the clock stands.
	until time.Time
	// givenUp are the pods that count as services for this gang.
	givenUp sets.Set[types.UID]
}

// reviewPatience is for the start of an attempt. It returns the pods that the gang has given up on.
func (q *Queue) reviewPatience(e *entry, now time.Time) (endless sets.Set[types.UID]) {
	p := &e.patience
	switch {
	case slices.ContainsFunc(p.givenUp.UnsortedList(), q.pods.hasGone):
		*p = patience{length: min(patienceFactor*q.patienceOf(e), q.holds.maxAgeing)}
	case slices.ContainsFunc(p.awaited, q.pods.hasGone):
		p.stopClock()
	case !p.until.IsZero() && !now.Before(p.until):
		p.givenUp = p.givenUp.Union(q.stillAwaited(e, now))
		p.stopClock()
	}
	// An end that is known comes within the hold's life some day.
	for uid := range p.givenUp {
		if q.outlastsHold(e, uid, now) {
			if endless == nil {
				endless = sets.New[types.UID]()
			}
			endless.Insert(uid)
		}
	}
	return endless
}

func (p *patience) stopClock() {
	p.awaited = nil
	p.until = time.Time{}
}

func (q *Queue) patienceOf(e *entry) time.Duration { return cmp.Or(e.patience.length, q.holds.maxHold) }

// stillAwaited returns the pods that e's hold has waited for since the clock started, and that have no end within the hold's life.
func (q *Queue) stillAwaited(e *entry, now time.Time) sets.Set[types.UID] {
	awaited := sets.New(e.patience.lastAwaited...)
	still := sets.New[types.UID]()
	for _, uid := range e.patience.awaited {
		if awaited.Has(uid) && q.outlastsHold(e, uid, now) {
			still.Insert(uid)
		}
	}
	return still
}

// outlastsHold reports whether a pod has no end within the life of the ageing hold that e has, or would get now.
func (q *Queue) outlastsHold(e *entry, pod types.UID, now time.Time) bool {
	end := q.EndOf(q.pods.byUID[pod], now)
	return end.IsZero() || end.After(cmp.Or(e.period.agesUntil, now.Add(q.holds.maxAgeing)))
}

// startPatience is for a plan that has failed. It returns when the gang has to be planned again for its patience, or zero.
func (q *Queue) startPatience(e *entry, failure *plan.Failure, now time.Time) time.Time {
	p := &e.patience
	if failure.HoldKind != hold.Ageing {
		return time.Time{}
	}
	p.lastAwaited = failure.Outwaited
	if p.until.IsZero() {
		// Borrowers come and go, and are evicted if they stay.
		p.awaited = slices.DeleteFunc(slices.Clone(failure.Outwaited), q.loans.owes)
		if len(p.awaited) > 0 {
			p.until = now.Add(q.patienceOf(e))
		}
	}
	return p.until
}
