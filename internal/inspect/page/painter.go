package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const (
	// mostCells is the most devices of a node that are drawn apart.
	mostCells = 16

	// The size of a node's tile and of the gap after it, in pixels.
	tileWidth  = 16
	tileHeight = 8
	tileGap    = 2
	// The bounds on the tiles in a row. The upper one fits a telephone.
	fewestColumns = 4
	mostColumns   = 16
)

// painter draws nodes, and remembers what a legend has to explain.
type painter struct {
	*snapshot
	rackMap *view.RackMap
	// isPicked chooses the jobs that are drawn in colour.
	isPicked           func(view.Use) bool
	patterns           map[pattern]bool
	hasFlags, hasFaded bool
}

func newPainter(s *snapshot, m *view.RackMap, isPicked func(view.Use) bool) *painter {
	return &painter{snapshot: s, rackMap: m, isPicked: isPicked, patterns: map[pattern]bool{}}
}

// rackCard is a rack with a row for each node.
type rackCard struct {
	Name, Summary string
	// Windows has the reservations on its nodes.
	Windows []string
	Nodes   []nodeRow
}

type nodeRow struct {
	Name, ShortName, Link, Summary string
	Bar                            []segment
	// Cells is into how many parts the bar is cut, or 0.
	Cells int64
	// HeldFor is the colour of the owner for which most is held there, if any is.
	HeldFor colour
}

// rackTiles is a rack with a tile for each node. All that has one paint is a single path, which keeps thousands of nodes light.
type rackTiles struct {
	Name, Link, Summary string
	Width, Height       int
	Layers              []layer
}

type layer struct {
	paint
	Path string
}

// mark is an entry of a legend. One that is a flag has no paint.
type mark struct {
	paint
	Label  string
	IsFlag bool
}

func (p *painter) colourOf(use view.Use) colour {
	if !p.isPicked(use) {
		p.hasFaded = true
		return faded
	}
	return p.colours.of(use.Owner)
}

// amounts returns what to draw of a node but for its free devices, and how many devices its whole width stands for.
func (p *painter) amounts(node *view.NodeUse) (amounts []amount, total int64) {
	add := func(paint paint, devices int64) {
		if devices > 0 {
			amounts = append(amounts, amount{paint: paint, Devices: devices})
			p.patterns[paint.Pattern] = true
			total += devices
		}
	}
	for _, use := range node.UsedBy {
		own := paint{Colour: p.colourOf(use)}
		if use.Borrowed {
			own.Pattern = borrowed
		}
		add(own, use.Devices)
	}
	idle := node.Held
	for _, use := range node.HeldFor {
		add(paint{p.colourOf(use), held}, min(use.Devices, idle))
		idle -= min(use.Devices, idle)
	}
	add(paint{noTeam, reserved}, node.Reserved)
	add(paint{noTeam, unschedulable}, node.Unschedulable)
	if total == 0 && node.Total == 0 && isOut(node) {
		// A node without devices shows its state all the same.
		add(paint{noTeam, unschedulable}, 1)
	}
	return amounts, max(total, node.Total)
}

func isOut(node *view.NodeUse) bool {
	return node.State == view.NodeDown || node.State == view.NodeCordoned
}

func (p *painter) cards(racks []view.Rack) (cards []rackCard) {
	// A partial map does not know the nodes' sizes, so all get that of the largest.
	var least int64
	for _, rack := range racks {
		for _, node := range rack.Nodes {
			if p.rackMap.Partial {
				least = max(least, node.InUse+node.Held)
			}
		}
	}
	for _, rack := range racks {
		card := rackCard{Name: p.nameOf(rack), Summary: p.freeIn(rack)}
		for _, node := range rack.Nodes {
			card.Nodes = append(card.Nodes, p.row(node, least))
			if window := p.describeWindow(node.Reservation); window != "" && !slices.Contains(card.Windows, window) {
				card.Windows = append(card.Windows, window)
			}
		}
		cards = append(cards, card)
	}
	return cards
}

func (p *painter) row(node *view.NodeUse, leastDevices int64) nodeRow {
	amounts, total := p.amounts(node)
	total = max(total, leastDevices)
	row := nodeRow{Name: node.Name, ShortName: withoutDomain(node.Name), Link: nodeLink(node.Name), Summary: describeNode(node), Bar: stacked(total, amounts...)}
	if total <= mostCells {
		row.Cells = total
	}
	if len(node.HeldFor) > 0 {
		row.HeldFor = p.colourOf(node.HeldFor[0])
		p.hasFlags = true
	}
	return row
}

func (p *painter) nameOf(rack view.Rack) string {
	switch {
	case p.rackMap.Partial:
		return "Nodes of your jobs"
	case p.rackMap.Label == "":
		return "All nodes"
	}
	return cmp.Or(rack.Name, "No rack")
}

func (p *painter) freeIn(rack view.Rack) string {
	if rack.Total == 0 {
		return ""
	}
	return number(rack.Free) + " free"
}

func (p *painter) describeWindow(w *view.Window) string {
	if w == nil {
		return ""
	}
	what := "Maintenance"
	if len(w.Namespaces) > 0 {
		what = "Reserved"
	}
	switch {
	case !w.Active:
		return what + " from " + view.Clock(w.Start, p.Now)
	case !w.End.IsZero():
		return what + " until " + view.Clock(w.End, p.Now)
	}
	return what
}

// describeNode says in words what a node's bar shows.
func describeNode(node *view.NodeUse) string {
	var parts []string
	if isOut(node) {
		parts = append(parts, strings.ToLower(string(node.State)))
	}
	for _, use := range node.UsedBy {
		verb := "used"
		if use.Borrowed {
			verb = "borrowed"
		}
		parts = append(parts, fmt.Sprintf("%d %s by %s of %s", use.Devices, verb, use.Title, use.Owner))
	}
	for _, use := range node.HeldFor {
		parts = append(parts, fmt.Sprintf("%d held for %s of %s", use.Devices, use.Title, use.Owner))
	}
	for _, idle := range []amount{{Devices: node.Reserved, Label: "reserved"}, {Devices: node.Unschedulable, Label: "unschedulable"}, {Devices: node.Free, Label: "free"}} {
		if idle.Devices > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", idle.Devices, idle.Label))
		}
	}
	return node.Name + ": " + cmp.Or(strings.Join(parts, ", "), "no devices")
}

// tiles gives all racks the same width, so that they line up.
func (p *painter) tiles(racks []view.Rack, a address) (tiled []rackTiles) {
	usualSize := float64(countNodes(racks)) / float64(len(racks))
	columns := min(max(int(math.Sqrt(usualSize)), fewestColumns), mostColumns)
	for _, rack := range racks {
		rows := (len(rack.Nodes) + columns - 1) / columns
		tiled = append(tiled, rackTiles{
			Name:    p.nameOf(rack),
			Link:    a.with("rack", cmp.Or(rack.Name, unlabelled)).String(),
			Summary: fmt.Sprintf("%s: %d nodes, %d in use, %d held, %d reserved, %d unschedulable, %d free", p.nameOf(rack), len(rack.Nodes), rack.InUse, rack.Held, rack.Reserved, rack.Unschedulable, rack.Free),
			Width:   columns*(tileWidth+tileGap) - tileGap,
			Height:  rows*(tileHeight+tileGap) - tileGap,
			Layers:  p.layers(rack.Nodes, columns),
		})
	}
	return tiled
}

func (p *painter) layers(nodes []*view.NodeUse, columns int) (layers []layer) {
	paths := map[paint][]byte{}
	for i, node := range nodes {
		left := int64(i % columns * (tileWidth + tileGap))
		top := i / columns * (tileHeight + tileGap)
		amounts, total := p.amounts(node)
		total = max(total, 1)
		var before int64
		for _, a := range append(amounts, amount{paint: paint{Colour: noTeam}, Devices: total}) {
			from := before * tileWidth / total
			before = min(before+a.Devices, total)
			width := before*tileWidth/total - from
			if width == 0 {
				continue
			}
			if paths[a.paint] == nil {
				layers = append(layers, layer{paint: a.paint})
			}
			paths[a.paint] = fmt.Appendf(paths[a.paint], "M%d %dh%dv%dh-%dz", left+from, top, width, tileHeight, width)
		}
	}
	for i := range layers {
		layers[i].Path = string(paths[layers[i].paint])
	}
	return layers
}

// marks explains what has been drawn so far.
func (p *painter) marks() (marks []mark) {
	heldLabel := "held and idle"
	restLabel := "free"
	if p.rackMap.Partial {
		heldLabel = "held, perhaps still in use"
		restLabel = "free or another's"
	}
	if p.hasFaded {
		marks = append(marks, mark{paint: paint{Colour: faded}, Label: "other jobs"})
	}
	for _, m := range []mark{
		{paint: paint{anyTeam, borrowed}, Label: "borrowed"},
		{paint: paint{anyTeam, held}, Label: heldLabel},
		{paint: paint{noTeam, reserved}, Label: "reserved"},
		{paint: paint{noTeam, unschedulable}, Label: "down or cordoned"},
	} {
		if p.patterns[m.Pattern] {
			marks = append(marks, m)
		}
	}
	marks = append(marks, mark{paint: paint{Colour: noTeam}, Label: restLabel})
	if p.hasFlags {
		marks = append(marks, mark{Label: "held for a gang", IsFlag: true})
	}
	return marks
}
