package podgroup

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

func TestMemoryDoesNotGrowWithTheNumbersInASpec(t *testing.T) {
	allocated := func(n int) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		play(t, fmt.Sprintf("group a %d; group b %[1]d; placeholder a b; repair %[1]d; gang g a b; "+
			"start a0 a1 b0; sync; fail a0; crash b0; sync; restart; start a2; sync", n))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	small := allocated(10)
	for _, n := range []int{gang.MaxMembers / 2, math.MaxInt32} {
		if large := allocated(n); large > 2*small {
			t.Errorf("with %d for each number %d bytes are allocated, and with 10 only %d", n, large, small)
		}
	}
}
