package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

func (p *plugin) teams() *cobra.Command {
	return p.attach(&cobra.Command{
		Use:   "teams",
		Short: "Show who has how many devices, and who is within or over their guarantee",
		Long:  "Show each Team, and in brackets each namespace that has devices and that no Team lists. OVER is what others can reclaim.",
	}, listing{
		needs:   func(format) cluster.Needs { return cluster.Needs{Jobs: true, AllNamespaces: true} },
		formats: usualFormats,
		print:   printTeams,
	})
}

func printTeams(c *view.Cluster, o *output) error {
	shares := c.Shares()
	if !c.MayRead("teams") {
		o.note("You may not read Teams, so this is summed from the jobs that you can see.")
	}
	if !o.isTable() {
		return encodeList(o, shares)
	}
	if len(shares) == 0 {
		o.note("No job that you can see has devices or waits for any.")
		return nil
	}
	type row = view.Share
	printTable(o, []column[row]{
		{title: "TEAM", cell: ownerOf, elastic: true},
		{title: "DEVICES", cell: entryOf, elastic: true},
		{title: "GUARANTEED", cell: func(s row) string { return optionalNumber(s.Guaranteed) }},
		{title: "MAX", cell: func(s row) string { return optionalNumber(s.Max) }},
		{title: "IN USE", cell: func(s row) string { return number(s.InUse) }},
		{title: "OVER", cell: func(s row) string { return number(s.Over) }},
		{title: "WAITING", cell: func(s row) string { return number(s.Waiting) }},
		{title: "STATE", cell: func(s row) string { return string(s.State) }},
		{title: "NAMESPACES", cell: func(s row) string { return strings.Join(s.Namespaces, ",") }, wide: true},
	}, shares)
	for i, share := range shares {
		// Each entry of a Team has all its problems.
		if i == 0 || shares[i-1].Team != share.Team {
			for _, problem := range share.Problems {
				o.note("Team %s: %s", share.Team, problem)
			}
		}
	}
	return nil
}

func ownerOf(share view.Share) string {
	if share.Team == "" {
		return "(" + share.Owner() + ")"
	}
	return share.Team
}

func entryOf(share view.Share) string {
	if len(share.NodeSelector) == 0 {
		return share.Resource
	}
	return share.Resource + "[" + strings.Join(slices.Sorted(maps.Values(share.NodeSelector)), ",") + "]"
}
