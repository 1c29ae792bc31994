package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

// noRetry is a sleep that outlasts any trace.
const noRetry = 200 * 365 * 24 * time.Hour

// virtualHost is what the scheduler's loop runs in: one goroutine, on the trace's clock.
type virtualHost struct {
	timeline   *timeline
	cluster    *cycles.Cluster
	planner    *placement.Planner
	allRetries bool
}

// Apply leaves the effects to the driver, which takes them between two attempts.
func (h *virtualHost) Apply(change func(now time.Time)) { change(h.timeline.now.time()) }

func (h *virtualHost) ApplyOnSnapshot(ctx context.Context, change func(now time.Time)) error {
	err := h.cluster.Refresh(ctx)
	h.Apply(change)
	return err
}

// Decide lets a gang sleep until a cluster event or a deadline could help it, unless allRetries is set. The scheduler also plans it every
// five minutes, in case one was missed.
func (h *virtualHost) Decide(ctx context.Context, request *plan.Request) (*plan.Decision, error) {
	decision, err := h.planner.Decide(ctx, request)
	if err == nil && !h.allRetries {
		decision.RetryAfter = cmp.Or(decision.RetryAfter, noRetry)
	}
	return decision, err
}

func (*virtualHost) Store(_ context.Context, status report.Report) error {
	return fmt.Errorf("a replay has no API server to store the status of %s in", status.Gang)
}

// ActivateAhead finds no plain pods, because every job is a gang.
func (*virtualHost) ActivateAhead(order.Key) bool { return false }
