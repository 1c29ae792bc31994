package fit

import "testing"

func TestOnlyRankingsOfDifferentPlansShareMemory(t *testing.T) {
	kept := NewKeptTables()
	rank := func() *scoredNode { return &append(kept.scratch.take(1), scoredNode{})[0] }
	first := rank()
	second := rank()
	if first == second {
		t.Error("a plan's second ranking overwrites its first")
	}
	kept.EndPlan()
	if next := rank(); next != first {
		t.Error("the next plan has allocated its ranking anew")
	}
}
