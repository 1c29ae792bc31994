package observer

import (
	"sync"
	"time"
)

const (
	// calmLag and outageLag are how old the facts may be on which Lockstep acts.
	calmLag   = 5 * time.Second
	outageLag = 45 * time.Second
	watchSkew = time.Second
)

// Outages are the times at which Lockstep or the API server was being harmed, or was behind.
type Outages struct {
	mu sync.Mutex
	// ends has the end of each outage, by its start.
	ends map[time.Time]time.Time
}

// Note adds an outage.
func (o *Outages) Note(start, end time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ends[start] = end
}

// lastBefore returns the last time, up to at, that was inside an outage.
func (o *Outages) lastBefore(at time.Time) (last time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for start, end := range o.ends {
		if !start.After(at) {
			last = latest(last, earliest(end, at))
		}
	}
	return last
}

// calm reports whether Lockstep had no excuse for being slow from one time to the other.
func (o *Outages) calm(from, to time.Time) bool {
	return o.lastBefore(to).Before(from)
}

// JudgedShare returns the share of a time in which a wrong state could have lasted for long enough to count.
func (o *Outages) JudgedShare(from, to time.Time) float64 {
	var judged time.Duration
	for at := from; at.Before(to); at = at.Add(time.Second) {
		if o.calm(at.Add(-Grace), at) {
			judged += time.Second
		}
	}
	return judged.Seconds() / to.Sub(from).Seconds()
}

func (o *Outages) lagAt(at time.Time) time.Duration {
	if o.calm(at.Add(-calmLag), at) {
		return calmLag
	}
	return outageLag
}
