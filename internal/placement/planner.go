// Package placement finds where a whole gang fits, and who must leave if it does not.
//
// It tries members out on the scheduler's snapshot, with the profile's own plugins, and undoes
// everything before it returns. It must run on the scheduling goroutine; only a [Watch] need not.
package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/lru"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const (
	// keptRows bounds the tables that are kept from one plan to the next: 16 shapes on 5,000 nodes.
	keptRows = 80_000
	// keptTables bounds them on a small cluster.
	keptTables = 256
	// extenderRetry is how often a gang that an extender refused is tried. Extenders send no events.
	extenderRetry = 30 * time.Second
)

// Planner plans one gang at a time.
type Planner struct {
	cache    cache.Cache
	snapshot *cache.Snapshot
	profiles map[string]*profile
	budgets  policylisters.PodDisruptionBudgetLister
	// schedulePod is kube-scheduler's own choice of a node for one pod.
	schedulePod func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)
	tables      *lru.Cache
	lastCeiling *ceiling
}

// Miss is why a gang does not fit, and what could change that.
type Miss struct {
	gang.Miss
	// Watch is nil if any pod's end could.
	Watch *Watch
}

// New returns a planner that works with sched's cache, and with its profiles as they were completed.
// Call it before the informers start, and before anything in sched is wrapped.
func New(sched *scheduler.Scheduler, profiles []config.KubeSchedulerProfile) (*Planner, error) {
	p := &Planner{cache: sched.Cache, profiles: map[string]*profile{}, schedulePod: sched.SchedulePod, tables: lru.New(keptTables)}
	for _, completed := range profiles {
		name, fw := completed.SchedulerName, sched.Profiles[completed.SchedulerName]
		snapshot, ok := fw.SnapshotSharedLister().(*cache.Snapshot)
		if !ok {
			return nil, fmt.Errorf("the scheduler's snapshot is a %T, on which members cannot be tried out", fw.SnapshotSharedLister())
		}
		p.snapshot, p.profiles[name] = snapshot, newProfile(fw, completed)
		p.budgets = fw.SharedInformerFactory().Policy().V1().PodDisruptionBudgets().Lister()
	}
	if p.snapshot == nil {
		return nil, errors.New("the scheduler has no profile")
	}
	return p, nil
}

// Refresh brings the snapshot up to date.
func (p *Planner) Refresh(ctx context.Context) error {
	p.lastCeiling = nil
	if err := p.cache.UpdateSnapshot(klog.FromContext(ctx), p.snapshot); err != nil {
		return fmt.Errorf("update the snapshot: %w", err)
	}
	return nil
}

// Decide returns a slot for every member that the turn needs, or else the miss, with the room to
// hold and the pods to evict. occupants is called only if pods might have to leave.
func (p *Planner) Decide(ctx context.Context, turn *gang.Turn, occupants func() gang.Occupants) ([]gang.Slot, *Miss, error) {
	s := p.newSession(ctx, &turn.Request)
	if slots := s.plan(); slots != nil || s.err != nil {
		return slots, nil, s.err
	}
	closest := s.closest
	ceiling := s.ceiling()
	miss := gang.Miss{Message: closest.message, Awaits: slices.ContainsFunc(turn.Victims, p.onNode)}
	if !miss.Awaits && !closest.hopeless {
		if turn.MayPreempt && s.sample().preempts {
			miss.Slots, miss.Victims = s.preempt(occupants())
		}
		if miss.Slots == nil && reserves(turn, closest.fitted) {
			miss.Slots = s.drain(occupants())
		}
	}
	s.freeStuckClaim(closest)
	miss.Blockers, miss.Members = s.blockerNames(), s.witnesses()
	if s.blockers.Has(framework.ExtenderName) {
		miss.RetryAfter = extenderRetry
	}
	var watch *Watch
	// Until its last victim has gone, on whichever node, a gang evicts no more.
	if !miss.Awaits && len(miss.Victims) == 0 {
		watch = s.watch(turn, closest.fitted)
	}
	if p.lastCeiling = ceiling; ceiling != nil {
		ceiling.watch = watch
	}
	return nil, &Miss{miss, watch}, s.err
}

// reserves reports whether turn has room to hold. A gang that gathers holds free slots only.
func reserves(turn *gang.Turn, fitted int) bool {
	return turn.Reserve == gang.HoldAgeing || turn.Reserve == gang.HoldGathering && fitted > 0
}

// Preempt chooses a node and victims for a plain pod, which must respect the given holds.
// The node is "" if evicting would not help.
func (p *Planner) Preempt(ctx context.Context, pod *corev1.Pod, holds []gang.Hold, occupants gang.Occupants) (string, []*corev1.Pod, error) {
	s := p.newSession(ctx, &gang.Request{
		Rank: gang.Rank{Priority: gang.Priority(pod)}, Others: holds,
		Parts: []gang.Part{{Needed: []gang.Candidate{{Pod: pod, Shape: gang.ShapeOf(pod)}}}},
	})
	slots, victims := s.preempt(occupants)
	if slots == nil || s.err != nil {
		return "", nil, s.err
	}
	return slots[0].Node, victims, nil
}

// onNode reports whether the snapshot has a pod with pod's UID on pod's node.
func (p *Planner) onNode(pod *corev1.Pod) bool {
	node, err := p.snapshot.Get(pod.Spec.NodeName)
	return err == nil && Hosts(node, pod)
}

// Hosts reports whether a pod with pod's UID is on node.
func Hosts(node fwk.NodeInfo, pod *corev1.Pod) bool {
	return slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool { return info.GetPod().UID == pod.UID })
}

// plan places the request in the room that is free now. It returns nil if it does not fit.
func (s *session) plan() []gang.Slot {
	defer s.rollback(s.checkpoint())
	if s.sharesUnallocatedClaim() {
		return nil
	}
	s.assumeHolds()
	if !s.arrange(filling{s}, s.all) || !s.hasMinResources() {
		return nil
	}
	return slices.Clone(s.slots)
}
