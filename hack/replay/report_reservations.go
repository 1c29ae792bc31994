package main

import (
	"fmt"
	"strconv"
	"strings"
)

// describeReservations says where on the trace's clock each reservation has come to lie, so that a wrong -start shows.
func describeReservations(t trace) string {
	var text strings.Builder
	fmt.Fprintf(&text, "First submission: %s\n", t.dateOf(0))
	days := func(s seconds) string { return fmt.Sprintf("day %.2f", float64(s)/float64(day)) }
	for _, r := range t.reservations {
		fmt.Fprintf(&text, "Reservation %s: %d of the nodes from %s", r.Name, len(r.nodes), days(r.start))
		if r.end != never {
			fmt.Fprintf(&text, " for %.1f hours", float64(r.end-r.start)/float64(hour))
		}
		fmt.Fprintf(&text, ", announced on %s", days(r.announced))
		if r.IsMaintenance() {
			fmt.Fprintf(&text, "; the cordon is from %s", days(t.cordonTime(r)))
		}
		text.WriteByte('\n')
	}
	if len(t.unusedReservations) > 0 {
		fmt.Fprintf(&text, "Reservations not used, since they are outside the time of the trace: %q\n", t.unusedReservations)
	}
	return text.String()
}

// compareAround shows what it costs to clear a reservation's nodes, and whether they are clear.
func (b *table) compareAround(t trace, r reservation) {
	b.heading("Before " + r.Name)
	b.row("  idle GPU-hours on its nodes", func(o outcome) string { return fmt.Sprintf("%.0f", idleOnNodes(t, o, r)) })
	b.row("  idle GPU-hours on all nodes", func(o outcome) string { return fmt.Sprintf("%.0f", idleInCluster(t, o, r)) })
	b.row("  jobs in the way, from before", func(o outcome) string {
		earlier, _ := inTheWay(t, o, r)
		return strconv.Itoa(earlier)
	})
	b.row("  jobs in the way, since announced", func(o outcome) string {
		_, later := inTheWay(t, o, r)
		return strconv.Itoa(later)
	})
}
