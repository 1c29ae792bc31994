// Package placement finds where a whole gang fits, and who must leave if it does not. It tries members out on
// the scheduler's snapshot, with the profile's own plugins, and undoes everything before it returns.
package placement

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/segment"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/vacate"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/wakeup"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// extenderRetry is how often a gang that an extender refused is tried. Extenders send no cluster events.
const extenderRetry = 30 * time.Second

// Planner plans one gang at a time, on the scheduling goroutine.
type Planner struct {
	cluster *cycles.Cluster
	tables  *fit.TableCache
	filters *wakeup.Filters
	// missingLevel describes a topology level that no node had in the last plan, or is empty.
	missingLevel string
}

// New returns a planner that works on cluster's snapshot. Its caller keeps that up to date.
func New(cluster *cycles.Cluster) *Planner {
	return &Planner{cluster: cluster, tables: fit.NewTableCache(), filters: wakeup.NewFilters(cluster)}
}

// decide is [Planner.Decide] for the request's Root.
func (p *Planner) decide(ctx context.Context, request *plan.Request) (*plan.Decision, error) {
	t := trial.New(ctx, p.cluster)
	asked := request
	request = new(*request)
	if refusal := refuseHugePlaceholders(t, request.Root); refusal != nil {
		decision := &plan.Decision{Refusal: *refusal}
		p.holdAddedRoom(t, asked, decision)
		return decision, t.Err()
	}
	root, incomplete, mistake := segment.Cut(request)
	if mistake != nil {
		// Only a change to the gang can help, and that wakes it.
		return &plan.Decision{Refusal: plan.Refusal{Message: mistake.Error(), Obstacle: plan.NeverFits, Outlook: &plan.Outlook{}}}, nil //nolint:nilerr // The mistake is the user's, who is told of it.
	}
	if root.Size() == 0 {
		return &plan.Decision{Refusal: plan.Refusal{Message: incomplete.Message, Wakeup: plan.Wakeup{RetryAt: incomplete.Until}}}, nil
	}
	request.Root = root
	p.provideClaims(request)
	p.shareNewVolumes(request)
	search := fit.NewSearch(t, request, p.tables)
	p.warnOf(ctx, search.Topology.DescribeMissingLevel())
	slots := search.PlaceNow()
	switch {
	case t.Err() != nil:
		return &plan.Decision{}, t.Err()
	case slots == nil:
	case request.Deferred:
		search.Explanation = fit.Explanation{}
	default:
		return &plan.Decision{Action: plan.Start, Slots: slots}, nil
	}
	request.Rights.Preempts = request.Rights.Preempts && search.FirstShape().Cycle.Profile.Preempts
	decision := p.refuse(search)
	decision.RetryAt = gang.Earliest(decision.RetryAt, incomplete.Until)
	p.holdAddedRoom(t, asked, decision)
	return decision, t.Err()
}

// warnOf logs a level that no node has, once. Gangs start all the same, since its nodes may be yet to come.
func (p *Planner) warnOf(ctx context.Context, missingLevel string) {
	if missingLevel != p.missingLevel && missingLevel != "" {
		klog.FromContext(ctx).Error(nil, "A topology level is left out", "why", missingLevel)
	}
	p.missingLevel = missingLevel
}

// refuse works out what a gang that does not fit in the free room is told, what it holds and evicts, and what wakes it.
func (p *Planner) refuse(search *fit.Search) *plan.Decision {
	t := search.Trial
	request := search.Request
	closest := search.Explanation.Closest
	outOfEffort := search.Explanation.OutOfEffort
	d := &plan.Decision{}
	if closest.Message != "" {
		d.Message = closest.Message + search.DescribeDeviceShortage()
	}
	d.Pool = poolOf(search)
	if !p.patienceWith(request.Victims, request.Now).IsZero() || t.Devices.Lingers(request.Victims) {
		d.Obstacle = plan.AwaitsVictims
	}
	// The claims of a plain pod are released by its own cycles.
	if request.Gang.Kind != gang.KindPod {
		d.StaleClaims = t.Devices.Leftovers(request.Root.Pods())
	}
	wait := newWait(search, d)
	if d.Obstacle != plan.AwaitsVictims && len(d.StaleClaims) == 0 {
		wait.decide(closest, p.tables)
	}
	d.Wakeup = wakeupOf(search)
	d.RetryAt = gang.Earliest(search.RetryAt, p.patienceWith(slices.Concat(request.Victims, d.Victims), request.Now))
	if outOfEffort && d.Obstacle != plan.NeverFits {
		d.Message = "the search ran out of effort, so there may be room; in its best try, " + d.Message
	}
	if p.missingLevel != "" {
		d.Message += "; " + p.missingLevel
	}
	if !search.RetryAt.IsZero() && d.Action != plan.Evict {
		d.Message += "; some pods of lower priority have run for less than minRunSeconds"
	}
	// Until its last victim has gone, on whichever node, a gang evicts no more.
	if d.Obstacle != plan.AwaitsVictims && d.Action != plan.Evict && !request.Deferred {
		d.Filter = p.filters.For(search, closest.Fitted, wait.ages, wait.contested)
	}
	return d
}

func poolOf(search *fit.Search) plan.Pool {
	usable := search.UsableNodes()
	names := make([]string, len(usable))
	for n, i := range usable {
		names[n] = search.Trial.Name(i)
	}
	return plan.PoolOf(names, len(search.Trial.Nodes))
}

func wakeupOf(search *fit.Search) plan.Wakeup {
	refusedBy := search.Trial.RefusedBy
	w := plan.Wakeup{HintPods: search.Placer.HintPods()}
	if refusedBy.Has(cycles.Extender) {
		w.RetryAfter = extenderRetry
	}
	// Lockstep's own cluster events serve where nobody else has any: for an extender, or with no node to refuse.
	if refusedBy.Has(cycles.Extender) || refusedBy.Len() == 0 {
		refusedBy.Insert(configv1.PluginName)
	}
	w.RefusedBy = sets.List(refusedBy)
	return w
}

// Preemption is the answer for a plain pod that fits nowhere.
type Preemption struct {
	// Node is the one to nominate. It is empty if evicting would not help.
	Node    string
	Victims []*corev1.Pod
	// RetryAt, unless zero, is when more pods will be old enough to be evicted.
	RetryAt time.Time
}

// Preempt chooses a node and victims for a request of one plain pod.
func (p *Planner) Preempt(ctx context.Context, request *plan.Request) (Preemption, error) {
	t := trial.New(ctx, p.cluster)
	search := fit.NewSearch(t, request, p.tables)
	result := vacate.Preempt(search)
	if t.Err() != nil {
		return Preemption{}, t.Err()
	}
	if result != nil {
		if then := stayAfter(request, result.Leaving); isTooLate(request, result.Slots, then) {
			later := *request
			later.Stay = then
			return p.Preempt(ctx, &later)
		}
		return Preemption{Node: result.Slots[0].Node, Victims: result.Leaving}, nil
	}
	// A victim that has gone leaves its devices a moment later. Only the nomination keeps other pods from them.
	answer := Preemption{RetryAt: search.RetryAt}
	pod := request.Root.Members[0].Pod
	if node := pod.Status.NominatedNodeName; node != "" && p.cluster.Devices.UsedBy(pod) {
		lingers, err := t.Devices.LingersOn(node)
		if lingers {
			answer.Node = node
		}
		return answer, err
	}
	return answer, nil
}

// patienceWith returns when the last of victims that is still on its node will be stuck, or zero if none is worth waiting for.
// No kubelet will stop one whose node is unreachable.
func (p *Planner) patienceWith(victims []*corev1.Pod, now time.Time) (until time.Time) {
	for _, victim := range victims {
		node, exists := p.cluster.Node(victim.Spec.NodeName)
		if !exists || slices.ContainsFunc(node.Node().Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnreachable }) {
			continue
		}
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); pod.UID == victim.UID && !gang.Stuck(pod, now) {
				until = gang.Latest(until, gang.StuckFrom(pod, now))
			}
		}
	}
	return until
}
