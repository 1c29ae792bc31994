package queue

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

func TestPositionsCountThoseAheadWhoShareANode(t *testing.T) {
	of := func(nodes ...string) plan.Pool { return plan.PoolOf(nodes, 1000) }
	var p pools
	line := []plan.Pool{of("a"), of("b"), of("a", "b"), of("c"), of("a"), {}, of("c"), of()}
	if got, want := p.positions(line), []int{1, 1, 3, 1, 3, 6, 3, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	line = nil
	for i := range maxPools + 1 {
		line = append(line, of(fmt.Sprint("node-", i)))
	}
	if got, want := p.positions(line)[maxPools-1:], []int{1, maxPools + 1}; !slices.Equal(got, want) {
		t.Errorf("at the limit: got %v, want %v", got, want)
	}
}
