package trial

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/pack"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Shape is what a trial knows about the members of one shape, from the first of them.
type Shape struct {
	Key gang.Shape
	// Cycle is that first member's, as it was when the shape came up.
	Cycle  *cycles.Cycle
	Demand Demand
	// Devices is the part of the demand that packing looks at.
	Devices pack.Demand
	// Follows is set if the members need other pods to be placed first, and Spreads if they must be spread evenly.
	Follows, Spreads bool
	// ReachesOtherNodes is set if an affinity or a spread makes a member on one node matter on another.
	ReachesOtherNodes bool
	// SelfAffinity is zero unless the members must be near each other.
	SelfAffinity SelfAffinity

	info cycles.PodInfo
}

// SelfAffinity is a required affinity that selects its own pod. Members that have the same one share a domain of Key.
type SelfAffinity struct {
	Key      string
	selector string
}

// Shape returns member's shape.
func (t *Trial) Shape(member plan.Candidate) *Shape {
	if known := t.shapes[member.Shape]; known != nil {
		return known
	}
	pod := member.Pod
	info := t.Cluster.PodInfo(member.Pod, member.Shape)
	sh := &Shape{
		Key:     member.Shape,
		Cycle:   t.Cluster.ProfileOf(pod).Begin(t.Ctx, pod, nil, t.Scope(pod)),
		info:    info,
		Demand:  DemandOf(info),
		Devices: pack.DemandOf(info),
		Follows: len(info.RequiredAffinityTerms) > 0,
		Spreads: cycles.MustSpread(pod),
	}
	sh.ReachesOtherNodes = sh.Follows || sh.Spreads ||
		slices.ContainsFunc(info.RequiredAntiAffinityTerms, func(term fwk.AffinityTerm) bool { return term.TopologyKey != corev1.LabelHostname })
	sh.Demand.onePerNode = cycles.UsesHostPorts(pod) || slices.ContainsFunc(info.RequiredAntiAffinityTerms,
		func(term fwk.AffinityTerm) bool {
			return term.TopologyKey == corev1.LabelHostname && term.Matches(pod, nil)
		})
	for _, term := range info.RequiredAffinityTerms {
		if term.Matches(pod, nil) {
			sh.SelfAffinity = SelfAffinity{term.TopologyKey, term.Selector.String()}
		}
	}
	t.shapes[member.Shape] = sh
	return sh
}

// Shapes returns the shapes that have come up so far.
func (t *Trial) Shapes() map[gang.Shape]*Shape { return t.shapes }

// Countable reports whether a node never takes more members than Copies says.
func (sh *Shape) Countable() bool { return sh.Cycle.Status.IsSuccess() && sh.Cycle.Profile.Countable }

// Exact reports whether a node that the shape's local filters do not rule out takes a member just if Copies says so.
func (sh *Shape) Exact() bool {
	return sh.Cycle.Local && sh.Cycle.Profile.Countable && !sh.Demand.onePerNode
}
