package kubesched

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/domain"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/hold"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// Scheduler is a kube-scheduler whose members go through [Hooks]. Plain pods take the paths that they always did.
type Scheduler struct {
	// Args are the plugin's arguments, and Profiles the scheduler names.
	Args      *configv1.LockstepArgs
	Profiles  sets.Set[string]
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory
	Cluster   *Cluster
	// These are set by Attach.
	Queue *PodQueue
	Hints *Hints

	sched             *scheduler.Scheduler
	completedProfiles []config.KubeSchedulerProfile
	hooks             Hooks
	pods              *podFeed
	devices           *devices
	// stopping is set once nothing more is to be scheduled.
	stopping atomic.Bool

	// These belong to the scheduling goroutine.
	leading bool
	commit  *Commit
}

// New builds the scheduler that c describes, with the Lockstep plugin and any others built in. It replaces c's informers.
func New(ctx context.Context, c *appconfig.Config, plugins ...app.Option) (*Scheduler, error) {
	cfg := &c.ComponentConfig
	args, profileNames, err := readProfiles(cfg.Profiles)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{Args: args, Profiles: profileNames, Client: c.Client, pods: &podFeed{}}
	s.Informers = s.pods.newInformerFactory(c.Client)
	c.InformerFactory = s.Informers
	s.devices = newDevices(s.Informers)
	profiles := make([]config.KubeSchedulerProfile, len(cfg.Profiles))
	for i, profile := range cfg.Profiles {
		profiles[i] = renamePlugin(profile, names.DynamicResources, DynamicResources)
	}

	registry := frameworkruntime.Registry{configv1.PluginName: func(_ context.Context, _ runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
		return &plugin{scheduler: s, handle: h}, nil
	}, DynamicResources: s.newDevicePlugin}
	for _, register := range plugins {
		if err := register(registry); err != nil {
			return nil, err
		}
	}
	s.sched, err = scheduler.New(ctx, c.Client, c.InformerFactory, c.DynInformerFactory, c.EventBroadcaster.NewRecorder,
		scheduler.WithFrameworkOutOfTreeRegistry(registry),
		scheduler.WithBuildFrameworkCapturer(func(p config.KubeSchedulerProfile) {
			s.completedProfiles = append(s.completedProfiles, renamePlugin(p, DynamicResources, names.DynamicResources))
		}),
		scheduler.WithComponentConfigVersion(cfg.APIVersion),
		scheduler.WithExtenders(cfg.Extenders...),
		scheduler.WithKubeConfig(c.KubeConfig),
		scheduler.WithParallelism(cfg.Parallelism),
		scheduler.WithPercentageOfNodesToScore(cfg.PercentageOfNodesToScore),
		scheduler.WithPodInitialBackoffSeconds(cfg.PodInitialBackoffSeconds),
		scheduler.WithPodMaxBackoffSeconds(cfg.PodMaxBackoffSeconds),
		scheduler.WithPodMaxInUnschedulablePodsDuration(c.PodMaxInUnschedulablePodsDuration),
		scheduler.WithProfiles(profiles...))
	if err != nil {
		return nil, err
	}
	for name, fw := range s.sched.Profiles {
		if err := checkPlugins(fw.ListPlugins()); err != nil {
			return nil, fmt.Errorf("profile %s: %w", name, err)
		}
	}
	if s.Cluster, err = NewCluster(s.sched, s.completedProfiles); err != nil {
		return nil, err
	}
	s.Cluster.Packs = *args.PackDevices
	s.Cluster.Domains = domain.NewAtlas(*args.TopologyLevels)
	s.Cluster.devices = s.devices
	return s, nil
}

// checkPlugins refuses a profile in which some hook of the plugin would not be called.
func checkPlugins(p *config.Plugins) error {
	for _, set := range []config.PluginSet{p.PreEnqueue, p.QueueSort, p.PreFilter, p.Filter, p.Reserve, p.Permit} {
		if !namesOf(set).Has(configv1.PluginName) {
			return fmt.Errorf("plugin %s must be enabled under multiPoint and disabled nowhere; start from config/scheduler.yaml", configv1.PluginName)
		}
	}
	return nil
}

// Attach replaces the parts of the scheduler that members pass through. It must be called before the informers start.
func (s *Scheduler) Attach(ctx context.Context, hooks Hooks) (err error) {
	sched := s.sched
	s.hooks = hooks
	s.Queue = newPodQueue(ctx, sched.SchedulingQueue)
	if s.Hints, err = newHints(ctx, sched.Profiles); err != nil {
		return err
	}
	nodes := &countedNodes{Cache: sched.Cache, supply: s.devices.supply, nodes: map[string]countedNode{}}
	if err := errors.Join(s.pods.attach(hooks, s.devices.users), s.observeNamespaces(), s.countDevices(ctx, nodes)); err != nil {
		return err
	}
	for name, fw := range maps.Clone(sched.Profiles) {
		s.restrictStockPreemption(fw)
		sched.Profiles[name] = &memberFramework{
			Framework: fw, hooks: hooks, preempts: s.Cluster.profiles[name].Preempts, slowPreBinds: namesOf(fw.ListPlugins().PreBind).Delete(DynamicResources),
			rejections: &s.Cluster.rejections, pods: s.Cluster.pods,
		}
	}
	sched.SchedulingQueue = memberGate{sched.SchedulingQueue, hooks, s.devices.users}
	sched.Cache = assumedMembers{nodeRemovals{nodes, hooks}, s}

	pop := sched.NextEntity
	handleFailure := sched.FailureHandler
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) { return s.next(ctx, logger, pop) }
	sched.SchedulePod = func(ctx context.Context, fw framework.Framework, state fwk.CycleState, info *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		if s.commit != nil {
			return s.commit.confirmPlannedNode(ctx, state, info.Pod)
		}
		return s.schedulePlainPod(ctx, fw, state, info)
	}
	sched.FailureHandler = func(ctx context.Context, fw framework.Framework, info *framework.QueuedPodInfo, status *fwk.Status, nominating *fwk.NominatingInfo, start time.Time) {
		if source.IsMember(info.Pod) {
			hooks.Returned(info.Pod, status)
		} else {
			_, noRoom := errors.AsType[*framework.FitError](status.AsError())
			hooks.NotBound(info.Pod, noRoom, precedenceOf(info).Since)
			handleFailure(ctx, fw, info, status, nominating, start)
		}
	}
	return nil
}

// schedulePlainPod finds a node for a plain pod. It borrows held room only if there is no other.
func (s *Scheduler) schedulePlainPod(ctx context.Context, fw framework.Framework, state fwk.CycleState, info *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
	if mistake := workload.MistakeOf(info.Pod); mistake != "" && info.Attempts <= 1 {
		fw.EventRecorder().Eventf(info.Pod, nil, corev1.EventTypeWarning, workload.ReasonNotAGang, "Scheduling", "%s", mistake)
	}
	now := time.Now()
	borrower := hold.Claimant{Gang: gang.PodRef(info.Pod), Precedence: precedenceOf(info), Pledge: hold.PledgeOf(info.Pod, now)}
	owner := hold.Claimant{Gang: borrower.Gang, Precedence: borrower.Precedence}
	packing := Packing{On: s.Cluster.Packs, Alone: true, EndsBy: borrower.EndsBy, EndOf: func(pod *corev1.Pod) time.Time { return s.hooks.EndOf(pod, now) }}
	search := func(claimant hold.Claimant) (scheduler.ScheduleResult, error) {
		state.Write(claimantKey, claimantState(claimant))
		return s.Cluster.search(ctx, fw, state, info, s.Cluster.Nodes(), packing)
	}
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
		holds, _ := stored[holdsState](state, holdsKey)
		_, lent := hold.View(holds).AgainstOn(result.SuggestedHost, borrower)
		s.hooks.Placed(info.Pod, borrower.Pledge, lent)
	}
	// Nobody is evicted for room that may no longer be lent by the time that they have gone.
	state.Write(claimantKey, claimantState(owner))
	return result, err
}

// next returns the pod for the scheduler's next cycle: a member of the commit that is under way, or
// else a plain pod. Gangs are attempted in between, as their tickets come up.
func (s *Scheduler) next(ctx context.Context, logger klog.Logger, pop func(klog.Logger) (framework.QueuedEntityInfo, error)) (framework.QueuedEntityInfo, error) {
	if !s.leading {
		if err := s.hooks.Lead(); err != nil {
			return nil, err
		}
		s.leading = true
	}
	for {
		if member := s.nextMember(); member != nil {
			return member, nil
		}
		s.Queue.resumeTickets()
		entity, err := pop(logger)
		if s.stopping.Load() {
			<-ctx.Done()
			return nil, nil //nolint:nilnil // This is how the scheduler's queue says that it is closed.
		}
		info, ok := entity.(*framework.QueuedPodInfo)
		if !ok || info == nil || info.Pod == nil {
			return entity, err
		}
		if !isTicket(info.Pod) {
			countDevices(s.devices.users, info)
			return info, err
		}
		valid := s.Queue.redeem(info.Pod)
		if valid {
			s.commit = s.hooks.AttemptGang()
		}
	}
}

// nextMember returns the next member of the commit. After the last, or after one has failed, it ends the commit and returns nil.
func (s *Scheduler) nextMember() *framework.QueuedPodInfo {
	if s.commit == nil {
		return nil
	}
	member := s.commit.advance()
	if member == nil {
		s.commit = nil
	}
	return member
}

// ExtenderPreempts reports whether some extender wants a say in the choice of victims.
func (s *Scheduler) ExtenderPreempts() bool {
	return slices.ContainsFunc(s.sched.Extenders, fwk.Extender.SupportsPreemption)
}

// Upstream returns kube-scheduler itself, for tests that run its cycles or fill its cache.
func (s *Scheduler) Upstream() *scheduler.Scheduler { return s.sched }

// Synced are done once the hooks have been shown every pod that existed at the start, and all devices are counted.
func (s *Scheduler) Synced() []cache.DoneChecker {
	return append(slices.Clone(s.devices.synced), s.pods.registration.HasSyncedChecker())
}

// WithoutPodEvents calls f while no pod event is between the hooks and the scheduler's cache,
// so that f finds each such event in both or in neither.
func (s *Scheduler) WithoutPodEvents(f func()) {
	s.pods.snapshotMu.Lock()
	defer s.pods.snapshotMu.Unlock()
	f()
}
