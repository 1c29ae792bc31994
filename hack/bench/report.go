package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// result holds the figures of a run. The times are in seconds, and infinite past the limit.
type result struct {
	cost

	firstBind, lastBind, caughtUp, lostEvents float64
	// starts is the number of gangs that a turnover has let start.
	starts float64
	// fastest and slowest are the extremes of lastBind, in a median of several runs.
	fastest, slowest float64
}

// median takes each figure by itself. Of two in the middle it takes the greater.
func median(results []result) result {
	sorted := func(figure func(result) float64) (values []float64) {
		for _, r := range results {
			values = append(values, figure(r))
		}
		slices.Sort(values)
		return values
	}
	of := func(figure func(result) float64) float64 { return sorted(figure)[len(results)/2] }
	lastBinds := sorted(func(r result) float64 { return r.lastBind })
	return result{
		firstBind:  of(func(r result) float64 { return r.firstBind }),
		lastBind:   lastBinds[len(results)/2],
		fastest:    lastBinds[0],
		slowest:    lastBinds[len(results)-1],
		caughtUp:   of(func(r result) float64 { return r.caughtUp }),
		lostEvents: of(func(r result) float64 { return r.lostEvents }),
		starts:     results[0].starts,
		cost: cost{
			controllerSeconds: of(func(r result) float64 { return r.controllerSeconds }),
			cpuSeconds:        of(func(r result) float64 { return r.cpuSeconds }),
			peakMiB:           of(func(r result) float64 { return r.peakMiB }),
			controllerMiB:     of(func(r result) float64 { return r.controllerMiB }),
			writes:            of(func(r result) float64 { return r.writes }),
		},
	}
}

type row struct {
	workload, subject string
	limit             time.Duration
	result
}

// seconds formats a time that may lie beyond the limit.
func seconds(value, limit float64) string {
	switch {
	case math.IsInf(value, 1):
		return fmt.Sprintf("over %.0f s", math.Floor(limit))
	case value < 1:
		return fmt.Sprintf("%.0f ms", value*1000)
	default:
		return fmt.Sprintf("%.1f s", value)
	}
}

// String returns a line of the table.
func (r row) String() string {
	const none = "–"
	caughtUp := none
	lost := none
	cpu := none
	memory := none
	if r.subject != blind {
		cpu = fmt.Sprintf("%.1f s", r.cpuSeconds)
		memory = fmt.Sprintf("%.0f MiB", r.peakMiB)
		if r.controllerMiB > 0 {
			memory = fmt.Sprintf("%.0f + %.0f MiB", r.peakMiB-r.controllerMiB, r.controllerMiB)
		}
		if !math.IsInf(r.lastBind, 1) {
			caughtUp = seconds(r.caughtUp, r.lastBind+r.limit.Seconds())
		}
		if !math.IsInf(r.caughtUp, 1) {
			lost = fmt.Sprintf("%.0f", r.lostEvents)
		}
	}
	spread := none
	if r.fastest != r.slowest {
		spread = seconds(r.fastest, r.limit.Seconds()) + " to " + seconds(r.slowest, r.limit.Seconds())
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s | %s | %s | %s | %.0f |",
		r.workload, r.subject, seconds(r.firstBind, r.limit.Seconds()), seconds(r.lastBind, r.limit.Seconds()), spread, caughtUp, lost, cpu, memory, r.writes)
}

func table(rows []row) string {
	var b strings.Builder
	b.WriteString("| Workload | Subject | First bind | Last bind | Range | Caught up | Events lost | CPU | Peak memory | Writes |\n|---|---|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, r := range rows {
		fmt.Fprintln(&b, r)
	}
	return b.String()
}
