package share

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Shortage is some nodes on which the Teams are guaranteed more devices than there are.
type Shortage struct {
	Guaranteed, Capacity int64
}

// teamEntry is one entry of one team.
type teamEntry struct {
	team  *team
	index int
}

// supply is the devices of one resource on some nodes.
type supply struct {
	resource corev1.ResourceName
	// nodes has a bit for each node that has some of them.
	nodes    big.Int
	capacity int64
	// claimants are the entries that have a guarantee on exactly those nodes.
	claimants []teamEntry
}

// findShortages looks at the nodes of each entry, and at the whole cluster. It sets what those have against all the guarantees
// that no other node could serve. It returns the shortage on the fewest devices for each entry that is a part of some, and never nil.
func findShortages(teams map[string]*team, nodes map[string]node) map[teamEntry]Shortage {
	supplies := suppliesOf(teams, slices.Collect(maps.Values(nodes)))
	shortages := map[teamEntry]Shortage{}
	for _, outer := range supplies {
		shortage := Shortage{Capacity: outer.capacity}
		var claimants []teamEntry
		for _, inner := range supplies {
			if inner.capacity > 0 && outer.contains(inner) {
				claimants = append(claimants, inner.claimants...)
			}
		}
		for _, c := range claimants {
			shortage.Guaranteed += c.team.entries[c.index].Guaranteed
		}
		if shortage.Guaranteed <= shortage.Capacity {
			continue
		}
		for _, c := range claimants {
			if other, found := shortages[c]; !found || cmp.Or(cmp.Compare(shortage.Capacity, other.Capacity), cmp.Compare(other.Guaranteed, shortage.Guaranteed)) < 0 {
				shortages[c] = shortage
			}
		}
	}
	return shortages
}

// suppliesOf returns those of the entries that have a guarantee, and of the whole cluster for their resources.
func suppliesOf(teams map[string]*team, nodes []node) map[string]*supply {
	supplies := map[string]*supply{}
	// lastOf returns the supply of the last of some entries of one resource. Most teams have the same few, so each is made once.
	lastOf := func(entries Entries) *supply {
		var selectors []map[string]string
		for _, entry := range entries {
			selectors = append(selectors, entry.NodeSelector)
		}
		key := fmt.Sprintf("%q%q", entries[0].Resource, selectors)
		if supplies[key] == nil {
			supplies[key] = newSupply(entries, nodes)
		}
		return supplies[key]
	}
	for _, t := range teams {
		for i, entry := range t.entries {
			if entry.Guaranteed == 0 {
				continue
			}
			lastOf(Entries{{Resource: entry.Resource}})
			own := lastOf(slices.DeleteFunc(slices.Clone(t.entries[:i+1]), func(e Entry) bool { return e.Resource != entry.Resource }))
			own.claimants = append(own.claimants, teamEntry{t, i})
		}
	}
	return supplies
}

// newSupply returns the devices that count for the last of the entries.
func newSupply(entries Entries, nodes []node) *supply {
	last := len(entries) - 1
	s := &supply{resource: entries[last].Resource}
	for i, n := range nodes {
		if devices := n.allocatable.Of(s.resource); devices > 0 && entries.on(s.resource, n.labels) == last {
			s.nodes.SetBit(&s.nodes, i, 1)
			s.capacity += devices
		}
	}
	return s
}

func (s *supply) contains(other *supply) bool {
	return s.resource == other.resource && new(big.Int).AndNot(&other.nodes, &s.nodes).Sign() == 0
}
