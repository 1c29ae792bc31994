package share

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Fence says on which nodes a waiter may take devices, and how many. It never changes, and the zero value allows all.
type Fence struct {
	entries Entries
	// only are the entries whose guarantee it counts on, and closed those whose ceiling has no room for it.
	only, closed EntrySet
	// room has how many devices it may take of each entry, or is empty.
	room []int64
	// avoid is the result of OwnedByOthers.
	avoid sets.Set[string]
	// claimed is that of the request.
	claimed map[types.UID]Amounts
}

// Fence returns the fence of the waiter's verdict. One that is capped is kept from no node, since a plan is to tell it
// whether it could ever start.
func (w *Waiter) Fence() Fence {
	t := w.namespace.team
	if t == nil {
		return Fence{}
	}
	f := Fence{entries: t.entries, room: slices.Clone(w.room), claimed: w.Claimed}
	if w.Verdict.Entries.first(func(i int) bool { return len(t.entries[i].NodeSelector) == 0 }) != noEntry {
		f.avoid = t.selectedNodes
	}
	if !w.Verdict.Capped {
		f.closed = w.Verdict.Full
		// An entry that is alone and has no selector keeps nobody from any node.
		f.only = w.Verdict.Entries.where(func(i int) bool {
			return len(t.entries[i].NodeSelector) > 0 || t.entries.about(t.entries[i].Resource) != EntrySet(0).with(i)
		})
	}
	return f
}

// OwnedByOthers returns the nodes that a waiter whose guarantee is for any nodes takes only if no others will do. Another guarantee
// is for just those, and could not reclaim them from it.
func (f Fence) OwnedByOthers() sets.Set[string] { return f.avoid }

// HasGuarantee reports whether the waiter's Team is guaranteed something, whether or not the waiter is within that.
func (f Fence) HasGuarantee() bool {
	return slices.ContainsFunc(f.entries, func(e Entry) bool { return e.Guaranteed > 0 })
}

// ClosesNodes reports whether the fence may keep some pod from some node.
func (f Fence) ClosesNodes() bool { return f.only|f.closed != 0 }

// Guaranteed returns the entries to whose nodes the waiter is kept for its guarantee.
func (f Fence) Guaranteed() EntrySet { return f.only }

// Wider returns the fence that is left if the waiter does without its guarantee. If it counts on none, that closes no node,
// and the waiter may spread over several ceilings.
func (f Fence) Wider() Fence {
	if f.only == 0 {
		f.closed = 0
	}
	f.only = 0
	return f
}

// For returns the fence's test of nodes for one pod, or nil if all are open to it. The test says why a node is closed, or returns "".
func (f Fence) For(pod *corev1.Pod) func(*corev1.Node) string {
	if !f.ClosesNodes() {
		return nil
	}
	asked := RequestedBy(pod)
	// The pods of one shape must get the same answer, whichever of them stands for a claim that they share.
	if len(pod.Spec.ResourceClaims) > 0 {
		for _, amounts := range f.claimed {
			asked = asked.AtLeast(amounts)
		}
	}
	fenced := slices.DeleteFunc(asked, func(a Amount) bool { return f.entries.about(a.Name)&(f.only|f.closed) == 0 })
	if len(fenced) == 0 {
		return nil
	}
	return func(node *corev1.Node) string {
		for _, amount := range fenced {
			entry := f.entries.on(amount.Name, node.Labels)
			switch {
			case f.closed.has(entry):
				return "node(s) would take the team past its max"
			case f.entries.about(amount.Name)&f.only != 0 && !f.only.has(entry):
				return "node(s) were outside the team's guarantee"
			}
		}
		return ""
	}
}

// Tally counts pods against the ceilings of a fence.
type Tally struct {
	fence Fence
	room  []int64
}

// Tally returns a count of no pods, or nil if there is no ceiling.
func (f Fence) Tally() *Tally {
	if len(f.room) == 0 {
		return nil
	}
	return &Tally{f, slices.Clone(f.room)}
}

// Add counts a pod on a node, and reports whether all so far are under the ceilings.
func (t *Tally) Add(pod types.UID, requested Amounts, node *corev1.Node) bool {
	for _, amount := range requested.Plus(t.fence.claimed[pod], 1) {
		if entry := t.fence.entries.on(amount.Name, node.Labels); entry != noEntry {
			t.room[entry] -= amount.Value
		}
	}
	return slices.Min(t.room) >= 0
}
