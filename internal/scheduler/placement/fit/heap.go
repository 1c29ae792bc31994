package fit

import "container/heap"

// Heap keeps the best item on top.
type Heap[T any] struct {
	items  []T
	better func(a, b T) bool
}

// NewHeap takes over items.
func NewHeap[T any](items []T, better func(a, b T) bool) *Heap[T] {
	h := &Heap[T]{items, better}
	heap.Init(h)
	return h
}

func (h *Heap[T]) Len() int           { return len(h.items) }
func (h *Heap[T]) Less(i, j int) bool { return h.better(h.items[i], h.items[j]) }
func (h *Heap[T]) Swap(i, j int)      { h.items[i], h.items[j] = h.items[j], h.items[i] }

// Push is for container/heap. Use Add.
func (h *Heap[T]) Push(x any) { h.items = append(h.items, x.(T)) }

// Pop is for container/heap. Use DropBest.
func (h *Heap[T]) Pop() any {
	h.items = h.items[:len(h.items)-1]
	return nil
}

// Best returns the top item.
func (h *Heap[T]) Best() T { return h.items[0] }

// Add adds an item.
func (h *Heap[T]) Add(item T) { heap.Push(h, item) }

// DropBest removes the top item.
func (h *Heap[T]) DropBest() { heap.Pop(h) }

// ReplaceBest puts item in the place of the top one.
func (h *Heap[T]) ReplaceBest(item T) {
	h.items[0] = item
	heap.Fix(h, 0)
}
