package queue

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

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

func (p *patience) reset() { *p = patience{} }

// patienceRules runs the clocks of all gangs' patience.
type patienceRules struct {
	registry *registry
	holds    *holdBook
	loans    *loans
}

// review is for the start of an attempt. It returns the pods that the gang has given up on.
func (r *patienceRules) review(e *entry, now time.Time) (endless sets.Set[types.UID]) {
	p := &e.patience
	switch {
	case slices.ContainsFunc(p.givenUp.UnsortedList(), r.registry.pods.hasGone):
		*p = patience{length: min(patienceFactor*r.lengthFor(e), r.holds.maxAgeing)}
	case slices.ContainsFunc(p.awaited, r.registry.pods.hasGone):
		p.stopClock()
	case isDue(p.until, now):
		p.givenUp = p.givenUp.Union(r.stillAwaited(e, now))
		p.stopClock()
	}
	// An end that is known comes within the hold's life some day.
	for uid := range p.givenUp {
		if r.outlastsHold(e, uid, now) {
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

func (r *patienceRules) lengthFor(e *entry) time.Duration {
	return cmp.Or(e.patience.length, r.holds.maxHold)
}

// stillAwaited returns the pods that e's hold has waited for since the clock started, and that have no end within the hold's life.
func (r *patienceRules) stillAwaited(e *entry, now time.Time) sets.Set[types.UID] {
	awaited := sets.New(e.patience.lastAwaited...)
	still := sets.New[types.UID]()
	for _, uid := range e.patience.awaited {
		if awaited.Has(uid) && r.outlastsHold(e, uid, now) {
			still.Insert(uid)
		}
	}
	return still
}

// outlastsHold reports whether a pod has no end within the life of the ageing hold that e has, or would get now.
func (r *patienceRules) outlastsHold(e *entry, pod types.UID, now time.Time) bool {
	end := r.registry.endOf(r.registry.pods.byUID[pod], now)
	return end.IsZero() || end.After(cmp.Or(e.period.AgesUntil, now.Add(r.holds.maxAgeing)))
}

// start is for a plan that has failed. It returns when the gang has to be planned again for its patience, or zero.
func (r *patienceRules) start(e *entry, d *plan.Decision, now time.Time) time.Time {
	p := &e.patience
	if d.Ageing == nil {
		return time.Time{}
	}
	p.lastAwaited = d.Ageing.Outwaited
	if p.until.IsZero() {
		// Borrowers come and go, and are evicted if they stay.
		p.awaited = slices.DeleteFunc(slices.Clone(d.Ageing.Outwaited), r.loans.owes)
		if len(p.awaited) > 0 {
			p.until = now.Add(r.lengthFor(e))
		}
	}
	return p.until
}

// restore takes over the length of the gang's patience from the last leader. Its clock starts anew.
func (r *patienceRules) restore(e *entry, length time.Duration) {
	e.patience.length = min(length, r.holds.maxAgeing)
}
