package placement

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Decide says whether the gang starts, and otherwise what it holds and whom it evicts.
// It holds and evicts inside its fence only. But it starts outside rather than wait or evict, if there is room there now.
func (p *Planner) Decide(ctx context.Context, request *plan.Request) (*plan.Decision, error) {
	d, err := p.decideUnderCeiling(ctx, request)
	if err != nil || request.Wider == nil || d.Action == plan.Start || d.Obstacle == plan.AwaitsVictims {
		return d, err
	}
	wider, err := p.decideUnderCeiling(ctx, request.Wider)
	if err != nil || wider.Action == plan.Start {
		wider.Wider = true
		return wider, err
	}
	d.Fenced = d.BlamesFence(&wider.Refusal)
	d.Reserved = d.Reserved || wider.Reserved
	if request.Fence.Guaranteed() != 0 {
		// The wake filter knows of the nodes inside the fence only.
		listenTo(d, wider.RefusedBy)
	}
	return d, nil
}

// decideUnderCeiling turns down room that would take the gang's team past a ceiling.
func (p *Planner) decideUnderCeiling(ctx context.Context, request *plan.Request) (*plan.Decision, error) {
	d, err := p.decideAroundReservations(ctx, request)
	if err != nil {
		return &plan.Decision{}, err
	}
	if p.staysUnderCeiling(request.Fence.Tally(), d.Slots) {
		return d, nil
	}
	// The end of a pod may make room under the ceiling, and a new node may have none.
	wakeup := plan.Wakeup{RefusedBy: []string{configv1.PluginName}, HintPods: []*corev1.Pod{d.Slots[0].Pod}}
	// So may a node that a reservation closes now.
	reserved := d.Reserved || len(p.blockersOf(request.Stay, visitorsOf(request), nil)) > 0
	return &plan.Decision{Refusal: plan.Refusal{PastCeiling: true, Reserved: reserved, Outlook: &plan.Outlook{}, Wakeup: wakeup}}, nil
}

func (p *Planner) staysUnderCeiling(tally *share.Tally, slots []plan.Slot) bool {
	if tally == nil {
		return true
	}
	byShape := map[gang.Shape]share.Amounts{}
	return !slices.ContainsFunc(slots, func(slot plan.Slot) bool {
		if _, known := byShape[slot.Shape]; !known || slot.HeldAs != "" {
			byShape[slot.Shape] = share.RequestedBy(slot.Pod)
		}
		node, _ := p.cluster.Node(slot.Node)
		return !tally.Add(slot.Pod.UID, byShape[slot.Shape], node.Node())
	})
}
