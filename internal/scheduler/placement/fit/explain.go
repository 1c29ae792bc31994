package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Explanation collects what a search has found in its way.
type Explanation struct {
	// Closest is the failed placement that got furthest.
	Closest Shortfall
	// OutOfEffort is set if the search has stopped before it knew that there is no placement.
	OutOfEffort bool

	latest refusal
	// refused are the members that some placement had no node for.
	refused []*corev1.Pod
}

// refusal says why one member has no node.
type refusal struct {
	pod    *corev1.Pod
	reason string
}

// Shortfall says why a request does not fit.
type Shortfall struct {
	Message string
	// Fitted is the number of members that did.
	Fitted int
	// Unresolvable is set if no pod's leaving would make the members fit any better.
	Unresolvable bool

	refusal refusal
	// namesDomain is set if the message already speaks of a domain.
	namesDomain bool
}

func (p *Placer) recordShortfall(r refusal) {
	closest := &p.explanation.Closest
	fitted := len(p.trial.Slots)
	if closest.Message != "" && closest.Fitted >= fitted {
		return
	}
	*closest = Shortfall{refusal: r, Fitted: fitted, Message: fmt.Sprintf("%d of %d members fit; the next: %s", fitted, p.size, r.reason)}
	switch {
	case p.whole != nil && p.whole.size > 1:
		closest.Message = fmt.Sprintf("the minimum is placed; %d surplus members start together, and %d of them fit; the next: %s",
			p.whole.size, fitted-p.whole.before, r.reason)
	case p.request.Min == plan.AnyMember:
		closest.Message = "the minimum is placed, and no surplus member fits: " + r.reason
	case p.size == 1:
		closest.Message = "0 of 1 member fits: " + r.reason
	}
}

// DescribeMissingLevel names the first topology level that no node has, or returns "".
func (top *Topology) DescribeMissingLevel() string {
	for _, key := range top.trial.Cluster.Domains.Levels() {
		if !top.domainsOf(key).Carried() && len(top.trial.Nodes) > 0 {
			return fmt.Sprintf("no node has the label %s, which the scheduler's topologyLevels names", key)
		}
	}
	return ""
}

// explainLocalRefusal counts the reasons why none of nodes passes a local cycle.
func (p *Placer) explainLocalRefusal(sh *trial.Shape, cycle *cycles.Cycle, nodes []int) {
	rows := p.tables.of(sh).rows
	counts := reasonCounts{}
	plugin := ""
	for _, i := range nodes {
		status := rows[i].Status
		if status.IsSuccess() {
			status = cycle.Filter(p.trial.Ctx, p.trial.Nodes[i])
		}
		if status.IsSuccess() {
			continue
		}
		if status.Plugin() != plugin {
			plugin = status.Plugin()
			p.trial.Note(status)
		}
		if status.Code() == fwk.Unschedulable && p.trial.HeldAgainst(sh, p.trial.Nodes[i]) {
			counts[reasonHeld]++
		} else {
			counts.add(status)
		}
	}
	p.explanation.latest = refusal{pod: cycle.Pod, reason: cycles.NoNodeReason(len(nodes), counts.reasons())}
}

// reasonHeld takes the place of a plugin's reason for a node that only the stand-ins of holds fill.
const reasonHeld = "node(s) had room held for others"

// explainExactRefusal returns why kube-scheduler's own search has found none of nodes for member. reason is what
// that has said. It takes held room for room in use, so it is asked again about the other nodes only.
func (p *Placer) explainExactRefusal(member plan.Candidate, nodes []fwk.NodeInfo, reason string) string {
	t := p.trial
	sh := t.Shape(member)
	if !t.HasStandIns() || !sh.Countable() {
		return reason
	}
	filter := sh.Cycle.LocalFilter()
	others := slices.DeleteFunc(slices.Clone(nodes), func(node fwk.NodeInfo) bool {
		return t.HeldAgainst(sh, node) && filter(t.Ctx, node).Code() == fwk.Unschedulable
	})
	held := reasonCounts{reasonHeld: len(nodes) - len(others)}.reasons()
	switch len(others) {
	case len(nodes):
		return reason
	case 0:
		return cycles.NoNodeReason(len(nodes), held)
	}
	result, err := sh.Cycle.Profile.Search(t.Ctx, t.Cluster.PodInfo(member.Pod, member.Shape), others, p.tables.packing, t.Scope(member.Pod))
	t.Fail(err)
	return cmp.Or(result.Reason, reason) + "; besides, " + held[0]
}

// reasonCounts counts the nodes that were refused for each reason.
type reasonCounts map[string]int

func (c reasonCounts) add(status *fwk.Status) {
	if status.IsSuccess() {
		return
	}
	for _, reason := range status.Reasons() {
		c[reason]++
	}
}

func (c reasonCounts) reasons() (reasons []string) {
	for _, reason := range slices.Sorted(maps.Keys(c)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", c[reason], reason))
	}
	return reasons
}

// HintPods returns the members that queueing hints are to be asked about: those that were refused,
// and one of each shape, since room for any shape can change what is left for the others.
func (p *Placer) HintPods() []*corev1.Pod {
	pods := sets.New(p.explanation.refused...)
	for _, sh := range p.trial.Shapes() {
		pods.Insert(sh.Cycle.Pod)
	}
	return pods.UnsortedList()
}
