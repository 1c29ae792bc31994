package cli

import (
	"github.com/spf13/cobra"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

func (p *plugin) status() *cobra.Command {
	return p.attach(&cobra.Command{
		Use:   "status",
		Short: "Show the cluster's devices, the length of the line, and what would start now",
	}, listing{
		needs:   func(format) cluster.Needs { return cluster.Needs{} },
		formats: usualFormats,
		print:   printStatus,
	})
}

func printStatus(c *view.Cluster, o *output) error {
	status := c.Status()
	if !o.isTable() {
		return encode(o, status)
	}
	printTotals(status, o)
	o.blankLine()
	o.sentence("", status.DescribeLine())
	for i := range status.Devices {
		totals := &status.Devices[i]
		openings := c.DescribeOpenings(totals)
		if len(openings) == 0 {
			o.sentence("", "No job would get "+totals.Resource+" now, unless it goes before others or may evict them.")
			continue
		}
		o.sentence("", "A job would get "+totals.Resource+" now:")
		for _, opening := range openings {
			o.sentence("  ", opening)
		}
	}
	for _, reservation := range status.Reservations {
		o.sentence("", c.DescribeReservation(reservation))
	}
	return nil
}

func printTotals(status view.Status, o *output) {
	if len(status.Devices) == 0 {
		o.sentence("", "No node has a device.")
		return
	}
	type row = lockstepv1alpha1.DeviceTotals
	printTable(o, []column[row]{
		{title: "DEVICES", cell: func(t row) string { return t.Resource }, elastic: true},
		{title: "TOTAL", cell: func(t row) string { return number(t.Total) }},
		{title: "IN USE", cell: func(t row) string { return number(t.InUse) }},
		{title: "LENT", cell: func(t row) string { return number(t.Lent) }, wide: true},
		{title: "HELD", cell: func(t row) string { return number(t.Held) }},
		{title: "RESERVED", cell: func(t row) string { return number(t.Reserved) }},
		{title: "UNSCHEDULABLE", cell: func(t row) string { return number(t.Unschedulable) }},
		{title: "FREE", cell: func(t row) string { return number(t.Free) }},
		{title: "FREE NODES", cell: func(t row) string { return number(t.FreeNodes) + "/" + number(t.Nodes) }},
		{title: "WAITING", cell: func(t row) string { return number(t.Waiting) }},
	}, status.Devices)
}
