package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// largeJob is the number of GPUs from which a job counts as large.
	largeJob = 32
	anySize  = math.MaxInt
)

// sizeClasses divide the jobs by their GPUs.
var sizeClasses = []struct {
	name        string
	least, most int
}{
	{"1 GPU", 1, 1}, {"2 to 7 GPUs", 2, 7}, {"8 to 15 GPUs", 8, 15}, {"16 to 31 GPUs", 16, 31}, {"32 to 63 GPUs", 32, 63}, {"64 GPUs or more", 64, anySize},
}

// table has a column for each policy.
type table struct {
	text     strings.Builder
	outcomes []outcome
}

func (b *table) row(label string, cell func(outcome) string) {
	fmt.Fprintf(&b.text, "%-38s", label)
	for _, o := range b.outcomes {
		fmt.Fprintf(&b.text, " %10s", cell(o))
	}
	b.text.WriteByte('\n')
}

func (b *table) heading(label string) {
	b.text.WriteByte('\n')
	b.row(label, func(o outcome) string { return o.policy })
}

func (b *table) figures(label string, figure func(outcome) float64) {
	b.row("  "+label, func(o outcome) string {
		value := figure(o)
		if math.IsNaN(value) {
			return "-"
		}
		return fmt.Sprintf("%.3f", value)
	})
}

// describeOutcomes describes the trace, and compares the outcomes.
func describeOutcomes(t trace, outcomes []outcome) string {
	b := &table{outcomes: outcomes}
	b.text.WriteString(describe(t))

	b.heading("Wait in hours")
	b.figures("mean", func(o outcome) float64 { return waitsOf(t, o, 1, anySize).mean() })
	b.figures("95th percentile", func(o outcome) float64 { return waitsOf(t, o, 1, anySize).percentile(95) })
	b.figures("worst", func(o outcome) float64 { return waitsOf(t, o, 1, anySize).percentile(100) })
	b.figures(fmt.Sprintf("mean for %d GPUs or more", largeJob), func(o outcome) float64 { return waitsOf(t, o, largeJob, anySize).mean() })

	b.heading("Mean wait in hours, by size (jobs)")
	for _, class := range sizeClasses {
		of := func(o outcome) waits { return waitsOf(t, o, class.least, class.most) }
		if n := len(of(outcomes[0])); n > 0 {
			b.figures(fmt.Sprintf("%s (%d)", class.name, n), func(o outcome) float64 { return of(o).mean() })
		}
	}

	b.heading("Share of GPUs in use")
	b.figures("up to the last submission", func(o outcome) float64 { return gpuUse(t, o, 0, float64(t.lastSubmit())) })

	if slices.ContainsFunc(outcomes, func(o outcome) bool { return o.evictions > 0 }) {
		b.text.WriteByte('\n')
		b.row("Evictions", func(o outcome) string { return strconv.Itoa(o.evictions) })
		b.text.WriteString("An evicted job starts over. The time that it has lost counts as waiting, and not as GPU use.\n")
	}
	return b.text.String()
}

// describe says how the trace was understood, so that a misspelt column or a wrong unit shows.
func describe(t trace) string {
	limited := 0
	cut := 0
	for _, j := range t.jobs {
		if j.limit != noLimit {
			limited++
		}
		if j.runTime() < j.duration {
			cut++
		}
	}
	text := fmt.Sprintf("Jobs: %d in %.1f days, %d with a limit, %d cut short by it\nNodes: %d with %d GPUs each\n",
		len(t.jobs), float64(t.lastSubmit())/float64(day), limited, cut, t.nodes, t.gpusPerNode)
	if len(t.unusedColumns) > 0 {
		text += fmt.Sprintf("Columns not used: %q\n", t.unusedColumns)
	}
	return text
}
