package host

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cyclestate"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// schedulePlainPod finds a node for a plain pod. It borrows held room only if there is no other.
func (s *Scheduler) schedulePlainPod(ctx context.Context, fw framework.Framework, state fwk.CycleState, info *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
	if mistake := workload.MistakeOf(info.Pod); mistake != "" && info.Attempts <= 1 {
		fw.EventRecorder().Eventf(info.Pod, nil, corev1.EventTypeWarning, workload.ReasonNotAGang, "Scheduling", "%s", mistake)
	}
	now := time.Now()
	borrower := hold.Claimant{Gang: gang.PodID(info.Pod), Key: keyOf(info), Pledge: hold.PledgeOf(info.Pod, now)}
	owner := hold.Claimant{Gang: borrower.Gang, Key: borrower.Key}
	packing := cycles.Packing{On: s.Cluster.Packs, Alone: true, EndsBy: borrower.EndsBy, EndOf: func(pod *corev1.Pod) time.Time { return s.hooks.EndOf(pod, now) }}
	search := func(claimant hold.Claimant) (scheduler.ScheduleResult, error) {
		state.Write(claimantKey, claimantState(claimant))
		return s.Cluster.Search(ctx, fw, state, info, s.Cluster.Nodes(), packing)
	}
	draplugin.BeginPlain(state, func() []hold.Device {
		claimant, _ := cyclestate.Read[claimantState](state, claimantKey)
		blocking, _ := s.hooks.Holds().Against(hold.Claimant(claimant))
		return hold.DevicesOf(blocking)
	})
	result, err := search(owner)
	if err == nil {
		s.hooks.Placed(info.Pod, hold.Pledge{}, nil)
	}
	if _, refused := errors.AsType[*framework.FitError](err); !refused {
		return result, err
	}
	if _, lent := s.hooks.Holds().Against(borrower); len(lent) == 0 {
		return result, err
	}
	result, err = search(borrower)
	if err == nil {
		holds, _ := cyclestate.Read[holdsState](state, holdsKey)
		_, lent := hold.Set(holds).AgainstOn(result.SuggestedHost, borrower)
		s.hooks.Placed(info.Pod, borrower.Pledge, lent)
	}
	// Nobody is evicted for room that may no longer be lent by the time that they have gone.
	state.Write(claimantKey, claimantState(owner))
	return result, err
}

// poolOfRefused returns the nodes that could take a plain pod if enough pods left, or nil unless its cycle has failed for want of a node.
func (s *Scheduler) poolOfRefused(status *fwk.Status) *plan.Pool {
	refusal, refused := errors.AsType[*framework.FitError](status.AsError())
	if !refused {
		return nil
	}
	// kube-scheduler reports a rejection on the way to the bind as that of one node. That is on another goroutine, which must not read the snapshot.
	if refusal.NumAllNodes <= 1 {
		return &plan.Pool{}
	}
	var usable []string
	for _, node := range s.Cluster.Nodes() {
		if name := node.Node().Name; refusal.Diagnosis.NodeToStatus.Get(name).Code() != fwk.UnschedulableAndUnresolvable {
			usable = append(usable, name)
		}
	}
	return new(plan.PoolOf(usable, len(s.Cluster.Nodes())))
}
