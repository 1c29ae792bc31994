package podgroup

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/burst"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const (
	// settleTime is how long a gang must be left alone before its status is written.
	settleTime = time.Second
	// maxSettle is the longest wait for a gang that keeps changing, or is in a transient state.
	maxSettle = 5 * time.Second
)

// pacer knows which gangs have changes that their status does not show yet, and when each is due.
type pacer struct {
	mu      sync.Mutex
	pending map[gang.Ref]changes
	binds   burst.Detector
}

// changes spans the changes to one gang.
type changes struct {
	first, last time.Time
}

func newPacer() *pacer {
	return &pacer{pending: map[gang.Ref]changes{}}
}

// change notes a change, and reports whether the gang has to be queued: that is for the first change since its last reconcile.
func (p *pacer) change(key gang.Ref, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, known := p.pending[key]
	if !known {
		c.first = now
	}
	c.last = now
	p.pending[key] = c
	return !known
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
	if newer, known := p.pending[key]; known {
		c.last = newer.last
	}
	p.pending[key] = c
}

// takeAll hands over every gang that has changes, due or not.
func (p *pacer) takeAll() []gang.Ref {
	p.mu.Lock()
	defer p.mu.Unlock()
	keys := slices.Collect(maps.Keys(p.pending))
	clear(p.pending)
	return keys
}
