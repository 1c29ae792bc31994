package page

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const (
	// nodesPerPage is the most nodes that are drawn with their names. More are drawn as tiles, from which a rack can be opened.
	nodesPerPage = 256
	// racksPerPage is enough for 5,000 nodes in racks of eight.
	racksPerPage = 640
	// unlabelled stands in an address for the nodes that are in no rack. No label has this value.
	unlabelled = "-"
)

// rackMap is the map, or a part of it. It has either Cards or Tiles.
type rackMap struct {
	Resource, Label string
	// Reading is set until the nodes have been read. Partial is as in [view.RackMap].
	Reading, Partial bool
	// Empty is what to say if there is no node.
	Empty string
	// HasRacks reports whether any node has the label.
	HasRacks bool
	Cards    []rackCard
	Tiles    []rackTiles
	Legend   legend
	Pager    pager
}

// legend explains a map. Each of its Owners is a link that picks that owner, or lets go of it.
type legend struct {
	Owners []ownerKey
	Marks  []mark
}

type ownerKey struct {
	choice
	Colour  colour
	Devices int64
}

// racks is the map with its filters.
type racks struct {
	Map       rackMap
	Resources []choice
	// Text, Rack and Owner are the filters, and AllRacks is the link that leaves the rack.
	Text, Rack, Owner, AllRacks string
}

func racksOf(s *snapshot, a address) racks {
	r := racks{Map: mapOf(s, a), Text: a.get("q"), Rack: a.get("rack"), Owner: a.get("owner"), AllRacks: a.with("rack", "").String()}
	for _, resource := range s.Resources() {
		r.Resources = append(r.Resources, choice{Label: resource, Value: resource, Chosen: resource == r.Map.Resource})
	}
	return r
}

func mapOf(s *snapshot, a address) rackMap {
	if !s.nodesRead {
		return rackMap{Reading: true}
	}
	whole := s.rackMap(a.get("resource"))
	m := rackMap{Resource: whole.Resource, Label: whole.Label, Partial: whole.Partial, Empty: whyEmpty(whole)}
	m.HasRacks = slices.ContainsFunc(whole.Racks, func(r view.Rack) bool { return r.Name != "" })
	rack := a.get("rack")
	shown := whole.Racks
	if rack != "" {
		shown = slices.DeleteFunc(slices.Clone(shown), func(r view.Rack) bool { return cmp.Or(r.Name, unlabelled) != rack })
	}
	if text := strings.ToLower(strings.TrimSpace(a.get("q"))); text != "" {
		shown = keepNodes(shown, func(node *view.NodeUse) bool { return mentions(node, text) })
	}
	owner := a.get("owner")
	p := newPainter(s, whole, func(use view.Use) bool { return owner == "" || use.Owner == owner })
	m.Legend.Owners = ownersOf(s, shown, a)
	if rack == "" && !whole.Partial && countNodes(shown) > nodesPerPage {
		shown, m.Pager = paged(shown, racksPerPage, a)
		m.Tiles = p.tiles(shown, a)
	} else {
		shown, m.Pager = pagedNodes(shown, a)
		m.Cards = p.cards(shown)
	}
	m.Legend.Marks = p.marks()
	return m
}

func whyEmpty(m *view.RackMap) string {
	switch {
	case len(m.Racks) > 0:
		return "No node matches the filter."
	case m.Partial:
		return "None of your jobs has or holds devices on a node."
	case m.Resource != "":
		return "No node has " + m.Resource + "."
	}
	return "The cluster has no nodes."
}

// mentions reports whether text is in the name of the node, or of a job on it.
func mentions(node *view.NodeUse, text string) bool {
	isNamed := func(use view.Use) bool { return strings.Contains(strings.ToLower(use.Title), text) }
	return strings.Contains(node.Name, text) || slices.ContainsFunc(node.UsedBy, isNamed) || slices.ContainsFunc(node.HeldFor, isNamed)
}

func countNodes(racks []view.Rack) (nodes int) {
	for _, rack := range racks {
		nodes += len(rack.Nodes)
	}
	return nodes
}

// keepNodes returns the racks with only some of their nodes. Their totals stay those of the whole rack.
func keepNodes(racks []view.Rack, keep func(*view.NodeUse) bool) (kept []view.Rack) {
	for _, rack := range racks {
		rack.Nodes = slices.DeleteFunc(slices.Clone(rack.Nodes), func(node *view.NodeUse) bool { return !keep(node) })
		if len(rack.Nodes) > 0 {
			kept = append(kept, rack)
		}
	}
	return kept
}

// pagedNodes returns the racks with only the nodes of one page.
func pagedNodes(racks []view.Rack, a address) ([]view.Rack, pager) {
	var nodes []*view.NodeUse
	for _, rack := range racks {
		nodes = append(nodes, rack.Nodes...)
	}
	nodes, pages := paged(nodes, nodesPerPage, a)
	isShown := map[*view.NodeUse]bool{}
	for _, node := range nodes {
		isShown[node] = true
	}
	return keepNodes(racks, func(node *view.NodeUse) bool { return isShown[node] }), pages
}

// ownersOf lists by name the owners that have a colour or are picked, and then all others as one.
func ownersOf(s *snapshot, racks []view.Rack, a address) (keys []ownerKey) {
	picked := a.get("owner")
	inUse := map[string]int64{}
	if picked != "" {
		inUse[picked] = 0
	}
	for _, rack := range racks {
		for _, node := range rack.Nodes {
			for _, use := range node.UsedBy {
				inUse[use.Owner] += use.Devices
			}
			for _, use := range node.HeldFor {
				inUse[use.Owner] += 0
			}
		}
	}
	var others []string
	rest := ownerKey{Colour: otherTeams}
	for _, owner := range slices.Sorted(maps.Keys(inUse)) {
		key := ownerKey{choice{Label: owner, Value: a.with("owner", owner).String()}, s.colours.of(owner), inUse[owner]}
		switch {
		case owner == picked:
			key.choice = choice{Label: owner, Value: a.with("owner", "").String(), Chosen: true}
		case key.Colour == otherTeams:
			others = append(others, owner)
			rest.Devices += key.Devices
			continue
		}
		keys = append(keys, key)
	}
	if len(others) > 0 {
		rest.choice = choice{Label: number(int64(len(others))) + " more", Value: at("teams").String()}
		keys = append(keys, rest)
	}
	return keys
}
