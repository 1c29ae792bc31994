package coscheduling

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// plainPods is the part of the engine that follows the cycles of pods which are no members.
type plainPods struct {
	scheduler *host.Scheduler
	rules     *rules
}

func (p *plainPods) Placed(pod *corev1.Pod, placement queue.Placement) {
	p.rules.Apply(func(now time.Time) { p.rules.loop.Placed(pod, placement, now) })
}

func (p *plainPods) Closes(pod *corev1.Pod, claim *queue.Claim, node string) string {
	return read(p.rules, func(q *queue.Queue) string { return q.PlainPods.Closes(pod, claim, node, time.Now()) })
}

func (p *plainPods) NotBound(pod *corev1.Pod, waitsFor *plan.Pool, nominated bool) {
	p.rules.apply(func(q *queue.Queue, now time.Time) { q.PlainPods.NotBound(pod.UID, waitsFor, nominated, now) })
}

// Preempt evicts for a plain pod, as for a gang of one.
func (p *plainPods) Preempt(ctx context.Context, pod *corev1.Pod, claim *queue.Claim) (string, error) {
	request := read(p.rules, func(q *queue.Queue) *plan.Request { return p.requestOf(q, pod, claim) })
	if request == nil {
		return "", nil
	}
	answer, err := p.rules.planner.Preempt(ctx, request)
	p.rules.apply(func(q *queue.Queue, now time.Time) { q.Evictions.ForPlainPod(request.Gang, answer.Victims, now) })
	if !answer.RetryAt.IsZero() {
		p.scheduler.Queue.ActivateAt(pod, answer.RetryAt)
	}
	return answer.Node, err
}

// requestOf returns what to ask the planner, or nil if the choice of the pod's victims is left to kube-scheduler.
func (p *plainPods) requestOf(q *queue.Queue, pod *corev1.Pod, claim *queue.Claim) *plan.Request {
	claimant := hold.Claimant{Gang: gang.PodID(pod), Key: claim.Key}
	toEvict := q.PlainPods.RightsOf(claim.Key)
	if !p.choosesVictims(q, pod, &toEvict) {
		return nil
	}
	holds := q.Holds()
	others, _ := holds.Against(claimant)
	return &plan.Request{
		Claimant:  claimant,
		Root:      &plan.Part{Members: []plan.Candidate{{Pod: pod, Shape: gang.ShapeOf(pod)}}},
		Fence:     claim.Fence,
		Stay:      claim.Stay,
		Others:    others,
		Ranking:   holds.Ranking,
		Rights:    toEvict,
		Occupants: q.Occupants(),
		Now:       time.Now(),
		Budget:    newBudget(),
	}
}

// choosesVictims reports whether the planner has to look for a plain pod's victims. Only kube-scheduler's own preemption
// asks extenders, so it gets the choice if one of them wants a say and no member or DRA device is involved.
func (p *plainPods) choosesVictims(q *queue.Queue, pod *corev1.Pod, toEvict *rights.ToEvict) bool {
	usesDevices := p.scheduler.Cluster.Devices.UsedBy(pod)
	switch {
	case usesDevices && q.Quotas.RefuseClaimsOf(pod):
		return false
	case !toEvict.Any():
		// A victim that has gone leaves its devices a moment later.
		return usesDevices && pod.Status.NominatedNodeName != ""
	}
	return usesDevices || !p.scheduler.ExtenderPreempts() || q.Occupants().MatterTo(toEvict.ByPriority)
}

func (p *plainPods) ChoseVictim(preemptor gang.ID, victim *corev1.Pod) {
	p.rules.apply(func(q *queue.Queue, now time.Time) { q.Evictions.ForPlainPod(preemptor, []*corev1.Pod{victim}, now) })
}
