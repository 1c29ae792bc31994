package podgroup

import (
	"testing"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/burst"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

func TestWhenStatusIsDue(t *testing.T) {
	const tick = 100 * time.Millisecond
	for name, tc := range map[string]struct {
		changingFor, want time.Duration
	}{
		"one change":         {want: time.Second},
		"a burst of changes": {changingFor: 2 * time.Second, want: 3 * time.Second},
		"endless changes":    {changingFor: time.Hour, want: maxSettle},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPacer()
			start := time.Unix(1e9, 0)
			key := gang.Ref{}
			for elapsed := time.Duration(0); elapsed < time.Minute; elapsed += tick {
				now := start.Add(elapsed)
				if elapsed <= tc.changingFor && p.change(key, now) != (elapsed == 0) {
					t.Fatal("only the first change should be queued")
				}
				if _, wait := p.take(key, now); wait <= 0 {
					if elapsed != tc.want {
						t.Errorf("due after %v, want %v", elapsed, tc.want)
					}
					return
				}
			}
			t.Error("never due")
		})
	}
}

func TestStatusYieldsToABurstOfBindsForABoundedTime(t *testing.T) {
	for name, tc := range map[string]struct {
		gap, bindingFor, want time.Duration
	}{
		"a trickle":        {gap: 10 * burst.PerBind, bindingFor: time.Minute, want: settleTime},
		"a burst":          {gap: burst.PerBind / 10, bindingFor: 3 * time.Second, want: 3*time.Second + burst.MaxLull},
		"an endless burst": {gap: burst.PerBind / 10, bindingFor: time.Minute, want: burst.MaxYield},
	} {
		p := newPacer()
		start := time.Unix(1e9, 0)
		var elapsed time.Duration
		for ; elapsed < settleTime || p.yields(changes{first: start}, start.Add(elapsed)); elapsed += tc.gap {
			if elapsed <= tc.bindingFor {
				p.binds.NoteBind(start.Add(elapsed))
			}
		}
		if elapsed != tc.want {
			t.Errorf("%s: written after %v, want %v", name, elapsed, tc.want)
		}
	}
}

func TestChangesThatWereNotWrittenAreFlushed(t *testing.T) {
	p := newPacer()
	start := time.Unix(1e9, 0)
	key := gang.Ref{}
	p.change(key, start)
	taken, _ := p.take(key, start.Add(settleTime))
	if keys := p.takeAll(); len(keys) != 0 {
		t.Errorf("%d gangs are pending after the only one was taken", len(keys))
	}
	p.putBack(key, taken)
	if keys := p.takeAll(); len(keys) != 1 {
		t.Errorf("%d gangs are pending after one was put back", len(keys))
	}
}
