package queue

import (
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// gangHeap is a [container/heap] of gangs, with the one that is tried first on top.
type gangHeap struct {
	ranking order.Ranking
	gangs   []*entry
}

func (h *gangHeap) Len() int { return len(h.gangs) }

// Less follows the ranking, except that gangs which are postponed come after their peers, the shortest first.
func (h *gangHeap) Less(i, j int) bool {
	a := h.gangs[i]
	b := h.gangs[j]
	if a.postponed != b.postponed && h.ranking.ArePeers(a.summary.key, b.summary.key) {
		return a.postponed < b.postponed
	}
	return h.ranking.Before(a.summary.key, b.summary.key)
}

func (h *gangHeap) Swap(i, j int) {
	h.gangs[i], h.gangs[j] = h.gangs[j], h.gangs[i]
	h.gangs[i].heapIndex = i
	h.gangs[j].heapIndex = j
}

func (h *gangHeap) Push(x any) {
	e := x.(*entry)
	e.heapIndex = len(h.gangs)
	h.gangs = append(h.gangs, e)
}

func (h *gangHeap) Pop() any {
	last := len(h.gangs) - 1
	e := h.gangs[last]
	h.gangs[last] = nil
	h.gangs = h.gangs[:last]
	return e
}
