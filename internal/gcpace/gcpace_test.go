package gcpace

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const headroom = 64 << 20

func percentNow() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyASmallHeapGetsMoreRoomThanUsual(t *testing.T) {
	p := &Pacer{headroom: headroom}
	for live, want := range map[uint64]int{0: mostPercent, headroom / 100: mostPercent, headroom / 2: 200, headroom: usualPercent, 100 * headroom: usualPercent} {
		if got := p.percentFor(live); got != want {
			t.Errorf("a heap of %d bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}

func TestAGOGCInTheEnvironmentStands(t *testing.T) {
	const chosen = 120
	defer debug.SetGCPercent(debug.SetGCPercent(chosen))
	t.Setenv("GOGC", "120")
	p := Start(headroom)
	for _, tight := range []bool{true, false} {
		if p.SetTight(tight); percentNow() != chosen {
			t.Errorf("with tight set to %t, the heap may grow by %d%%", tight, percentNow())
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	p := Start(headroom)
	await := func(want uint64) {
		t.Helper()
		err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			runtime.GC()
			return percentNow() == want, nil
		})
		if err != nil {
			t.Fatalf("the heap may grow by %d%%, want %d%%", percentNow(), want)
		}
	}
	await(mostPercent)
	large := make([]byte, 2*headroom)
	await(usualPercent)
	p.SetTight(true)
	await(tightPercent)
	p.SetTight(false)
	await(usualPercent)
	runtime.KeepAlive(large)
	await(mostPercent)
}
