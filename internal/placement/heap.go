package placement

import "container/heap"

// ranking is a heap with the best item first.
type ranking[T any] struct {
	items  []T
	better func(a, b T) bool
}

func newRanking[T any](items []T, better func(a, b T) bool) *ranking[T] {
	r := &ranking[T]{items, better}
	heap.Init(r)
	return r
}

func (r *ranking[T]) Len() int           { return len(r.items) }
func (r *ranking[T]) Less(i, j int) bool { return r.better(r.items[i], r.items[j]) }
func (r *ranking[T]) Swap(i, j int)      { r.items[i], r.items[j] = r.items[j], r.items[i] }
func (r *ranking[T]) Push(x any)         { r.items = append(r.items, x.(T)) }

func (r *ranking[T]) Pop() any {
	r.items = r.items[:len(r.items)-1]
	return nil
}

func (r *ranking[T]) best() T    { return r.items[0] }
func (r *ranking[T]) add(item T) { heap.Push(r, item) }
func (r *ranking[T]) dropBest()  { heap.Pop(r) }

func (r *ranking[T]) replaceBest(item T) {
	r.items[0] = item
	heap.Fix(r, 0)
}
