package queue

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A gang avoids a node for avoidFor after each failure there, if that was not the first within rememberFailures.
const (
	avoidFor         = time.Hour
	rememberFailures = 24 * time.Hour
)

// failures is where a gang's members have failed.
type failures struct {
	byNode map[string]nodeFailures
	// followOn is set from a failure until the next start. The failures in between are taken to follow from the first.
	followOn bool
}

type nodeFailures struct {
	count int
	last  time.Time
}

func (f nodeFailures) avoided(now time.Time) bool { return f.count > 1 && now.Sub(f.last) < avoidFor }

// add records a member's failure on node. It returns how many there have been, and whether the node is avoided from now on.
func (f *failures) add(node string, now time.Time) (count int, beginsToAvoid bool) {
	if f.followOn {
		return f.byNode[node].count, false
	}
	if f.byNode == nil {
		f.byNode = map[string]nodeFailures{}
	}
	maps.DeleteFunc(f.byNode, func(_ string, on nodeFailures) bool { return now.Sub(on.last) >= rememberFailures })
	before := f.byNode[node]
	after := nodeFailures{before.count + 1, now}
	f.byNode[node] = after
	f.followOn = true
	return after.count, after.avoided(now) && !before.avoided(now)
}

// avoided returns the nodes that the gang leaves if it can.
func (f *failures) avoided(now time.Time) (nodes sets.Set[string]) {
	for node, on := range f.byNode {
		if on.avoided(now) {
			nodes = nodes.Union(sets.New(node))
		}
	}
	return nodes
}
