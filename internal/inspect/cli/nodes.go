package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// mapFlags choose what a map of the racks shows.
type mapFlags struct{ resource, rackLabel string }

func (f *mapFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.resource, "resource", "", "The kind of device to count; by default the first that status lists")
	command.Flags().StringVar(&f.rackLabel, "rack-label", "",
		"The node label that names a rack; by default the scheduler's innermost topology level, else a label called rack, else the zone")
}

func (p *plugin) nodes() *cobra.Command {
	var flags mapFlags
	command := p.attach(&cobra.Command{
		Use:   "nodes",
		Short: "Show by rack what is used, held for whom, reserved or down",
		Long:  "Show by rack what is used, held for whom, reserved or down. -o wide has a row for each node, as has a cluster without racks.",
	}, listing{
		needs:   func(format) cluster.Needs { return cluster.Needs{Jobs: true, Nodes: true, AllNamespaces: true} },
		formats: usualFormats,
		print:   func(c *view.Cluster, o *output) error { return printNodes(c, o, flags) },
	})
	flags.addTo(command)
	return command
}

func printNodes(c *view.Cluster, o *output, flags mapFlags) error {
	resource, err := c.ChooseResource(flags.resource)
	if err != nil {
		return err
	}
	m := c.Racks(resource, flags.rackLabel)
	hasRacks := slices.ContainsFunc(m.Racks, func(rack view.Rack) bool { return rack.Name != "" })
	if flags.rackLabel != "" && !m.Partial && !hasRacks {
		return fmt.Errorf("no node has the label %q", flags.rackLabel)
	}
	if m.Partial {
		o.note("You may not read all nodes and pods, so this has only the totals and the nodes of the jobs that you can see.")
	}
	if !o.isTable() {
		return encode(o, m)
	}
	if m.Partial {
		printTotals(c.Status(), o)
		o.blankLine()
	}
	if len(m.Racks) > 0 {
		printRacks(m, hasRacks, c.Now, o)
	}
	return nil
}

// rackRow is a rack, or one node of it.
type rackRow struct {
	rack, node string
	view.Room
	nodes []*view.NodeUse
}

func printRacks(m view.RackMap, hasRacks bool, now time.Time, o *output) {
	isWide := o.format == formatWide
	byNode := isWide || !hasRacks
	var rows []rackRow
	for _, rack := range m.Racks {
		if !byNode {
			rows = append(rows, rackRow{rack: rack.Name, Room: rack.Room, nodes: rack.Nodes})
			continue
		}
		for i, node := range rack.Nodes {
			rows = append(rows, rackRow{rack: rack.Name, node: node.Name, Room: node.Room, nodes: rack.Nodes[i : i+1]})
		}
	}
	type row = rackRow
	printTable(o, []column[row]{
		{title: "RACK", cell: func(r row) string { return r.rack }, hidden: !hasRacks, elastic: true},
		{title: "NODE", cell: func(r row) string { return r.node }, hidden: !byNode, elastic: true},
		{title: "USED", cell: func(r row) string { return number(r.InUse) }},
		{title: "HELD", cell: func(r row) string { return number(r.Held) }},
		{title: "RESERVED", cell: func(r row) string { return number(r.Reserved) }, hidden: m.Partial},
		{title: "DOWN", cell: func(r row) string { return number(r.Unschedulable) }, hidden: m.Partial},
		{title: "FREE", cell: func(r row) string { return number(r.Free) }, hidden: m.Partial},
		{title: "STATE", cell: func(r row) string { return string(r.nodes[0].State) }, wide: true, optional: true},
		{title: "USED BY", cell: func(r row) string { return strings.Join(r.users(byNode), ", ") }, elastic: true, isList: true},
		{title: "HELD FOR", cell: func(r row) string { return strings.Join(r.holders(isWide), ", ") }, optional: true, elastic: true, isList: true},
		{title: "RESERVATION", cell: func(r row) string { return strings.Join(r.reservations(isWide, now), ", ") }, optional: true, elastic: true, isList: true},
	}, rows)
}

// users names the jobs of a node, or the teams of a rack, with their devices.
func (r rackRow) users(byJob bool) (names []string) {
	devices := map[string]int64{}
	for _, node := range r.nodes {
		for _, use := range node.UsedBy {
			name := use.Owner
			if byJob {
				name = use.Namespace + "/" + use.Title
			}
			devices[name] += use.Devices
		}
	}
	for _, name := range view.MostFirst(devices) {
		names = append(names, name+" "+number(devices[name]))
	}
	return names
}

func (r rackRow) holders(withNamespace bool) []string {
	devices := map[string]int64{}
	for _, node := range r.nodes {
		for _, use := range node.HeldFor {
			name := use.Title
			if withNamespace {
				name = use.Namespace + "/" + name
			}
			devices[name] += use.Devices
		}
	}
	return view.MostFirst(devices)
}

func (r rackRow) reservations(withStart bool, now time.Time) (names []string) {
	for _, node := range r.nodes {
		window := node.Reservation
		if window == nil {
			continue
		}
		name := window.Name
		if withStart && !window.Active {
			name += " from " + view.Clock(window.Start, now)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
