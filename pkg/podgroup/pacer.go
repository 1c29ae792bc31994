package podgroup

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// settleTime is how long a gang must be left alone before its status is written.
	settleTime = time.Second
	// maxSettle is the longest wait for a gang that keeps changing, or is in a passing state.
	maxSettle = 5 * time.Second
	// maxYield is the longest time for which status gives way to binds, with which it competes for the API server.
	maxYield = 15 * time.Second

	// A rush is rushBinds within a second. It is taken to go on for rushLull, which bridges short gaps.
	rushBinds = 100
	rushLull  = 2 * time.Second
	// A controller that starts and finds rushBacklog members waiting expects a rush within rushWarning.
	rushBacklog = 500
	rushWarning = 5 * time.Second
)

// pacer knows which gangs have changes that their status does not show yet, and when each is due.
type pacer struct {
	mu      sync.Mutex
	pending map[gangKey]changes

	// binds counts those since secondStart.
	binds       int
	secondStart time.Time
	rushUntil   time.Time
}

// changes spans the changes to one gang.
type changes struct {
	first, last time.Time
}

func newPacer() *pacer { return &pacer{pending: map[gangKey]changes{}} }

// change notes a change, and reports whether it is the first since the gang's last turn.
func (p *pacer) change(key gangKey, now time.Time) bool {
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

func (p *pacer) bind(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.secondStart) >= time.Second {
		p.secondStart, p.binds = now, 0
	}
	if p.binds++; p.binds >= rushBinds {
		p.rushUntil = now.Add(rushLull)
	}
}

// backlog takes the number of members that wait when the controller starts.
func (p *pacer) backlog(waiting int, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if waiting >= rushBacklog {
		p.rushUntil = now.Add(rushWarning)
	}
}

// take returns how much longer the gang has to wait. If that is not positive, it hands over its changes.
func (p *pacer) take(key gangKey, now time.Time) (changes, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, known := p.pending[key]
	if !known {
		return c, 0
	}
	settled := min(c.last.Add(settleTime).Sub(now), c.first.Add(maxSettle).Sub(now))
	yielded := min(p.rushUntil.Sub(now), c.first.Add(maxYield).Sub(now))
	wait := max(settled, yielded)
	if wait <= 0 {
		delete(p.pending, key)
	}
	return c, wait
}

// putBack returns changes that were taken and not written.
func (p *pacer) putBack(key gangKey, c changes) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if newer, known := p.pending[key]; known {
		c.last = newer.last
	}
	p.pending[key] = c
}

// drain hands over every gang that has changes, due or not.
func (p *pacer) drain() []gangKey {
	p.mu.Lock()
	defer p.mu.Unlock()
	keys := slices.Collect(maps.Keys(p.pending))
	clear(p.pending)
	return keys
}
