package queue

// gangHeap is a [container/heap] of gangs, with the first in the order on top.
type gangHeap []*entry

func (h gangHeap) Len() int           { return len(h) }
func (h gangHeap) Less(i, j int) bool { return h[i].goesBefore(h[j]) }

func (h gangHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex = i
	h[j].heapIndex = j
}

func (h *gangHeap) Push(x any) {
	e := x.(*entry)
	e.heapIndex = len(*h)
	*h = append(*h, e)
}

func (h *gangHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return e
}
