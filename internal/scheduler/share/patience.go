package share

import (
	"slices"
	"time"
)

// longestPatience keeps the doubling from overflowing.
const longestPatience = 365 * 24 * time.Hour

// patience keeps an overdue waiter from closing its team's ceiling for runs that never end, and lets it outwait those that take days.
// It is to a ceiling what an ageing gang's patience is to nodes.
type patience struct {
	// awaited are the runs that were in the way when the clock started, and until is when that runs out.
	awaited []*Run
	until   time.Time
	length  time.Duration
}

// lasts reports whether the waiter still waits for a team's runs of one entry. It does for as long as one of them ends within each
// patience. If one ends after it has given up, it waits again, and twice as long.
func (p *patience) lasts(t *team, entry int, first time.Duration, now time.Time) bool {
	switch {
	case p.until.IsZero():
		p.length = first
	case !slices.ContainsFunc(p.awaited, func(r *Run) bool { return r.gone }):
		return now.Before(p.until)
	case !now.Before(p.until):
		p.length = min(2*p.length, longestPatience)
	}
	p.awaited = slices.DeleteFunc(slices.Clone(t.runs), func(r *Run) bool { return r.use[entry] == 0 })
	p.until = now.Add(p.length)
	return true
}
