package coscheduling

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

func TestANodeThatChangesDuringTheCommitStopsItOnlyIfItNoLongerSuits(t *testing.T) {
	member := pod("member", "", func(p *corev1.Pod) {
		p.Spec.NodeSelector = map[string]string{"fast": "yes"}
		p.Spec.Tolerations = []corev1.Toleration{{Key: "tolerated", Operator: corev1.TolerationOpExists}}
	})
	for name, tc := range map[string]struct {
		change func(*corev1.Node)
		want   string
	}{
		"one taint takes another's place": {tainted("new"), "no longer takes"},
		"a cordon":                        {cordoned, "no longer takes"},
		"a selected label goes":           {func(n *corev1.Node) { delete(n.Labels, "fast") }, "no longer takes"},
		"its rack changes":                {func(n *corev1.Node) { n.Labels["rack"] = "other" }, "another domain"},
		"it is deleted":                   {func(n *corev1.Node) { n.Name = "other" }, "deleted"},
		"another label":                   {labelled("slow"), ""},
		"a taint that is tolerated": {func(n *corev1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "tolerated", Effect: corev1.TaintEffectNoExecute})
		}, ""},
		"a taint that is only a preference": {func(n *corev1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "new", Effect: corev1.TaintEffectPreferNoSchedule})
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			then := node("n", 1, labelled("fast"), labelled("rack"), tainted("tolerated"))
			r := newRig(t, schedulingv1alpha1.PodGroupSpec{}, edited(then, tc.change))
			commit := &host.Commit{Slots: []plan.Slot{{Candidate: plan.Candidate{Pod: member}}}, Nodes: []*corev1.Node{then}}
			got := r.findNodeChange(&plan.Part{Topology: gang.Topology{Required: "rack"}}, commit)
			if !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
