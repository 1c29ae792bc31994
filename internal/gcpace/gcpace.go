// Package gcpace sets how far the heap may grow between two garbage collections. Go lets it double. With the
// few MiB that a small cluster needs, that means several collections a second whenever pods start and end.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// A heap may grow by these shares of what was alive in it after the last collection.
const (
	tightPercent = 25
	usualPercent = 100
	mostPercent  = 250
)

// Pacer belongs to the process, so there should be one. A GOGC in the environment overrules it.
type Pacer struct {
	// headroom is in bytes. A heap that is smaller may grow by that much, but by no more than mostPercent.
	headroom uint64
	// overruled is set if the environment has a GOGC.
	overruled bool

	mu      sync.Mutex
	tight   bool
	percent int
}

// Start returns a pacer that gives a small heap up to so many bytes to grow by. A larger heap doubles as usual.
func Start(headroom uint64) *Pacer {
	p := &Pacer{headroom: headroom, overruled: os.Getenv("GOGC") != "", percent: usualPercent}
	p.followCollections()
	return p
}

// SetTight trades CPU for memory, or ends that.
func (p *Pacer) SetTight(tight bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tight = tight
	p.adjust()
}

// followCollections adjusts the pace after each collection. It learns of one from the cleanup of an object that nobody keeps.
func (p *Pacer) followCollections() {
	runtime.AddCleanup(new(*byte), func(p *Pacer) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.adjust()
		p.followCollections()
	}, p)
}

func (p *Pacer) adjust() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if percent := p.percentFor(live[0].Value.Uint64()); percent != p.percent && !p.overruled {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
}

func (p *Pacer) percentFor(live uint64) int {
	if p.tight {
		return tightPercent
	}
	return int(min(max(100*p.headroom/max(live, 1), usualPercent), mostPercent))
}
