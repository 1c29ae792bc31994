package scheduling

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestMembersObeyTaints(t *testing.T) {
	e := parallel(t)
	e.AddNode(1)
	e.AddNode(2, tainted)
	e.awaitUnschedulable(e.AddGang("intolerant", 2, 1)...)
	e.AwaitReason("intolerant", scheduling.ReasonUnschedulable, "taint")
	e.AwaitBound(e.AddGang("tolerant", 3, 1, tolerant)...)
}

func TestMembersObeyTheirOwnNodeSelectors(t *testing.T) {
	e := parallel(t)
	left := e.AddNode(8, in(rack, "left"))
	right := e.AddNode(8, in(rack, "right"))
	e.AddPodGroup("job", 4)
	lefts := e.AddMembers("job", 2, 1, selectingRack("left"))
	rights := e.AddMembers("job", 2, 1, selectingRack("right"))
	e.awaitBoundOn(left, lefts...)
	e.awaitBoundOn(right, rights...)
}

func TestMembersThatExcludeEachOtherGetANodeEach(t *testing.T) {
	t.Parallel()
	for name, exclusive := range map[string]fixture.PodOption{"anti-affinity": awayFrom(membersOf("job")), "host port": withHostPort} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.AddNodes(2, 8)
			job := e.AddGang("job", 3, 1, exclusive)
			e.awaitUnschedulable(job...)
			e.AwaitReason("job", scheduling.ReasonUnschedulable, "2 of 3 members fit")
			e.AddNode(8)
			e.awaitBoundAcross(3, corev1.LabelHostname, job...)
		})
	}
}

func TestMembersObeyAffinityToEachOther(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 4)
	e.awaitBoundAcross(1, corev1.LabelHostname, e.AddGang("job", 3, 1, beside(membersOf("job")))...)
}

func TestMembersObeyTopologySpread(t *testing.T) {
	e := parallel(t)
	e.AddNode(8, in(zone, "large"))
	e.AddNode(1, in(zone, "small"))
	job := e.AddGang("job", 4, 1, func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: zone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: membersOf("job")},
		}
	})
	e.awaitUnschedulable(job...)
	e.AddNode(1, in(zone, "small"))
	if got := e.AwaitDomains(zone, job...); !maps.Equal(got, map[string]int{"large": 2, "small": 2}) {
		t.Errorf("the members are spread as %v, want two in each zone", got)
	}
}

func TestMembersObeyScores(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 8)
	favourite := e.AddNode(8, in(rack, "favourite"))
	e.awaitBoundOn(favourite, e.AddGang("job", 2, 1, func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: rack, Operator: corev1.NodeSelectorOpExists}},
			}}},
		}}
	})...)
}

// vetoingExtender serves an extender's filter verb, and refuses one node.
func vetoingExtender(vetoed string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var args extenderv1.ExtenderArgs
		if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		result := extenderv1.ExtenderFilterResult{NodeNames: args.NodeNames}
		if i := slices.Index(*args.NodeNames, vetoed); i >= 0 {
			result.NodeNames = new(slices.Delete(*args.NodeNames, i, i+1))
			result.FailedNodes = extenderv1.FailedNodesMap{vetoed: "vetoed by the extender"}
		}
		_ = json.NewEncoder(w).Encode(result)
	}
}

func TestMembersObeyExtenders(t *testing.T) {
	e := parallel(t)
	vetoed := e.AddNode(8)
	allowed := e.AddNode(2)
	extender := httptest.NewServer(vetoingExtender(vetoed.Name))
	t.Cleanup(extender.Close)
	e.startOwnScheduler(func(config *schedulerv1.KubeSchedulerConfiguration) {
		config.Extenders = []schedulerv1.Extender{{URLPrefix: extender.URL, FilterVerb: "filter", NodeCacheCapable: true}}
	})
	large := e.AddGang("large", 3, 1)
	e.awaitUnschedulable(large...)
	e.AwaitEvent(scheduling.ReasonUnschedulable, "vetoed by the extender", large...)
	e.awaitBoundOn(allowed, e.AddGang("small", 2, 1)...)
}

func TestProfilesShareGangsAndHolds(t *testing.T) {
	e := parallel(t)
	second := e.Namespace + "-second"
	e.startOwnScheduler(withSecondProfile(second))
	occupant := e.AddPod(1, on(e.AddNode(3)))
	e.AddPodGroup("job", 3, nonStrict(forever))
	job := append(e.AddMembers("job", 2, 1), e.AddMember("job", 1, scheduledBy(second)))
	e.awaitHolding(2, job...)
	nextSecond()
	e.awaitUnschedulable(e.AddPod(1, scheduledBy(second)))
	e.awaitUnschedulable(e.AddPod(1))
	e.DeleteAndWait(occupant)
	e.AwaitBound(job...)
}

func TestMembersObeyAPluginThatIsBuiltInThroughNewCommand(t *testing.T) {
	e := parallel(t)
	e.program = "extended-scheduler"
	e.startOwnScheduler(func(config *schedulerv1.KubeSchedulerConfiguration) {
		enabled := &config.Profiles[0].Plugins.MultiPoint.Enabled
		*enabled = append(*enabled, schedulerv1.Plugin{Name: "Teams"})
	})
	// The plugin would keep the fixture's own probes out of the queue.
	e.BeforeAddPod = nil
	e.AddNode(1, in("team", "red"))
	other := e.AddNode(1, in("team", "blue"))
	job := e.AddGang("job", 2, 1, labelled("team", "red"))
	e.awaitDiagnosis("job", scheduling.ReasonUnschedulable, "belonged to another team")
	e.AddGang("stray", 1, 0)
	e.awaitDiagnosis("stray", scheduling.ReasonUnschedulable, "the pod has no team")

	e.Edit(other, func() { other.Labels["team"] = "red" })
	e.AwaitBound(job...)
}

func TestRoomHeldForOthersSatisfiesNoAffinity(t *testing.T) {
	e := parallel(t)
	node := e.AddNode(2)
	occupant := e.AddPod(1, on(node))
	e.AddPodGroup("holder", 2, nonStrict(forever))
	holder := e.AddMembers("holder", 2, 1)
	e.AwaitReason("holder", scheduling.ReasonReserving, "")
	follower := e.AddGang("follower", 1, 0, beside(membersOf("holder")))
	e.AwaitReason("follower", scheduling.ReasonUnschedulable, "^0 of 1 member fits.*affinity")

	e.DeleteAndWait(occupant)
	e.AwaitBound(append(holder, follower...)...)
}
