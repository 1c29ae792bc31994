package main

import (
	"testing"
	"time"
)

func TestWhatEvictionsLeaveOfAJob(t *testing.T) {
	usual := recovery{checkpoint: 30 * time.Minute, restart: 5 * time.Minute}
	for name, test := range map[string]struct {
		recovery recovery
		// runs are the minutes after which a job of 120 is evicted, and want is how many its next run takes.
		runs []seconds
		want seconds
	}{
		"before the first checkpoint":     {usual, []seconds{29}, 125},
		"at a checkpoint":                 {usual, []seconds{60}, 65},
		"a restart is no work":            {usual, []seconds{30, 34}, 95},
		"a checkpoint after a restart":    {usual, []seconds{30, 35}, 65},
		"during a long restart":           {recovery{checkpoint: time.Minute, restart: time.Hour}, []seconds{10, 1}, 170},
		"a job that makes no checkpoints": {recovery{}, []seconds{119}, 120},
	} {
		p := progress{left: 120 * minute}
		for _, ran := range test.runs {
			p = test.recovery.after(p, ran*minute)
		}
		if got := p.nextRun(); got != test.want*minute {
			t.Errorf("%s: the next run takes %d s, want %d minutes", name, got, test.want)
		}
	}
}
