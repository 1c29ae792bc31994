package podgroup

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/burst"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const (
	// settleTime is how long a gang must be left alone before its status is written.
	settleTime = time.Second
	// maxSettle is the longest wait for a gang that keeps changing, or is in a passing state.
	maxSettle = 5 * time.Second
)

// pacer knows which gangs have changes that their status does not show yet, and when each is due.
type pacer struct {
	mu      sync.Mutex
	pending map[gang.Ref]changes
	// parked are the pending gangs that wait for a burst of binds. They are not in the controller's queue.
	parked sets.Set[gang.Ref]
	binds  burst.Detector
	// hasLost is true of a gang that has lost members. Any change may break that, and then it waits for no binds.
	hasLost func(gang.Ref) bool
}

// changes spans the changes to one gang.
type changes struct {
	first, last time.Time
}

func newPacer(hasLost func(gang.Ref) bool) *pacer {
	return &pacer{pending: map[gang.Ref]changes{}, parked: sets.New[gang.Ref](), hasLost: hasLost}
}

// change notes a change, and reports whether the gang has to be queued: that is for the first change since its last reconcile.
// A parked gang stays parked unless it has lost a member.
func (p *pacer) change(key gang.Ref, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, known := p.pending[key]
	if !known {
		c.first = now
	}
	c.last = now
	p.pending[key] = c
	queue := !known || p.parked.Has(key) && p.hasLost(key)
	if queue {
		p.parked.Delete(key)
	}
	return queue
}

// take returns how much longer the gang has to wait. If that is not positive, it hands over its changes.
func (p *pacer) take(key gang.Ref, now time.Time) (changes, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, known := p.pending[key]
	if !known {
		return c, 0
	}
	wait := min(c.last.Add(settleTime).Sub(now), c.first.Add(maxSettle).Sub(now))
	if wait <= 0 {
		delete(p.pending, key)
	}
	return c, wait
}

// yields reports whether changes that are due should wait for the end of a burst of binds.
func (p *pacer) yields(c changes, now time.Time) bool {
	return p.binds.Lasts(now) && now.Sub(c.first) < burst.MaxYield
}

// putBack returns changes that were taken and not written.
func (p *pacer) putBack(key gang.Ref, c changes) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.putBackLocked(key, c)
}

func (p *pacer) putBackLocked(key gang.Ref, c changes) {
	if newer, known := p.pending[key]; known {
		c.last = newer.last
	}
	p.pending[key] = c
}

// park returns changes that yield. The gang needs no look until it loses a member or [pacer.resume] names it.
func (p *pacer) park(key gang.Ref, c changes) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.putBackLocked(key, c)
	p.parked.Insert(key)
}

// resume returns the parked gangs that yield no longer. They have to be queued.
func (p *pacer) resume(now time.Time) (keys []gang.Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key := range p.parked {
		if !p.yields(p.pending[key], now) {
			p.parked.Delete(key)
			keys = append(keys, key)
		}
	}
	return keys
}

// takeAll hands over every gang that has changes, due or not.
func (p *pacer) takeAll() []gang.Ref {
	p.mu.Lock()
	defer p.mu.Unlock()
	keys := slices.Collect(maps.Keys(p.pending))
	clear(p.pending)
	return keys
}
