package coscheduling

import (
	"context"
	"time"

	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// planTime is how long a plan may go on trying other choices. Every other pod waits meanwhile.
const planTime = time.Second

// attempts is the part of the engine that plans, on the scheduling goroutine.
type attempts struct {
	ctx       context.Context
	logger    klog.Logger
	scheduler *host.Scheduler
	rules     *rules
	nodes     corelisters.NodeLister
	metrics   *metrics
}

// AttemptGang is one attempt, up to the release of its binds.
func (a *attempts) AttemptGang() {
	attempt := a.rules.loop.Plan(a.ctx)
	if attempt == nil {
		return
	}
	switch attempt.Act() {
	case loop.Committed:
		a.commit(attempt)
	case loop.Failed:
		a.logger.Error(attempt.Err, "Planning failed", "gang", attempt.Gang.Ref)
		a.metrics.attempts.WithLabelValues(resultError).Inc()
	case loop.Refused, loop.Voided:
		decision := attempt.Decision
		a.logger.V(2).Info("Gang does not fit", "gang", attempt.Gang.Ref, "why", decision.Message, "heldForOthers", len(attempt.Others), "victims", len(decision.Victims))
		a.metrics.attempts.WithLabelValues(resultUnschedulable).Inc()
	case loop.HandedOver, loop.Postponed, loop.Requeued:
	}
}

// newBudget returns the budget of a plan that begins now.
func newBudget() plan.Budget {
	deadline := time.Now().Add(planTime)
	return plan.Budget{OutOfTime: func() bool { return time.Now().After(deadline) }}
}
