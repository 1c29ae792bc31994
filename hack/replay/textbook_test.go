package main

import (
	"slices"
	"testing"
)

func TestTextbookPolicies(t *testing.T) {
	for _, test := range []struct {
		name string
		// rows hold submit, duration, limit, pods and gpus.
		rows           []string
		fifo, backfill []seconds
	}{{
		name: "a job that is sure to end in time borrows reserved room",
		rows: []string{"0,100,100,1,8", "1,50,50,2,8", "2,10,98,1,8"},
		fifo: []seconds{0, 100, 150}, backfill: []seconds{0, 100, 2},
	}, {
		name: "its limit decides that, not its duration",
		rows: []string{"0,100,100,1,8", "1,50,50,2,8", "2,10,99,1,8"},
		fifo: []seconds{0, 100, 150}, backfill: []seconds{0, 100, 150},
	}, {
		name: "a job without a limit borrows nothing",
		rows: []string{"0,100,100,1,8", "1,50,50,2,8", "2,10,,1,8"},
		fifo: []seconds{0, 100, 150}, backfill: []seconds{0, 100, 150},
	}, {
		name: "a reservation that waits for a job without a limit is not lent",
		rows: []string{"0,100,,1,8", "1,50,50,2,8", "2,10,10,1,8"},
		fifo: []seconds{0, 100, 150}, backfill: []seconds{0, 100, 150},
	}, {
		name: "any job may run beside the reservation",
		rows: []string{"0,100,100,1,8", "0,500,500,1,4", "1,50,50,1,8", "2,900,,1,4"},
		fifo: []seconds{0, 0, 100, 100}, backfill: []seconds{0, 0, 100, 2},
	}, {
		name: "small pods share a node, and leave the other whole",
		rows: []string{"0,100,,1,4", "0,100,,2,2", "0,100,,1,8"},
		fifo: []seconds{0, 0, 0}, backfill: []seconds{0, 0, 0},
	}, {
		name: "a job ends at its limit, or at once if it has no duration",
		rows: []string{"0,100,40,2,8", "0,0,,2,8", "0,10,,2,8"},
		fifo: []seconds{0, 40, 40}, backfill: []seconds{0, 40, 40},
	}} {
		t.Run(test.name, func(t *testing.T) {
			jobs := traceOf(t, test.rows...)
			expectStarts(t, playFIFO(jobs), test.fifo)
			expectStarts(t, playBackfill(jobs), test.backfill)
		})
	}
}

func startsOf(o outcome) (starts []seconds) {
	for _, r := range o.runs {
		starts = append(starts, r.start)
	}
	return starts
}

func expectStarts(t *testing.T, got outcome, want []seconds) {
	t.Helper()
	if !slices.Equal(startsOf(got), want) {
		t.Errorf("%s starts the jobs at %v, want %v", got.policy, startsOf(got), want)
	}
}
