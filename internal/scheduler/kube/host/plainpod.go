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
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cyclestate"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// claimState is a plain pod's place in the order, during its cycle.
type claimState struct {
	queue.Claim
	evictsNobody bool
}

func (s *claimState) Clone() fwk.StateData { return s }

// schedulePlainPod finds a node for a plain pod. It leaves the nodes of its guarantee only if they have no room.
func (s *Scheduler) schedulePlainPod(ctx context.Context, fw framework.Framework, state fwk.CycleState, info *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
	if mistake := workload.MistakeOf(info.Pod); mistake != "" && info.Attempts <= 1 {
		fw.EventRecorder().Eventf(info.Pod, nil, corev1.EventTypeWarning, workload.ReasonNotAGang, "Scheduling", "%s", mistake)
	}
	claim := &claimState{Claim: s.claim, evictsNobody: s.claim.Behind || s.claim.HasEvicted}
	state.Write(claimKey, claim)
	if claim.Capped {
		return scheduler.ScheduleResult{}, atCeiling(&framework.FitError{Pod: info.Pod, Diagnosis: framework.Diagnosis{NodeToStatus: framework.NewDefaultNodeToStatus()}}, claim)
	}
	search := &plainSearch{scheduler: s, ctx: ctx, fw: fw, state: state, info: info, stay: claim.Stay, now: time.Now()}
	draplugin.BeginPlain(state, search.heldDevices)
	fence := claim.Fence.For(info.Pod)
	// Preferences do not read a pod's shape.
	alone := plan.Request{Root: &plan.Part{Members: []plan.Candidate{{Pod: info.Pod}}}, Fence: claim.Fence, Stay: claim.Stay}
	for preferences := alone.Preferences(); len(preferences) > 0; preferences = preferences[:len(preferences)-1] {
		if result, err := search.inside(cycles.AllOf(preferring(preferences), fence), claim.Key); err == nil {
			return result, nil
		}
	}
	result, err := search.inside(fence, claim.Key)
	refusal, refused := errors.AsType[*framework.FitError](err)
	if !refused {
		return result, err
	}
	if claim.Fence.Guaranteed() != 0 {
		if result, err := search.inside(claim.Fence.Wider().For(info.Pod), claim.WiderKey()); err == nil {
			return result, nil
		}
		// It evicts inside its guarantee, and the plugins' state has to be that of the refusal.
		return search.inside(fence, claim.Key)
	}
	isReserved := claim.Stay.ClosureFor(info.Pod) != nil
	if claim.Behind || (claim.Ceiling.Reason != "" && !isReserved && len(s.usableNodes(refusal, fence)) == 0) {
		return result, atCeiling(refusal, claim)
	}
	return result, err
}

// preferring returns a fence that closes the nodes which fail one of some tests.
func preferring(preferences []func(node string) bool) cycles.Fence {
	return func(node *corev1.Node) string {
		for _, prefers := range preferences {
			if !prefers(node.Name) {
				return "node(s) were avoided"
			}
		}
		return ""
	}
}

// plainSearch is the looks for a node in one cycle of a plain pod.
type plainSearch struct {
	scheduler *Scheduler
	ctx       context.Context
	fw        framework.Framework
	state     fwk.CycleState
	info      *framework.QueuedPodInfo
	stay      calendar.Stay
	now       time.Time
}

// inside looks for a node inside a fence. The pod borrows held room only if there is no other.
func (p *plainSearch) inside(fence cycles.Fence, key order.Key) (scheduler.ScheduleResult, error) {
	hooks := p.scheduler.hooks
	pod := p.info.Pod
	cycles.AllOf(p.stay.Fence(pod), fence).WriteTo(p.state)
	owner := hold.Claimant{Gang: gang.PodID(pod), Key: key}
	borrower := owner
	borrower.Pledge = hold.PledgeOf(p.stay.Limits.For(pod, p.now).Applied(pod), p.now)
	borrower.Guaranteed = key.Within()

	result, err := p.as(owner, borrower.EndsBy)
	if err == nil {
		hooks.Placed(pod, queue.Placement{Node: result.SuggestedHost, Claimant: owner})
	}
	if _, refused := errors.AsType[*framework.FitError](err); !refused {
		return result, err
	}
	if _, lent := hooks.Holds().Against(borrower); len(lent) == 0 {
		return result, err
	}
	result, err = p.as(borrower, borrower.EndsBy)
	if err == nil {
		holds, _ := cyclestate.Read[holdsState](p.state, holdsKey)
		_, lent := hold.Set(holds).AgainstOn(result.SuggestedHost, borrower)
		hooks.Placed(pod, queue.Placement{Node: result.SuggestedHost, Claimant: borrower, Lent: lent})
	}
	// Nobody is evicted for room that may no longer be lent by the time that they have gone.
	p.state.Write(claimantKey, claimantState(owner))
	return result, err
}

func (p *plainSearch) as(claimant hold.Claimant, endsBy time.Time) (scheduler.ScheduleResult, error) {
	s := p.scheduler
	packing := cycles.Packing{On: s.Cluster.Packs, Alone: true, EndsBy: endsBy, EndOf: func(pod *corev1.Pod) time.Time { return s.hooks.EndOf(pod, p.now) }}
	p.state.Write(claimantKey, claimantState(claimant))
	result, err := s.Cluster.Search(p.ctx, p.fw, p.state, p.info, s.Cluster.Nodes(), packing)
	if refusal, refused := errors.AsType[*framework.FitError](err); refused {
		p.nameReservations(&refusal.Diagnosis)
	}
	return result, err
}

// nameReservations is for the reserved nodes that another plugin has refused first. No pod's leaving would help there.
func (p *plainSearch) nameReservations(diagnosis *framework.Diagnosis) {
	fence := cycles.Fence(p.stay.Fence(p.info.Pod))
	if fence == nil {
		return
	}
	for _, info := range p.scheduler.Cluster.Nodes() {
		node := info.Node()
		if status := fence.Filter(node); status != nil && diagnosis.NodeToStatus.Get(node.Name).Code() == fwk.Unschedulable {
			diagnosis.NodeToStatus.Set(node.Name, status)
			diagnosis.AddPluginStatus(status)
		}
	}
}

// heldDevices returns the DRA devices that the current look must leave alone.
func (p *plainSearch) heldDevices() []hold.Device {
	claimant, _ := cyclestate.Read[claimantState](p.state, claimantKey)
	blocking, _ := p.scheduler.hooks.Holds().Against(hold.Claimant(claimant))
	return hold.DevicesOf(blocking)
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
	return new(plan.PoolOf(s.usableNodes(refusal, nil), len(s.Cluster.Nodes())))
}

// usableNodes returns the nodes inside a fence that could take a refused pod if enough pods left.
func (s *Scheduler) usableNodes(refusal *framework.FitError, fence cycles.Fence) (usable []string) {
	for _, info := range s.Cluster.Nodes() {
		node := info.Node()
		if refusal.Diagnosis.NodeToStatus.Get(node.Name).Code() != fwk.UnschedulableAndUnresolvable && fence.Filter(node) == nil {
			usable = append(usable, node.Name)
		}
	}
	return usable
}
