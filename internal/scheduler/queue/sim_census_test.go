package queue_test

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// sortedCensus is a census in a form that can be compared.
type sortedCensus struct {
	version uint64
	facts   []string
}

// sortCensus leaves out the reservations that have ended, as the Overview does.
func sortCensus(c queue.Census, now time.Time) sortedCensus {
	var facts []string
	for _, use := range c.Uses {
		facts = append(facts, fmt.Sprint(*use))
	}
	for _, h := range c.Holds {
		facts = append(facts, fmt.Sprintf("%p", h.Hold))
	}
	for _, w := range c.Windows {
		if !w.HasEnded(now) {
			facts = append(facts, fmt.Sprint(w.Name, w.Generation, sets.List(w.Nodes)))
		}
	}
	slices.Sort(facts)
	slices.SortFunc(c.Line, func(a, b queue.InLine) int { return c.Ranking(a.Key, b.Key) })
	for _, w := range c.Line {
		facts = append(facts, fmt.Sprint(w.UID, w.Amounts, w.Aside))
	}
	return sortedCensus{c.Version, facts}
}

// checkCensus is for after a tick. The Overview would miss a change that leaves the version as it is.
func (w *world) checkCensus() {
	if !w.isQuiet() {
		return
	}
	last := w.census
	w.census = sortCensus(w.state.Census(), w.now)
	isSame := slices.Equal(last.facts, w.census.facts)
	w.require(isSame || last.version != w.census.version, "the census has changed under one version, from %q to %q", last.facts, w.census.facts)
}

// checkHeldNodesAreStored is for when nothing has happened for a while.
func (w *world) checkHeldNodesAreStored() {
	for ref, stored := range w.api.statuses.reports {
		listed := sets.New[string]()
		if stored.Status != nil {
			for _, node := range stored.Status.HeldNodes {
				listed.Insert(node.Name)
			}
		}
		gangs := w.state.Snapshot([]gang.Ref{ref}, w.now).Gangs
		if len(gangs) == 1 && gangs[0].Gang.UID == stored.UID {
			held := sets.KeySet(hold.GroupByNode(gangs[0].Holds))
			w.require(listed.Equal(held), "%v holds %v, and its status lists %v", ref, sets.List(held), sets.List(listed))
		}
	}
}
