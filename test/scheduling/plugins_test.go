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
)

func TestMembersObeyTaints(t *testing.T) {
	a := parallel(t)
	a.node(1)
	a.node(2, tainted)
	a.unschedulable(a.gang("intolerant", 2, 1)...)
	a.reports("intolerant", scheduling.ReasonUnschedulable, "taint")
	a.binds(a.gang("tolerant", 3, 1, tolerant)...)
}

func TestMembersObeyTheirOwnNodeSelectors(t *testing.T) {
	a := parallel(t)
	left, right := a.node(8, in(rack, "left")), a.node(8, in(rack, "right"))
	a.group("job", 4)
	lefts, rights := a.members("job", 2, 1, selectingRack("left")), a.members("job", 2, 1, selectingRack("right"))
	a.bindOn(left, lefts...)
	a.bindOn(right, rights...)
}

func TestMembersThatExcludeEachOtherGetANodeEach(t *testing.T) {
	for name, exclusive := range map[string]podOption{"anti-affinity": awayFrom(membersOf("job")), "host port": withHostPort} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			a.nodes(2, 8)
			job := a.gang("job", 3, 1, exclusive)
			a.unschedulable(job...)
			a.reports("job", scheduling.ReasonUnschedulable, "2 of 3 members fit")
			a.node(8)
			a.bindAcross(3, corev1.LabelHostname, job...)
		})
	}
}

func TestMembersObeyAffinityToEachOther(t *testing.T) {
	a := parallel(t)
	a.nodes(3, 4)
	a.bindAcross(1, corev1.LabelHostname, a.gang("job", 3, 1, beside(membersOf("job")))...)
}

func TestMembersObeyTopologySpread(t *testing.T) {
	a := parallel(t)
	a.node(8, in(zone, "large"))
	a.node(1, in(zone, "small"))
	job := a.gang("job", 4, 1, func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: zone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: membersOf("job")},
		}
	})
	a.unschedulable(job...)
	a.node(1, in(zone, "small"))
	if got := a.spread(zone, job...); !maps.Equal(got, map[string]int{"large": 2, "small": 2}) {
		t.Errorf("the members are spread as %v, want two in each zone", got)
	}
}

func TestMembersObeyScores(t *testing.T) {
	a := parallel(t)
	a.nodes(3, 8)
	favourite := a.node(8, in(rack, "favourite"))
	a.bindOn(favourite, a.gang("job", 2, 1, func(pod *corev1.Pod) {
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
	a := parallel(t)
	vetoed, allowed := a.node(8), a.node(2)
	extender := httptest.NewServer(vetoingExtender(vetoed.Name))
	t.Cleanup(extender.Close)
	a.ownScheduler(func(config *schedulerv1.KubeSchedulerConfiguration) {
		config.Extenders = []schedulerv1.Extender{{URLPrefix: extender.URL, FilterVerb: "filter", NodeCacheCapable: true}}
	})
	large := a.gang("large", 3, 1)
	a.unschedulable(large...)
	a.told(scheduling.ReasonUnschedulable, "vetoed by the extender", large...)
	a.bindOn(allowed, a.gang("small", 2, 1)...)
}

func TestProfilesShareGangsAndHolds(t *testing.T) {
	a := parallel(t)
	second := a.name + "-second"
	a.ownScheduler(withSecondProfile(second))
	occupant := a.pod(1, on(a.node(3)))
	a.group("job", 3, nonStrict(forever))
	job := append(a.members("job", 2, 1), a.member("job", 1, scheduledBy(second)))
	a.reserving(2, job...)
	nextSecond()
	a.unschedulable(a.pod(1, scheduledBy(second)))
	a.unschedulable(a.pod(1))
	a.remove(occupant)
	a.binds(job...)
}
