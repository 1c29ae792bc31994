package main

import (
	"context"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// replica is a place for a scheduler or a controller, with a proxy of its own. It restarts the process as a kubelet would.
type replica struct {
	name         string
	isController bool
	proxy        *testcluster.Proxy
	launch       func() (*testcluster.Component, error)
	report       *report

	current atomic.Pointer[incarnation]
}

type incarnation struct {
	*testcluster.Component

	// doomed is set before the soak ends the process.
	doomed atomic.Bool
	// renewed is when it last wrote the Lease, in Unix seconds.
	renewed atomic.Int64
	// footprint is that of the last measure.
	footprint *testcluster.Footprint
}

func (i *incarnation) leads() bool {
	return !i.doomed.Load() && time.Now().Unix()-i.renewed.Load() <= 3
}

// supervise kills the process when ctx ends, and returns once its log has been checked.
func (r *replica) supervise(ctx context.Context) {
	for ctx.Err() == nil {
		component, err := r.launch()
		if err != nil {
			r.report.fail(crashed, "start %s: %v", r.name, err)
			return
		}
		process := &incarnation{Component: component}
		r.current.Store(process)
		wasReady := process.Ready(ctx) == nil
		if _, err := process.WaitIndefinitely(ctx); err != nil {
			process.doomed.Store(true)
			process.Kill()
		}
		r.examine(process, wasReady)
		testcluster.Sleep(ctx, time.Second)
	}
}

var lostLease = regexp.MustCompile(`(?i)leader ?election lost`)

func (r *replica) examine(process *incarnation, wasReady bool) {
	output, _ := process.Log()
	switch err := process.Check(); {
	case err != nil:
		r.report.fail(crashed, "%v", err)
	case process.doomed.Load():
	case lostLease.MatchString(output) || !wasReady:
		r.report.tally("Exits during start-up, or on losing the Lease", 1)
	default:
		r.report.fail(crashed, "%s exited by itself", process)
	}
}

// measure takes the idle process's footprint. With compare, that must not have outgrown the last by more than pools and buffers do.
func (r *replica) measure(ctx context.Context, compare bool) error {
	process := r.current.Load()
	old := process.footprint
	now, err := process.Footprint(ctx, !r.isController)
	process.footprint = &now
	if err != nil || !compare || old == nil {
		return err
	}
	r.report.tally("Footprints compared", 1)
	if now.Goroutines > old.Goroutines+25 || now.HeapGoalMiB > old.HeapGoalMiB*1.5+16 {
		r.report.fail(growing, "%s, from %+v to %+v", process, *old, now)
	}
	return nil
}
