package apiwriter

import (
	"sync/atomic"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/burst"
)

const (
	// ParallelBinds is bounded because more requests than a connection has streams cause a storm of
	// TLS handshakes, and gangs would finish later for sharing the API server with later gangs.
	ParallelBinds = 64
	// The next gang waits, for at most paceLimit, while more than bindBacklog binds are to come.
	bindBacklog = 8 * ParallelBinds
	paceLimit   = 50 * time.Millisecond
	paceStep    = 10 * time.Millisecond

	// A write waits for binds only while fewer than yieldBacklog writes do.
	yieldBacklog = 20_000
	// It looks again when the burst is due to end, within these bounds.
	shortestYield, longestYield = 2 * burst.PerBind, 10 * burst.PerBind
)

// binds follows the binds of members, so that other writes do not slow them.
type binds struct {
	// slots has an element for each bind that is in flight.
	slots chan struct{}
	// active counts the binds that are in flight or wait for their turn.
	active   atomic.Int64
	hurrying atomic.Bool
	burst    burst.Detector
}

// Bind calls bind once one more may be in flight, and returns when that has returned.
func (b *binds) Bind(bind func()) {
	b.active.Add(1)
	defer b.active.Add(-1)
	b.slots <- struct{}{}
	defer func() { <-b.slots }()
	bind()
	b.burst.NoteBind(time.Now())
}

// Binding reports whether some bind is in flight.
func (b *binds) Binding() bool { return b.active.Load() > 0 }

// Pace keeps planning from running far ahead of binding. That would start nobody sooner, and each
// member in between costs the state of its cycle and a copy of its pod.
func (b *binds) Pace() {
	for start := time.Now(); b.active.Load() > bindBacklog && time.Since(start) < paceLimit; {
		time.Sleep(paceStep)
	}
}

// Hurry stops other writes from waiting for binds. It is for a shutdown.
func (b *binds) Hurry() { b.hurrying.Store(true) }

func (b *binds) inBurst() bool { return b.Binding() || b.burst.Lasts(time.Now()) }

// yieldToBinds waits on behalf of a write that has been due since the given time.
func (w *Writer) yieldToBinds(since time.Time) {
	for w.inBurst() && !w.hurrying.Load() && time.Since(since) < burst.MaxYield && w.Backlog() < yieldBacklog {
		time.Sleep(min(max(time.Until(w.burst.End()), shortestYield), longestYield))
	}
}
