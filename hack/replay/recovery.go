package main

import (
	"errors"
	"time"
)

// recovery says what an eviction costs a job. Both times are whole seconds.
type recovery struct {
	// checkpoint is the work between two checkpoints, or 0 if jobs make none.
	checkpoint time.Duration
	// restart is how long each run but the first takes to get going.
	restart time.Duration
}

func (r recovery) check() error {
	switch {
	case r.checkpoint < 0 || r.checkpoint%time.Second != 0:
		return errors.New("-checkpoint must be whole seconds, or 0 for never")
	case r.restart < 0 || r.restart%time.Second != 0:
		return errors.New("-restart must be whole seconds, and not negative")
	}
	return nil
}

// progress is how far a job has got.
type progress struct {
	// left is the work that it has not saved, and startUp what its next run takes before it gets to that.
	left, startUp seconds
	evictions     int
}

// nextRun returns how long the job takes from its next start.
func (p progress) nextRun() seconds { return p.startUp + p.left }

// after returns the progress of a job that is evicted after it has run for so long.
func (r recovery) after(p progress, ran seconds) progress {
	if interval := seconds(r.checkpoint / time.Second); interval > 0 {
		p.left -= max(ran-p.startUp, 0) / interval * interval
	}
	p.startUp = seconds(r.restart / time.Second)
	p.evictions++
	return p
}
