// Package cycles runs a profile's plugins on the scheduler's snapshot, outside kube-scheduler's own loop. It is all that the planner
// sees of kube-scheduler.
package cycles

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/lru"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
)

// The sizes of a cluster's caches.
const (
	cachedShapes     = 1024
	cachedReductions = 16_384
)

// Cluster is the scheduler's picture of the nodes and their pods, and the profiles that read it.
// Except for the methods that say otherwise, it may only be used on the scheduling goroutine.
type Cluster struct {
	Budgets policylisters.PodDisruptionBudgetLister
	// Packs is the plugin's argument packDevices.
	Packs bool
	// Domains knows the plugin's argument topologyLevels.
	Domains   *domain.Index
	Devices   *dra.Devices
	NewClaims NewClaims

	cache        internalcache.Cache
	snapshot     *internalcache.Snapshot
	profiles     map[string]*Profile
	volumes      corelisters.PersistentVolumeLister
	volumeClaims corelisters.PersistentVolumeClaimLister
	// schedulePod is kube-scheduler's own choice of a node for one pod.
	schedulePod func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)

	// parsedShapes holds a PodInfo for each recent shape and namespace, because parsing a pod takes longer than filtering a node.
	parsedShapes *lru.Cache
	// reducedStandIns holds the last reduction of each node, by its name. An earlier one is not asked for again, and would keep its pods in memory.
	reducedStandIns *lru.Cache
}

// newCluster returns a cluster without a scheduler.
func newCluster() *Cluster {
	return &Cluster{
		Domains:         domain.NewIndex(nil),
		Devices:         &dra.Devices{},
		profiles:        map[string]*Profile{},
		parsedShapes:    lru.New(cachedShapes),
		reducedStandIns: lru.New(cachedReductions),
	}
}

// NewCluster must be called before the informers start, and before any part of sched is replaced.
// profiles are sched's, as they were completed.
func NewCluster(sched *scheduler.Scheduler, profiles []config.KubeSchedulerProfile) (*Cluster, error) {
	c := newCluster()
	c.cache = sched.Cache
	c.schedulePod = sched.SchedulePod
	for _, completed := range profiles {
		fw := sched.Profiles[completed.SchedulerName]
		snapshot, ok := fw.SnapshotSharedLister().(*internalcache.Snapshot)
		if !ok {
			return nil, fmt.Errorf("the scheduler's snapshot is a %T, on which members cannot be tried out", fw.SnapshotSharedLister())
		}
		c.snapshot = snapshot
		c.profiles[completed.SchedulerName] = newProfile(c, fw, completed)
		c.Budgets = fw.SharedInformerFactory().Policy().V1().PodDisruptionBudgets().Lister()
		core := fw.SharedInformerFactory().Core().V1()
		c.volumes = core.PersistentVolumes().Lister()
		c.volumeClaims = core.PersistentVolumeClaims().Lister()
		c.NewClaims = newNewClaims(fw.SharedInformerFactory())
	}
	if c.snapshot == nil {
		return nil, errors.New("the scheduler has no profile")
	}
	return c, nil
}

// Profile returns the profile with that scheduler name.
func (c *Cluster) Profile(name string) *Profile { return c.profiles[name] }

// ProfileOf returns the profile that pod names.
func (c *Cluster) ProfileOf(pod *corev1.Pod) *Profile { return c.profiles[pod.Spec.SchedulerName] }

// Refresh brings the snapshot up to date with the cache.
func (c *Cluster) Refresh(ctx context.Context) error {
	if err := c.cache.UpdateSnapshot(klog.FromContext(ctx), c.snapshot); err != nil {
		return fmt.Errorf("update the snapshot: %w", err)
	}
	return nil
}

// Nodes returns the snapshot's nodes.
func (c *Cluster) Nodes() []fwk.NodeInfo {
	nodes, _ := c.snapshot.List() // It cannot fail.
	return nodes
}

// Node returns one of the snapshot's nodes.
func (c *Cluster) Node(name string) (fwk.NodeInfo, bool) {
	node, err := c.snapshot.Get(name)
	return node, err == nil
}

// CachedNode returns a copy of a node as the cache has it now. It is safe for concurrent use.
func (c *Cluster) CachedNode(name string) (fwk.NodeInfo, bool) {
	node, err := c.cache.GetNode(name)
	return node, err == nil && node != nil && node.Node() != nil
}

// HasAntiAffinity reports whether some pod in the snapshot has a required anti-affinity.
func (c *Cluster) HasAntiAffinity() bool {
	nodes, _ := c.snapshot.HavePodsWithRequiredAntiAffinityList() // It cannot fail.
	return len(nodes) > 0
}

// Editor changes a cluster's snapshot. Each change returns the function that undoes it, and those must be
// called in reverse order before the scheduler's next cycle.
type Editor struct {
	snapshot *internalcache.Snapshot
	logger   klog.Logger
	copied   bool
}

// Edit returns an editor for the snapshot.
func (c *Cluster) Edit(ctx context.Context) *Editor {
	return &Editor{snapshot: c.snapshot, logger: klog.FromContext(ctx)}
}

// Copied reports whether the snapshot is a copy. Only then does adding a pod change its node's generation.
func (e *Editor) Copied() bool { return e.copied }

// Copy makes it possible to remove pods, at the cost of copying every node. Nodes must be fetched again after it.
func (e *Editor) Copy() (undo func() error, err error) {
	if err := e.snapshot.StartMutations(); err != nil {
		return nil, fmt.Errorf("copy the snapshot: %w", err)
	}
	e.copied = true
	return func() error {
		e.copied = false
		return e.snapshot.EndMutations()
	}, nil
}

// Add puts a pod on the node that it names.
func (e *Editor) Add(info PodInfo) (undo func() error, err error) {
	pod := info.Pod
	node := info.Pod.Spec.NodeName
	if e.copied {
		return func() error { return e.snapshot.RemovePod(e.logger, pod, node) }, e.snapshot.AddPod(info, node)
	}
	return func() error { return e.snapshot.ForgetPod(e.logger, pod) }, e.snapshot.AssumePod(info)
}

// Remove takes a pod off its node, in a snapshot that is a copy.
func (e *Editor) Remove(info fwk.PodInfo) (undo func() error, err error) {
	node := info.GetPod().Spec.NodeName
	return func() error { return e.snapshot.AddPod(info, node) }, e.snapshot.RemovePod(e.logger, info.GetPod(), node)
}
