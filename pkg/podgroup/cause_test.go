package podgroup

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

func TestTheCauseOfAnEvictionNamesNoOtherTenant(t *testing.T) {
	const preempted = corev1.PodReasonPreemptionByScheduler
	for _, tc := range []struct{ reason, message, want string }{
		{preempted, "default-scheduler: preempting to accommodate a higher priority pod", ": default-scheduler: preempting to accommodate a higher priority pod"},
		{preempted, "preempted by PodGroup ns/urgent for nvidia.com/gpu", ": preempted by PodGroup ns/urgent for nvidia.com/gpu"},
		{preempted, "pod ns/a0 was preempted by workload other-ns/secret.v2", ": pod ns/a0 was preempted by workload in another namespace"},
		{corev1.PodReasonTerminationByKubelet, "The node was low on resource: memory.", ": The node was low on resource: memory."},
		{"SomeEvictor", "made room for the job secret of team other-ns", ""},
	} {
		m := &gang.Member{Group: gang.Ref{Namespace: testNamespace}, Name: "a0", Disruption: gang.Diagnosis{Reason: tc.reason, Message: tc.message}}
		if got, want := causeOf(m).Message, "member a0 was evicted ("+tc.reason+")"+tc.want; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAStoredCauseLosesTheNamesOfOtherTenants(t *testing.T) {
	w := play(t, running+"preempt a0; delete a0 a1 a2; sync")
	conditions := w.podGroup("a").Status.Conditions
	for i := range conditions {
		conditions[i].Message = strings.ReplaceAll(conditions[i].Message, "ns/urgent", "other-ns/secret")
	}
	w.play("restart; sync")
	if _, messages := describe(w.podGroup("a").Status.Conditions); strings.Contains(messages, "secret") || !strings.Contains(messages, "in another namespace") {
		t.Errorf("the messages are %q", messages)
	}
}
