package podgroup

import (
	"testing"
	"time"
)

func TestWhenStatusIsDue(t *testing.T) {
	const tick = 100 * time.Millisecond
	for name, tc := range map[string]struct {
		changingFor, bindingFor time.Duration
		bindsPerTick, backlog   int
		want                    time.Duration
	}{
		"one change":            {want: time.Second},
		"a burst of changes":    {changingFor: 2 * time.Second, want: 3 * time.Second},
		"endless changes":       {changingFor: time.Hour, want: maxSettle},
		"a trickle of binds":    {bindingFor: time.Hour, bindsPerTick: 5, want: time.Second},
		"a rush of binds":       {bindingFor: 6 * time.Second, bindsPerTick: rushBinds, want: 6*time.Second + rushLull},
		"an endless rush":       {bindingFor: time.Hour, bindsPerTick: 50, want: maxYield},
		"a small backlog":       {backlog: rushBacklog - 1, want: time.Second},
		"a backlog, and no one": {backlog: rushBacklog, want: rushWarning},
	} {
		t.Run(name, func(t *testing.T) {
			p, start, key := newPacer(), time.Unix(1e9, 0), gangKey{}
			p.backlog(tc.backlog, start)
			for elapsed := time.Duration(0); elapsed < time.Minute; elapsed += tick {
				now := start.Add(elapsed)
				if elapsed <= tc.changingFor && p.change(key, now) != (elapsed == 0) {
					t.Fatal("only the first change should be queued")
				}
				for i := 0; i < tc.bindsPerTick && elapsed <= tc.bindingFor; i++ {
					p.bind(now)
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

func TestChangesThatWereNotWrittenAreFlushed(t *testing.T) {
	p, start, key := newPacer(), time.Unix(1e9, 0), gangKey{}
	p.change(key, start)
	taken, _ := p.take(key, start.Add(settleTime))
	if keys := p.drain(); len(keys) != 0 {
		t.Errorf("%d gangs are pending after the only one was taken", len(keys))
	}
	p.putBack(key, taken)
	if keys := p.drain(); len(keys) != 1 {
		t.Errorf("%d gangs are pending after one was put back", len(keys))
	}
}
