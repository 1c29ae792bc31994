package testcluster

import (
	"context"
	"strings"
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
