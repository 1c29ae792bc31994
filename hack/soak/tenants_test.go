package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

func TestNothingNamesAnotherNamespaceOrItsObjects(t *testing.T) {
	for name, mentioning := range map[string]func(string) metav1.Object{
		"a pod's condition": func(other string) metav1.Object {
			pod := testcluster.Pod("amber", "amber-job0001", 1)
			pod.Status.Conditions = []corev1.PodCondition{{Message: "evicted for " + other}}
			return pod
		},
		"a group's status": func(other string) metav1.Object {
			group := testcluster.PodGroup("amber", "amber-job0001", 1)
			group.Status.BlockedBy = []schedulingv1alpha1.Reference{{Name: other}}
			return group
		},
		"an Event's reference": func(other string) metav1.Object {
			return &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "amber"}, Related: &corev1.ObjectReference{Name: other}}
		},
	} {
		for other, want := range map[string]int{"amber-job0002": 0, "indigo-job0002": 1, "cobalt": 1} {
			if found := leaks(mentioning(other)); len(found) != want {
				t.Errorf("%s with %s: found %v, want %d", name, other, found, want)
			}
		}
	}
}

func TestRepairsAreHeldOnlyWithinTheQuota(t *testing.T) {
	want := []findingKey{{overQuota, quotaNamespace}}
	for name, test := range map[string]struct {
		// spent is what another pod asks for, beside a repair hold of 8 GPUs.
		spent  int64
		member func(*corev1.Pod)
		want   []findingKey
	}{
		"it is beyond the quota":    {quotaGPUs - 7, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }, want},
		"it is within the quota":    {quotaGPUs - 8, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }, nil},
		"the member is still there": {quotaGPUs, func(pod *corev1.Pod) { pod.Spec.NodeName = "a" }, nil},
		"the replacement has come":  {quotaGPUs, func(pod *corev1.Pod) { pod.UID = "replacement" }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			broken, group := evenGang(quotaNamespace+"-broken", 1, 8)
			spender, pod := plainJob(quotaNamespace+"-spender", test.spent)
			broken.label()
			spender.label()
			member := broken.pods()[0]
			member.UID = "lost"
			group.Status.Scheduler = &schedulingv1alpha1.SchedulerStatus{Repairs: []schedulingv1alpha1.RepairHold{
				{Member: member.UID, Requests: member.Spec.Containers[0].Resources.Limits},
			}}
			test.member(member)
			expect(t, newWorld(group, member, pod).heldBeyondQuota(), test.want...)
		})
	}
}
