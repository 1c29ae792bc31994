package page

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// nodeDetails is the view of one node. It has no Kinds if the reader knows of no such node.
type nodeDetails struct {
	Name    string
	Reading bool
	Details []detail
	// Rack leads to its rack on the map, unless that is partial.
	Rack  choice
	Kinds []nodeKind
}

// nodeKind is the node's devices of one kind.
type nodeKind struct {
	Resource string
	Row      nodeRow
	Room     view.Room
	Partial  bool
	Uses     []useRow
	Legend   legend
}

type useRow struct {
	view.Use
	Colour colour
	// How says whether the job uses, borrows or holds them. Link is empty for a pod whose group is not known.
	How, Link string
}

func nodeOf(s *snapshot, a address) nodeDetails {
	n := nodeDetails{Name: a.get("name"), Reading: !s.nodesRead}
	if n.Reading {
		return n
	}
	resources := s.Resources()
	if len(resources) == 0 {
		resources = []string{""}
	}
	for _, resource := range resources {
		m := s.rackMap(resource)
		for _, rack := range m.Racks {
			if i := slices.IndexFunc(rack.Nodes, func(node *view.NodeUse) bool { return node.Name == n.Name }); i >= 0 {
				n.add(s, m, rack, rack.Nodes[i])
			}
		}
	}
	return n
}

func (n *nodeDetails) add(s *snapshot, m *view.RackMap, rack view.Rack, node *view.NodeUse) {
	p := newPainter(s, m, func(view.Use) bool { return true })
	kind := nodeKind{Resource: m.Resource, Row: p.row(node, 0), Room: node.Room, Partial: m.Partial}
	kind.Legend.Marks = slices.DeleteFunc(p.marks(), func(m mark) bool { return m.IsFlag })
	for _, use := range node.UsedBy {
		how := "In use"
		if use.Borrowed {
			how = "Borrowed"
		}
		kind.Uses = append(kind.Uses, useRowOf(s, use, how))
	}
	for _, use := range node.HeldFor {
		kind.Uses = append(kind.Uses, useRowOf(s, use, "Held"))
	}
	n.Kinds = append(n.Kinds, kind)
	n.Details = withValues(detail{"State", string(node.State)}, detail{"Reservation", describeReservation(s, node.Reservation)})
	if !m.Partial {
		n.Rack = choice{Label: p.nameOf(rack), Value: at("racks").with("rack", cmp.Or(rack.Name, unlabelled)).with("resource", m.Resource).String()}
	}
}

func useRowOf(s *snapshot, use view.Use, how string) useRow {
	row := useRow{Use: use, Colour: s.colours.of(use.Owner), How: how}
	if s.Job(use.UID) != nil {
		row.Link = jobLink(use.UID)
	}
	return row
}

func describeReservation(s *snapshot, w *view.Window) string {
	if w == nil {
		return ""
	}
	until := "it is called off"
	if !w.End.IsZero() {
		until = view.Clock(w.End, s.Now)
	}
	return w.Name + ", for " + cmp.Or(strings.Join(w.Namespaces, ", "), "maintenance") + ", from " + view.Moment(w.Start, s.Now) + " until " + until
}
