package host

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// restrictStockPreemption is for kube-scheduler's own preemption, which chooses victims only where an extender has a say in that.
// Its victims are evicted like any other. It leaves members to the planner, which evicts gangs whole. It also leaves it the pods that a guarantee covers or that have run for less than
// minRunSeconds, and every preemptor that uses DRA devices, since only the planner knows that an earlier victim's are about to come free.
// It evicts no pod that would stop too late for the preemptor to end before a reservation.
func (s *Scheduler) restrictStockPreemption(fw framework.Framework) {
	hooks := s.hooks
	occupants := rights.Occupants{
		MinRun:  time.Duration(*s.Args.MinRunSeconds) * time.Second,
		MaxHold: time.Duration(*s.Args.MaxHoldSeconds) * time.Second,
	}
	spared := func(info fwk.PodInfo) bool {
		pod := info.GetPod()
		return hooks.LeftToPlanner(pod.UID) || occupants.Spares(pod, time.Now())
	}
	for _, plugin := range fw.EnqueueExtensions() {
		if stock, ok := plugin.(*defaultpreemption.DefaultPreemption); ok {
			stock.Executor.PreemptPod = func(_ context.Context, _ preemption.Candidate, by preemption.ExecutorPreemptor, victim *corev1.Pod, _ string) (bool, error) {
				hooks.ChoseVictim(gang.ID{Ref: gang.Ref{Kind: gang.KindPod, Namespace: by.GetNamespace(), Name: by.GetName()}, UID: by.UID()}, victim)
				return false, nil
			}
			stock.IsEligiblePod = func(node fwk.NodeInfo, victim preemption.Victim, preemptor *corev1.Pod) bool {
				stopsTooLate := func(info fwk.PodInfo) bool {
					stay := s.claim.Stay
					start := stay.From.Add(gang.TimeToStop(info.GetPod(), stay.From))
					return stay.At(start).Blocker(preemptor)(node.Node().Name) != nil
				}
				return !s.Cluster.Devices.UsedBy(preemptor) && !slices.ContainsFunc(victim.Pods(), spared) && !slices.ContainsFunc(victim.Pods(), stopsTooLate)
			}
		}
	}
}
