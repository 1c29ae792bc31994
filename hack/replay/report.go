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
	if light, all := lightUsers(t); all > 1 {
		b.figures(fmt.Sprintf("mean for light users (%d of %d)", len(light), all), func(o outcome) float64 { return meanOfUsers(t, o, light) })
	}
	if len(t.teams) > 0 {
		b.figures("within guarantee, 99th percentile", func(o outcome) float64 { return waitsWithinGuarantee(t, o).percentile(99) })
	}

	b.heading("Mean wait in hours, by size (jobs)")
	for _, class := range sizeClasses {
		of := func(o outcome) waits { return waitsOf(t, o, class.least, class.most) }
		if n := len(of(outcomes[0])); n > 0 {
			b.figures(fmt.Sprintf("%s (%d)", class.name, n), func(o outcome) float64 { return of(o).mean() })
		}
	}

	if len(t.teams) > 0 {
		b.compareTeams(t)
	}

	for _, r := range t.reservations {
		b.compareAround(t, r)
	}

	b.heading("Share of GPUs in use")
	b.figures("up to the last submission", func(o outcome) float64 { return gpuUse(t, o, 0, float64(t.lastSubmit())) })

	if slices.ContainsFunc(outcomes, func(o outcome) bool { return len(o.evicted) > 0 }) {
		b.heading("Evictions")
		b.row("  runs cut short", func(o outcome) string { return strconv.Itoa(len(o.evicted)) })
		b.figures("work lost, in percent", func(o outcome) float64 { return 100 * workLost(t, o) })
	}
	return b.text.String()
}

// compareTeams shows how long each team waits, and how much longer that is than if it did not share.
func (b *table) compareTeams(t trace) {
	b.heading("Mean wait in hours, by team (GPUs)")
	for _, team := range t.teams {
		b.figures(fmt.Sprintf("%s (%d)", team.Name, team.guaranteed()), func(o outcome) float64 { return waitsOfTeam(t, o, team).mean() })
	}
	if len(t.namespacesWithoutTeam()) > 0 {
		b.figures("in no Team", func(o outcome) float64 { return waitsOfTeam(t, o, nil).mean() })
	}

	b.heading("Excess over own nodes, in hours")
	for _, team := range t.teams {
		alone := meanWaitAlone(t, team)
		b.figures(team.Name, func(o outcome) float64 { return waitsOfTeam(t, o, team).mean() - alone })
	}
}

// describe says how the trace was understood, so that a misspelt column or a wrong unit shows.
func describe(t trace) string {
	limited := 0
	cut := 0
	for _, j := range t.jobs {
		if j.longestRun() != noLimit {
			limited++
		}
		if j.runTime() < j.duration {
			cut++
		}
	}
	text := fmt.Sprintf("Jobs: %d in %.1f days, %d with a limit, %d cut short by it\nNodes: %d with %d GPUs each\n",
		len(t.jobs), float64(t.lastSubmit())/float64(day), limited, cut, t.nodes, t.gpusPerNode)
	if len(t.teams) > 0 {
		text += describeTeams(t)
	}
	if len(t.reservations) > 0 {
		text += describeReservations(t)
	}
	if len(t.unusedColumns) > 0 {
		text += fmt.Sprintf("Columns not used: %q\n", t.unusedColumns)
	}
	return text
}

// describeTeams points out where the Teams and the trace do not match.
func describeTeams(t trace) string {
	guaranteed := 0
	var unused []string
	for _, team := range t.teams {
		guaranteed += team.guaranteed()
		for _, entry := range team.Spec.Devices {
			if entry.Resource != gpuResource {
				unused = append(unused, team.Name+": "+entry.Resource)
			}
		}
	}
	text := fmt.Sprintf("Teams: %d, which are guaranteed %d of the %d GPUs\n", len(t.teams), guaranteed, t.gpus())
	if others := t.namespacesWithoutTeam(); len(others) > 0 {
		text += fmt.Sprintf("Namespaces in no Team: %d, such as %s\n", len(others), others[0])
	}
	if len(unused) > 0 {
		text += fmt.Sprintf("Entries not used, since the nodes have only %s: %q\n", gpuResource, unused)
	}
	return text
}
