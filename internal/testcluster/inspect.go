package testcluster

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"
)

// ProfilingFlag opens a scheduler's /debug/pprof to Get.
const ProfilingFlag = "--authorization-always-allow-paths=/debug/pprof/*"

// PID returns the process's ID.
func (p *Process) PID() int {
	return p.cmd.Process.Pid
}

// Get reads a path from the listener that serves the component's metrics.
func (c *Component) Get(ctx context.Context, path string) ([]byte, error) {
	return c.cluster.fetch(ctx, strings.TrimSuffix(c.metricsURL, "/metrics")+path)
}

// Footprint is what an idle process holds on to.
type Footprint struct {
	Goroutines float64
	// HeapGoalMiB is about twice the heap that the last collection kept.
	HeapGoalMiB float64
}

// Footprint takes the least of several samples, to leave out what is only passing.
// With collect, which needs ProfilingFlag, it first has the garbage collected. An idle process does that only every two minutes.
func (c *Component) Footprint(ctx context.Context, collect bool) (Footprint, error) {
	least := Footprint{Goroutines: math.Inf(1), HeapGoalMiB: math.Inf(1)}
	// It takes two collections to empty a sync.Pool.
	for range 3 {
		if collect {
			if _, err := c.Get(ctx, "/debug/pprof/heap?gc=1"); err != nil {
				return least, fmt.Errorf("collect the garbage of %s: %w", c, err)
			}
		}
		time.Sleep(300 * time.Millisecond)
		families, err := c.Metrics(ctx)
		if err != nil {
			return least, err
		}
		least.Goroutines = min(least.Goroutines, families["go_goroutines"].GetMetric()[0].GetGauge().GetValue())
		least.HeapGoalMiB = min(least.HeapGoalMiB, families["go_memstats_next_gc_bytes"].GetMetric()[0].GetGauge().GetValue()/(1<<20))
	}
	return least, nil
}
