package workloads_test

import (
	"errors"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

func TestLostPodsReturnWhileGrowthWaitsWhole(t *testing.T) {
	for kind, newWorkload := range rollingKinds {
		t.Run(kind, func(t *testing.T) {
			e := newEnv(t, 3)
			workload, _ := newWorkload(e, 2)
			e.Create(workload)
			e.awaitPods("web", 2, 0)
			e.Patch(workload, `{"spec": {"replicas": 4}}`)
			group := e.awaitMinimums(4)[0].Name
			e.AwaitReason(group, scheduling.ReasonUnschedulable, "1 of 2 members fit")

			// A node's shutdown leaves pods like these.
			for _, lost := range []int{1, 2} {
				e.SetPhase(corev1.PodSucceeded, e.awaitPods("web", 2, 2)[:lost]...)
			}
			e.awaitPods("web", 2, 2)
			e.AwaitStatus(group, "the minimum that it had", func(s scheduling.PodGroupStatus) bool { return s.ReachedMinimum == 2 && s.Succeeded == 0 })
			e.AddNode(1)
			e.awaitPods("web", 4, 0)
		})
	}
}

func TestJobsLaterWaveWaitsWholeInTheSameRun(t *testing.T) {
	e := newEnv(t, 2)
	job := e.job("job", 2)
	job.Spec.Completions = new(int32(4))
	e.Create(job)
	first := e.awaitPods("job", 2, 0)
	group := e.awaitMinimums(2)[0].Name
	older := e.AddGang("older", 1, 1)
	e.AwaitReason("older", scheduling.ReasonUnschedulable, "")
	e.SetPhase(corev1.PodSucceeded, first[0])
	e.AwaitBound(older...)
	e.SetPhase(corev1.PodSucceeded, first[1])
	e.Eventually(func() error {
		if len(e.ListPods()) < 5 {
			return errors.New("the second wave has yet to be made")
		}
		return nil
	})
	e.AwaitStatus(group, "a run that goes on, with a place in line", func(s scheduling.PodGroupStatus) bool {
		return s.Phase == scheduling.PhaseRunning && s.Succeeded == 2 && s.QueuePosition > 0
	})
	e.SetPhase(corev1.PodSucceeded, older...)
	e.SetPhase(corev1.PodSucceeded, e.awaitPods("job", 2, 0)...)
	e.Await(job, "four completions", func() bool { return job.Status.Succeeded == 4 })
}

func TestJobsOwnDeadlineLetsItBorrow(t *testing.T) {
	e := newEnv(t, 2)
	e.AwaitBound(e.AddPod(1, func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(forever)) }))
	e.AddPodGroup("large", 2, func(group *scheduling.PodGroup) { group.Spec.ReserveAfterSeconds = new(int32(0)) })
	e.AddMembers("large", 2, 1)
	e.AwaitReason("large", scheduling.ReasonReserving, "")
	job := e.job("job", 1)
	job.Spec.ActiveDeadlineSeconds = new(int64(2 * forever))
	e.Create(job)
	e.awaitTold(job, scheduling.ReasonUnschedulable, "")
	e.Patch(job, `{"spec": {"activeDeadlineSeconds": 600}}`)
	e.awaitPods("job", 1, 0)
}

func TestDeleteGroupCompletesNoIndex(t *testing.T) {
	e := newEnv(t, 2)
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(int32(0)), MemberLossPolicy: scheduling.MemberLossDeleteGroup})
	job := e.job("job", 2)
	job.Spec.CompletionMode = new(batchv1.IndexedCompletion)
	job.Spec.PodReplacementPolicy = new(batchv1.Failed)
	job.Spec.Template.Annotations = map[string]string{kubelet.ExitCode: "0", kubelet.CleanUpSeconds: lingering}
	e.Create(job)
	pods := e.awaitPods("job", 2, 0)
	e.SetPhase(corev1.PodFailed, pods[0])
	e.AwaitGone(pods[1])
	e.awaitPods("job", 2, 0)
	e.Await(job, "one failure and no success", func() bool { return job.Status.Failed == 1 && job.Status.Succeeded == 0 })
}

func TestOrderedGrowthThatItsQuotaCutsShortDoesNotBegin(t *testing.T) {
	e := newEnv(t, 4)
	quota := &corev1.ResourceQuota{ObjectMeta: e.Meta("pods"), Spec: corev1.ResourceQuotaSpec{Hard: amount(corev1.ResourcePods, "3")}}
	e.Create(quota)
	e.Await(quota, "a status", func() bool { return len(quota.Status.Used) > 0 })
	set := e.statefulSet("set", 2)
	e.Create(set)
	e.awaitPods("set", 2, 0)
	e.Patch(set, `{"spec": {"replicas": 4}}`)
	e.AwaitReason(e.awaitMinimums(4)[0].Name, scheduling.ReasonUnschedulable, "neither starts nor holds room")
	e.awaitPods("set", 2, 1)
	e.Patch(quota, `{"spec": {"hard": {"pods": "4"}}}`)
	e.awaitPods("set", 4, 0)
}
