package placement

import (
	"context"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// decideAmongOptions starts the gang with the first of its options that fits now. If none does, it waits for the first that could.
func (p *Planner) decideAmongOptions(ctx context.Context, request *plan.Request) (*plan.Decision, error) {
	if len(request.Options) == 0 {
		return p.decide(ctx, request)
	}
	var refusal *plan.Decision
	for _, option := range request.Options {
		narrowed := *request
		narrowed.Root = option.Root
		d, err := p.decide(ctx, &narrowed)
		if err != nil || d.Action == plan.Start {
			return d, err
		}
		couldFit := d.Obstacle != plan.NeverFits
		switch {
		case option.OnlyNow:
		case refusal == nil, refusal.Obstacle == plan.NeverFits && couldFit:
			refusal = d
		}
	}
	// The wake filter knows of one option only.
	refusal.Filter = nil
	return refusal, nil
}
