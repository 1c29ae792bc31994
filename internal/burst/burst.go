// Package burst tells a burst of binds from a trickle. A gang is useless until its last bind, so during
// a burst the writes that only inform leave the API server to the binds.
package burst

import (
	"sync"
	"time"
)

const (
	// PerBind is how much longer each bind makes a burst last.
	PerBind = 10 * time.Millisecond
	// MaxLull is the longest that a burst lasts after its last bind.
	MaxLull = time.Second
	// MaxYield is the longest that a write waits for binds.
	MaxYield = 20 * time.Second
)

// Detector follows the binds. Its zero value has seen none. It is safe for concurrent use.
type Detector struct {
	mu    sync.Mutex
	until time.Time
}

// NoteBind counts one bind.
func (d *Detector) NoteBind(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.until = now.Add(min(max(d.until.Sub(now), 0)+PerBind, MaxLull))
}

// End returns when the burst ends, unless another bind comes.
func (d *Detector) End() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.until
}

// Lasts reports whether a burst is going on.
func (d *Detector) Lasts(now time.Time) bool { return now.Before(d.End()) }
