package host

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
	"k8s.io/apimachinery/pkg/types"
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
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/feed"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// Scheduler is a kube-scheduler whose members go through [Hooks]. Plain pods take the paths that they always did.
type Scheduler struct {
	// Args are the plugin's arguments, and Profiles the scheduler names.
	Args      *configv1.LockstepArgs
	Profiles  sets.Set[string]
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory
	Cluster   *cycles.Cluster
	Pods      *feed.Pods
	Claims    dra.Releaser
	// CompletedProfiles are the profiles with their defaults.
	CompletedProfiles []config.KubeSchedulerProfile
	// Lease is that of the leader election, or nil if there is none.
	Lease *types.NamespacedName
	// ToleratesDevices is set if the API server has the admission plugin ExtendedResourceToleration on.
	ToleratesDevices bool
	// These are set by Attach.
	Queue *PodQueue
	Hints *hints.Hints

	sched         *scheduler.Scheduler
	profiles      map[string]*profile
	hooks         Hooks
	keys          *sortKeys
	devicesSynced []cache.DoneChecker
	// stopping is set once nothing more is to be scheduled.
	stopping atomic.Bool
	snapshot snapshotKeeper

	// These belong to the scheduling goroutine.
	leading bool
	// popped is a plain pod that has left the queue, and waits for the gangs that go before it. claim is that of the last such pod.
	popped *framework.QueuedPodInfo
	claim  queue.Claim
}

// New builds the scheduler that c describes, with the Lockstep plugin and any others built in. It replaces c's informers.
func New(ctx context.Context, c *appconfig.Config, plugins ...app.Option) (*Scheduler, error) {
	cfg := &c.ComponentConfig
	args, profileNames, err := readProfiles(cfg.Profiles)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{Args: args, Profiles: profileNames, Client: c.Client, Pods: &feed.Pods{}, keys: newSortKeys()}
	if election := cfg.LeaderElection; election.LeaderElect {
		s.Lease = &types.NamespacedName{Namespace: election.ResourceNamespace, Name: election.ResourceName}
	}
	s.Informers = s.Pods.NewInformerFactory(c.Client)
	c.InformerFactory = s.Informers
	devices := dra.NewDevices(s.Informers)
	s.Claims = dra.NewReleaser(s.Client, devices)
	profiles := make([]config.KubeSchedulerProfile, len(cfg.Profiles))
	for i, profile := range cfg.Profiles {
		profiles[i] = draplugin.Install(profile)
	}

	registry := frameworkruntime.Registry{configv1.PluginName: func(_ context.Context, _ runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
		return &plugin{scheduler: s, handle: h}, nil
	}, draplugin.Name: draplugin.Factory(devices)}
	for _, register := range plugins {
		if err := register(registry); err != nil {
			return nil, err
		}
	}
	s.sched, err = scheduler.New(ctx, c.Client, c.InformerFactory, c.DynInformerFactory, c.EventBroadcaster.NewRecorder,
		scheduler.WithFrameworkOutOfTreeRegistry(registry),
		scheduler.WithBuildFrameworkCapturer(func(p config.KubeSchedulerProfile) {
			s.CompletedProfiles = append(s.CompletedProfiles, draplugin.Uninstall(p))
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
	if s.Cluster, err = cycles.NewCluster(s.sched, s.CompletedProfiles); err != nil {
		return nil, err
	}
	s.Cluster.Packs = *args.PackDevices
	s.Cluster.Domains = domain.NewIndex(args.TopologyLevels)
	s.Cluster.Devices = devices
	return s, nil
}

// Attach replaces parts of the scheduler with ones that call hooks. It must be called before the informers start.
func (s *Scheduler) Attach(ctx context.Context, hooks Hooks) (err error) {
	sched := s.sched
	s.hooks = hooks
	s.Queue = newPodQueue(ctx, sched.SchedulingQueue, s.keys)
	if s.Hints, err = hints.New(ctx, sched.Profiles); err != nil {
		return err
	}
	devices := s.Cluster.Devices
	if err := errors.Join(s.Pods.Attach(hooks, devices.Users), s.observeNamespaces()); err != nil {
		return err
	}
	nodes := feed.NewNodes(sched.Cache, devices.Supply, hooks)
	s.devicesSynced, err = feed.CountDevices(ctx, s.Informers, nodes, s.Pods, func(event hints.ClusterEvent) {
		sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(klog.FromContext(ctx), event.Type, event.Old, event.New, nil)
	})
	if err != nil {
		return err
	}
	s.profiles = map[string]*profile{}
	for name, fw := range maps.Clone(sched.Profiles) {
		s.restrictStockPreemption(fw)
		s.profiles[name] = &profile{
			Framework:    fw,
			hooks:        hooks,
			pods:         s.Informers.Core().V1().Pods().Lister(),
			preempts:     s.Cluster.Profile(name).Preempts,
			slowPreBinds: cycles.NamesOf(fw.ListPlugins().PreBind).Delete(draplugin.Name),
		}
		sched.Profiles[name] = s.profiles[name]
	}
	sched.SchedulingQueue = memberGate{sched.SchedulingQueue, hooks, devices.Users, s.keys}
	sched.Cache = nodeRemovals{nodes, hooks}

	pop := sched.NextEntity
	handleFailure := sched.FailureHandler
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) { return s.next(ctx, logger, pop) }
	sched.SchedulePod = s.schedulePlainPod
	sched.FailureHandler = func(ctx context.Context, fw framework.Framework, info *framework.QueuedPodInfo, status *fwk.Status, nominating *fwk.NominatingInfo, start time.Time) {
		hooks.NotBound(info.Pod, s.poolOfRefused(status), nominating != nil && nominating.NominatedNodeName != "")
		if ceiling := ceilingOf(status); ceiling != "" {
			s.waitAtCeiling(ctx, info, ceiling)
		} else {
			handleFailure(ctx, fw, info, status, nominating, start)
		}
	}
	return nil
}

// next returns the plain pod for the scheduler's next cycle. Gangs are attempted in between, as their tickets come up.
func (s *Scheduler) next(ctx context.Context, logger klog.Logger, pop func(klog.Logger) (framework.QueuedEntityInfo, error)) (framework.QueuedEntityInfo, error) {
	if !s.leading {
		if err := s.hooks.Lead(); err != nil {
			return nil, err
		}
		s.leading = true
		s.snapshot.start(ctx, s.Cluster)
	}
	for {
		if s.popped != nil && !s.stopping.Load() {
			if info := s.admitPopped(); info != nil {
				return info, nil
			}
			continue
		}
		s.Queue.resumeTickets()
		s.snapshot.lend()
		entity, err := pop(logger)
		s.snapshot.takeBack()
		if s.stopping.Load() {
			<-ctx.Done()
			return nil, nil //nolint:nilnil // This is how the scheduler's queue says that it is closed.
		}
		info, ok := entity.(*framework.QueuedPodInfo)
		if !ok || info == nil || info.Pod == nil {
			return entity, err
		}
		if !isTicket(info.Pod) {
			s.popped = info
			continue
		}
		valid := s.Queue.redeem(info.Pod)
		if valid {
			s.hooks.AttemptGang()
		}
	}
}

// admitPopped returns the plain pod that has left the queue if its turn has come. Otherwise it attempts the gang that goes before it.
func (s *Scheduler) admitPopped() *framework.QueuedPodInfo {
	info := s.popped
	s.claim = s.hooks.ClaimOf(info.Pod)
	if s.claim.GangIsAhead {
		s.hooks.AttemptGang()
		return nil
	}
	s.popped = nil
	s.keys.renew(info.Pod.UID, s.claim.Key)
	s.Queue.resumeTickets()
	countDevices(s.Cluster.Devices.Users, info)
	return info
}

// ExtenderPreempts reports whether some extender wants a say in the choice of victims.
func (s *Scheduler) ExtenderPreempts() bool {
	return slices.ContainsFunc(s.sched.Extenders, fwk.Extender.SupportsPreemption)
}

// Upstream returns kube-scheduler itself, for tests that run its cycles or fill its cache.
func (s *Scheduler) Upstream() *scheduler.Scheduler { return s.sched }

// Synced are done once the hooks have been shown every pod that existed at the start, and all devices are counted.
func (s *Scheduler) Synced() []cache.DoneChecker {
	return append(slices.Clone(s.devicesSynced), s.Pods.Synced())
}

// Stop ends scheduling. The binds that are under way go on.
func (s *Scheduler) Stop() { s.stopping.Store(true) }

// observeNamespaces announces changed labels, which the namespaceSelector of an affinity reads.
func (s *Scheduler) observeNamespaces() error {
	_, err := s.Informers.Core().V1().Namespaces().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(old, obj any) {
		before := old.(*corev1.Namespace)
		after := obj.(*corev1.Namespace)
		if !maps.Equal(before.Labels, after.Labels) {
			s.hooks.Observe(hints.NamespaceRelabelled(before, after))
		}
	}})
	return err
}
