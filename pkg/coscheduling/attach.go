package coscheduling

// This file holds everything that replaces a part of the scheduler. Whatever the compiler cannot
// check about those parts, attach checks at start-up.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/placement"
)

func isMember(pod *corev1.Pod) bool { return gang.GroupOf(pod) != "" }

// attach routes members through the engine. Plain pods take the paths that they always did.
func (e *engine) attach(sched *scheduler.Scheduler, profiles []config.KubeSchedulerProfile) (err error) {
	if e.podHandlers == 0 {
		return errors.New("the scheduler no longer adds its pod handler with AddEventHandler, so gangs would see no pods")
	}
	if e.planner, err = placement.New(sched, profiles); err != nil {
		return err
	}
	e.queue, e.profiles = sched.SchedulingQueue, maps.Clone(sched.Profiles)
	for name, fw := range e.profiles {
		if err := errors.Join(checkProfile(fw), e.hints.add(e.ctx, fw)); err != nil {
			return fmt.Errorf("profile %s: %w", name, err)
		}
		e.keepStockPreemptionOffGangs(fw)
		sched.Profiles[name] = &profile{Framework: fw, engine: e, preempts: placement.Preempts(fw)}
	}
	e.evictor = newEvictor(e, sched.Profiles[e.tickets.schedulerName])

	sched.SchedulingQueue = gate{sched.SchedulingQueue, e}
	sched.Cache = nodeRemovals{sched.Cache, e}
	pop, schedulePod, fail := sched.NextEntity, sched.SchedulePod, sched.FailureHandler
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) { return e.next(logger, pop) }
	sched.SchedulePod = func(ctx context.Context, fw framework.Framework, state fwk.CycleState, info *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		if e.commit != nil {
			return e.steer(ctx, state, info.Pod)
		}
		state.Write(rankKey, rankState(rankOf(info)))
		return schedulePod(ctx, fw, state, info)
	}
	sched.FailureHandler = func(ctx context.Context, fw framework.Framework, info *framework.QueuedPodInfo, status *fwk.Status, nominating *fwk.NominatingInfo, start time.Time) {
		if isMember(info.Pod) {
			e.returned(info.Pod, status)
		} else {
			fail(ctx, fw, info, status, nominating, start)
		}
	}
	go wait.UntilWithContext(e.ctx, e.tick, tickInterval)
	return nil
}

// checkProfile refuses a profile in which some hook of the plugin would not be called.
func checkProfile(fw framework.Framework) error {
	p := fw.ListPlugins()
	for _, set := range []config.PluginSet{p.PreEnqueue, p.QueueSort, p.PreFilter, p.Filter, p.Reserve, p.Permit} {
		if !slices.ContainsFunc(set.Enabled, func(p config.Plugin) bool { return p.Name == configv1.PluginName }) {
			return fmt.Errorf("plugin %s must be enabled under multiPoint and disabled nowhere; start from config/scheduler.yaml", configv1.PluginName)
		}
	}
	return nil
}

// keepStockPreemptionOffGangs leaves members to the planner, which evicts gangs whole.
func (e *engine) keepStockPreemptionOffGangs(fw framework.Framework) {
	for _, plugin := range fw.EnqueueExtensions() {
		if stock, ok := plugin.(*defaultpreemption.DefaultPreemption); ok {
			stock.IsEligiblePod = func(_ fwk.NodeInfo, victim preemption.Victim, _ *corev1.Pod) bool {
				return !slices.ContainsFunc(victim.Pods(), func(info fwk.PodInfo) (inGang bool) {
					if isMember(info.GetPod()) {
						e.read(func(s *gang.State) { inGang = s.InGang(info.GetPod().UID) })
					}
					return inGang
				})
			}
		}
	}
}

// gate keeps members out of the scheduler's queue, which would walk all of them on every bind, and
// shows the queue's events to the waiting gangs.
type gate struct {
	queue.SchedulingQueue
	engine *engine
}

func (g gate) Add(ctx context.Context, pod *corev1.Pod) {
	if !isMember(pod) {
		g.SchedulingQueue.Add(ctx, pod)
	}
}

func (g gate) Update(ctx context.Context, old, pod *corev1.Pod) {
	if isMember(old) != isMember(pod) {
		g.Delete(klog.FromContext(ctx), old)
	}
	if !isMember(pod) {
		g.SchedulingQueue.Update(ctx, old, pod)
	}
}

// AddUnschedulablePodIfNotPresent drops a pod that ended during its cycle. The scheduler counts on
// its lister to hide such a pod, and ours does not.
func (g gate) AddUnschedulablePodIfNotPresent(logger klog.Logger, info *framework.QueuedPodInfo, cycle int64) error {
	if gang.Terminal(info.Pod) {
		g.Done(info.Pod.UID)
		return nil
	}
	return g.SchedulingQueue.AddUnschedulablePodIfNotPresent(logger, info, cycle)
}

// MoveAllToActiveOrBackoffQueue wakes gangs first, or a later plain pod would get to the room before them.
func (g gate) MoveAllToActiveOrBackoffQueue(logger klog.Logger, kind fwk.ClusterEvent, old, obj any, check queue.PreEnqueueCheck) {
	if kind != nodeDelete {
		g.engine.observe(event{kind, old, obj})
	}
	g.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, kind, old, obj, check)
}

// nodeRemovals announces a deleted node once the cache has dropped it. The scheduler announces it before.
type nodeRemovals struct {
	internalcache.Cache
	engine *engine
}

func (c nodeRemovals) RemoveNode(logger klog.Logger, node *corev1.Node) error {
	defer c.engine.observe(event{nodeDelete, node, nil})
	return c.Cache.RemoveNode(logger, node)
}

// profile changes what the scheduler does around the plugins, for members.
type profile struct {
	framework.Framework
	engine   *engine
	preempts bool
}

// WillWaitOnPermit is false for members: their wait is too short to be worth a nominatedNodeName.
func (p *profile) WillWaitOnPermit(ctx context.Context, pod *corev1.Pod) bool {
	return !isMember(pod) && p.Framework.WillWaitOnPermit(ctx, pod)
}

func (p *profile) RunBindPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	if isMember(pod) {
		defer p.engine.outbox.beginBind()()
	}
	return p.Framework.RunBindPlugins(ctx, state, pod, node)
}

func (p *profile) EventRecorder() events.EventRecorderLogger {
	return recorder{p.Framework.EventRecorder(), p.engine.outbox, p.ProfileName()}
}

// RunPostFilterPlugins gives the planner the first word if a plain pod could evict a gang.
func (p *profile) RunPostFilterPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if isMember(pod) {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	if p.preempts && gang.MayPreempt(pod) {
		if node, err := p.engine.preemptFor(ctx, state, pod); err != nil {
			return nil, fwk.AsStatus(err)
		} else if node != "" {
			return framework.NewPostFilterResultWithNominatedNode(node), nil
		}
	}
	return p.Framework.RunPostFilterPlugins(ctx, state, pod, statuses)
}
