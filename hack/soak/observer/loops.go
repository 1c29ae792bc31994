package observer

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// judgeLoop counts how often a workload has been evicted from room that it had just got, while only the scheduler changed the pool.
// Each time has to let another gang start, which then has no cause to evict again. The last may not have started yet.
func (r *Record) judgeLoop(last *life) []Finding {
	times := 1
	first := last
	for _, l := range slices.Backward(r.livesOf(last.workload)) {
		if !l.evicted() || l.bound.IsZero() || !l.left.Before(first.bound) || !r.undisturbed(l.left, last.left) {
			continue
		}
		first = l
		times++
		started := sets.New[string]()
		for _, other := range r.lives {
			if other.workload != last.workload && other.bound.After(first.left) && other.bound.Before(last.left.Add(Grace)) {
				started.Insert(other.workload)
			}
		}
		if times > started.Len()+1 {
			return last.finding(EvictionLoop, last.workload, fmt.Sprintf("which made %d evictions in %s, while %d other gangs started",
				times, last.left.Sub(first.left).Round(time.Second), started.Len()))
		}
	}
	return nil
}

// undisturbed reports whether nodes, Teams, reservations and what the workloads want stayed the same, and no pod left a node unless it was evicted.
func (r *Record) undisturbed(from, to time.Time) bool {
	worlds := r.between(from, to)
	changed := slices.ContainsFunc(worlds, func(w *world) bool {
		sameSize := func(a, b *gang) bool { return a.name == b.name && a.minimum == b.minimum && a.wanted == b.wanted }
		return !w.hasTeamsOf(worlds[0]) || !reflect.DeepEqual(w.nodes, worlds[0].nodes) || !slices.EqualFunc(w.gangs, worlds[0].gangs, sameSize)
	})
	left := slices.ContainsFunc(r.livesOf(""), func(l *life) bool {
		return !l.bound.IsZero() && !l.evicted() && l.left.After(from) && l.left.Before(to)
	})
	opened := r.worldAt(to).lastOpening(to).After(from)
	return !changed && !left && !opened && r.outages.calm(from, to)
}
