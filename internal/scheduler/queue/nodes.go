package queue

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// StrandMembers stops counting the members whose node is gone. Their pods stay for a while, and would pin their gang to its domain.
func (q *Queue) StrandMembers(gone func(node string) bool, now time.Time) {
	var members []*member
	for _, m := range q.members {
		if m.state == bound && m.onNode() && gone(m.node) {
			members = append(members, m)
		}
	}
	slices.SortFunc(members, byAge)
	for _, m := range members {
		m.stranded = true
		q.stranded.Insert(m.node, m)
		q.updateMember(m, m.pod, now)
	}
}

// AddNode counts the members on a node again, if it has come back.
func (q *Queue) AddNode(name string, now time.Time) {
	for _, m := range slices.SortedFunc(maps.Keys(q.stranded[name]), byAge) {
		m.stranded = false
		q.stranded.Delete(name, m)
		q.updateMember(m, m.pod, now)
	}
}

const (
	// A gang avoids a node for avoidFor after each failure there, if that was not the first within rememberFailures.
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

// noteFailure is for a member that has failed on node.
func (q *Queue) noteFailure(e *entry, node string, now time.Time) {
	f := &e.failures
	if f.followOn || !e.exists() {
		return
	}
	if f.byNode == nil {
		f.byNode = map[string]nodeFailures{}
	}
	maps.DeleteFunc(f.byNode, func(_ string, on nodeFailures) bool { return now.Sub(on.last) >= rememberFailures })
	before := f.byNode[node]
	after := nodeFailures{before.count + 1, now}
	f.byNode[node] = after
	f.followOn = true
	if q.reporter.leading && after.avoided(now) && !before.avoided(now) {
		q.effects.record(e.id(), corev1.EventTypeWarning, ReasonNodeAvoided, fmt.Sprintf(
			"members have failed on node %s %d times; until an hour after the last failure, new members go there only if no other node has room", node, after.count))
	}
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
