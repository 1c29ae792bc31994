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
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/segment"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/victims"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/wakeup"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const (
	// extenderRetry is how often a gang that an extender refused is tried. Extenders send no events.
	extenderRetry = 30 * time.Second
	// leftoverRetry is when a gang is tried again whose leftover claims have been released. No hint knows of every such change.
	leftoverRetry = time.Second
	// failedReleaseRetry takes its place if the API server has refused a release. Each try takes the scheduling loop.
	failedReleaseRetry = 10 * time.Second
)

// Planner plans one gang at a time, on the scheduling goroutine.
type Planner struct {
	cluster   *cycles.Cluster
	residents plan.Residents
	tables    *fit.KeptTables
	filters   *wakeup.Filters
	// missingLevel describes a topology level that no node had in the last plan, or is empty.
	missingLevel string
}

// New returns a planner that works on cluster's snapshot. Its caller keeps that up to date.
func New(cluster *cycles.Cluster, residents plan.Residents) *Planner {
	return &Planner{cluster: cluster, residents: residents, tables: fit.NewKeptTables(), filters: wakeup.NewFilters(cluster)}
}

// Decide returns a slot for every member of the request. If there is none, it returns the failure, with
// the room to hold and the pods to evict.
func (p *Planner) Decide(ctx context.Context, request *plan.Request) ([]plan.Slot, *plan.Failure, error) {
	defer p.tables.EndPlan()
	t := trial.New(ctx, p.cluster)
	request = new(*request)
	if failure := refuseHugePlaceholders(t, request.Root); failure != nil {
		return nil, failure, nil
	}
	root, mistake := segment.Cut(request.Root.WithPlaceholdersAsMembers())
	if mistake != nil {
		// Only a change to the gang can help, and that wakes it.
		return nil, &plan.Failure{Message: mistake.Error(), NeverFits: true, Outlook: &plan.Outlook{}}, nil
	}
	request.Root = root
	p.shareNewVolumes(request)
	search := fit.NewSearch(t, request, p.residents, p.tables)
	p.warnOf(ctx, search.DescribeMissingLevel())
	slots := search.InFreeRoom()
	if slots == nil && request.Replaces && !request.Surplus && search.Size > 1 {
		// One replacement that has no room does not hold up another that has.
		some := *request
		some.Surplus = true
		slots = fit.NewSearch(t, &some, p.residents, p.tables).InFreeRoom()
	}
	if slots != nil || t.Err() != nil {
		return slots, nil, t.Err()
	}

	failure := p.failureOf(search)
	return nil, failure, t.Err()
}

// warnOf logs a level that no node has, once. Gangs start all the same, since its nodes may be yet to come.
func (p *Planner) warnOf(ctx context.Context, missingLevel string) {
	if missingLevel != p.missingLevel && missingLevel != "" {
		klog.FromContext(ctx).Error(nil, "A topology level is left out", "why", missingLevel)
	}
	p.missingLevel = missingLevel
}

// failureOf works out what a gang that does not fit in the free room is told, what it holds and evicts, and what wakes it.
func (p *Planner) failureOf(search *fit.Search) *plan.Failure {
	t := search.Trial
	request := search.Request
	closest := search.Explanation.Closest
	failure := &plan.Failure{
		Message:       closest.Message + search.DescribeDeviceShortage(),
		AwaitsVictims: !p.patienceWith(request.Victims, request.Now).IsZero() || t.Devices.Lingers(request.Victims),
	}
	wait := newWait(search, failure)
	outOfEffort := search.Explanation.OutOfEffort
	// The gang may fit once its leftovers have gone, so nobody is evicted until then.
	leftovers := t.Devices.Leftovers(request.Root.Pods())
	hadLeftovers := len(leftovers) > 0
	allReleased := true
	if !failure.AwaitsVictims && !hadLeftovers {
		wait.decide(closest, p.tables)
	}
	failure.Wakeup = wakeupOf(search)
	failure.RetryAt = gang.Earliest(search.RetryAt, p.patienceWith(slices.Concat(request.Victims, failure.Victims), request.Now))
	switch {
	case !allReleased:
		failure.RetryAfter = failedReleaseRetry
	case hadLeftovers:
		failure.RetryAfter = leftoverRetry
	}
	if outOfEffort && !failure.NeverFits {
		failure.Message = "the search ran out of effort, so there may be room; in its best try, " + failure.Message
	}
	if p.missingLevel != "" {
		failure.Message += "; " + p.missingLevel
	}
	if !search.RetryAt.IsZero() && failure.HoldKind != hold.Preemption {
		failure.Message += "; some pods of lower priority have run for less than minRunSeconds"
	}
	// Until its last victim has gone, on whichever node, a gang evicts no more.
	if !failure.AwaitsVictims && len(failure.Victims) == 0 {
		p.filters.AddTo(&failure.Wakeup, search, closest.Fitted, wait.ages)
	}
	return failure
}

func wakeupOf(search *fit.Search) plan.Wakeup {
	blockers := search.Trial.Blockers
	w := plan.Wakeup{HintPods: search.HintPods()}
	if blockers.Has(cycles.Extender) {
		w.RetryAfter = extenderRetry
	}
	// Lockstep's own events serve where nobody else has any: for an extender, or with no node to refuse.
	if blockers.Has(cycles.Extender) || blockers.Len() == 0 {
		blockers.Insert(configv1.PluginName)
	}
	w.Blockers = sets.List(blockers)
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
	search := fit.NewSearch(t, request, p.residents, p.tables)
	room := victims.Preempt(search)
	if t.Err() != nil {
		return Preemption{}, t.Err()
	}
	if room != nil {
		return Preemption{Node: room.Slots[0].Node, Victims: room.Leaving}, nil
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
