package view

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestNodeIsJudgedAsTheOverviewJudgesIt(t *testing.T) {
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable}
	notReady := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}}
	for name, test := range map[string]struct {
		spec   corev1.NodeSpec
		status corev1.NodeStatus
		want   NodeState
	}{
		"another taint":                  {spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: gpu}}}, want: NodeReady},
		"not ready, and not yet tainted": {status: notReady, want: NodeReady},
		"ready, and still tainted":       {spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: corev1.TaintNodeNotReady}}}, want: NodeDown},
		"cordoned":                       {spec: corev1.NodeSpec{Unschedulable: true}, want: NodeCordoned},
		"only the cordon's taint":        {spec: corev1.NodeSpec{Taints: []corev1.Taint{cordon}}, want: NodeCordoned},
		"cordoned and unreachable":       {spec: corev1.NodeSpec{Taints: []corev1.Taint{cordon, {Key: corev1.TaintNodeUnreachable}}}, want: NodeDown},
	} {
		if got := NodeOf(&corev1.Node{Spec: test.spec, Status: test.status}).State; got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestClaimThatAPodNamesTwiceCountsOnce(t *testing.T) {
	pod := &corev1.Pod{}
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "a", ResourceClaimName: new("gpus")}, {Name: "b", ResourceClaimName: new("gpus")}}
	if got := PodOf(pod).Claims; !slices.Equal(got, []string{"gpus"}) {
		t.Errorf("got %v", got)
	}
}
