package workloads_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// lingering is a kubelet.CleanUpSeconds that lets the Job controller, which waits a second before it looks, see how a pod has ended.
const lingering = "2"

// fragileJob fails with the first pod that it counts as failed. Its pods exit with the given code when they are evicted.
func (e *env) fragileJob(name string, pods int32, exitCode string) *batchv1.Job {
	job := e.job(name, pods)
	job.Spec.BackoffLimit = new(int32(0))
	job.Spec.Template.Annotations = map[string]string{kubelet.ExitCode: exitCode, kubelet.CleanUpSeconds: lingering}
	return job
}

func onDisruption(action batchv1.PodFailurePolicyAction) batchv1.PodFailurePolicyRule {
	return batchv1.PodFailurePolicyRule{Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}}}
}

func setRules(job *batchv1.Job, rules ...batchv1.PodFailurePolicyRule) {
	job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: rules}
}

// preempt has an urgent gang take so many GPUs, and returns its pods once they run.
func (e *env) preempt(gpus int32) []*corev1.Pod {
	e.Helper()
	pods := e.AddGang(e.NextName(urgent), gpus, 1, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = urgent })
	e.AwaitRunning(pods...)
	return pods
}

// expectOnlyTheLastRunCounts lets the pods succeed, and requires that the Job has counted no others.
func (e *env) expectOnlyTheLastRunCounts(job *batchv1.Job, pods []*corev1.Pod) {
	e.Helper()
	e.Refresh(job)
	if status := job.Status; status.Succeeded+status.Failed > 0 || len(status.Conditions) > 0 {
		e.Fatalf("the evictions have been counted: %+v", status)
	}
	e.SetPhase(corev1.PodSucceeded, pods...)
	e.Await(job, "completion", func() bool { return job.Status.CompletionTime != nil })
}

func (e *env) awaitFailure(job *batchv1.Job, reason string) {
	e.Helper()
	e.Await(job, "failure with "+reason, func() bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Reason == reason })
	})
}

// This also pins what the shield leans on: the Job controller counts no pod that lacks its finalizer, and judges none that has left its selector.
func TestEvictionsCostAJobNothingButTime(t *testing.T) {
	t.Parallel()
	indexed := func(job *batchv1.Job) { job.Spec.CompletionMode = new(batchv1.IndexedCompletion) }
	for name, change := range map[string]func(*env, *batchv1.Job){
		"only the label": func(*env, *batchv1.Job) {},
		"no label":       func(_ *env, job *batchv1.Job) { delete(job.Spec.Template.Labels, lockstep.GangLabel) },
		"a hand-written PodGroup": func(e *env, job *batchv1.Job) {
			indexed(job)
			e.AddPodGroup("job", 2)
			job.Spec.Template.Labels = map[string]string{appLabel: "job", scheduling.PodGroupLabel: "job"}
		},
		"restartPolicy OnFailure": func(_ *env, job *batchv1.Job) { job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure },
		"a limit for each index, and a rule that ignores disruptions": func(_ *env, job *batchv1.Job) {
			indexed(job)
			job.Spec.BackoffLimitPerIndex = new(int32(0))
			setRules(job, onDisruption(batchv1.PodFailurePolicyActionIgnore))
		},
		"a rule that fails on the exit code": func(_ *env, job *batchv1.Job) {
			indexed(job)
			setRules(job, batchv1.PodFailurePolicyRule{
				Action:      batchv1.PodFailurePolicyActionFailJob,
				OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpNotIn, Values: []int32{42}},
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, 2)
			job := e.fragileJob("job", 2, "")
			change(e, job)
			e.Create(job)
			for _, exitCode := range []string{"143", "0"} {
				victims := e.awaitPods("job", 2, 0)
				for _, pod := range victims {
					e.Annotate(kubelet.ExitCode, exitCode, pod)
				}
				preemptors := e.preempt(2)
				e.AwaitGone(victims...)
				e.awaitPods("job", 0, 2)
				e.SetPhase(corev1.PodSucceeded, preemptors...)
			}
			e.awaitTold(job, "Preempted", "^2 pods are evicted for PodGroup .*urgent-")
			e.expectOnlyTheLastRunCounts(job, e.awaitPods("job", 2, 0))
		})
	}
}

func TestEvictedJobKeepsItsPlaceInLineAndItsCronJobIsTold(t *testing.T) {
	e := newEnv(t, 2)
	cron := &batchv1.CronJob{ObjectMeta: e.Meta("nightly"), Spec: batchv1.CronJobSpec{
		Schedule: "0 0 1 1 *", JobTemplate: batchv1.JobTemplateSpec{Spec: e.fragileJob("old", 2, "1").Spec},
	}}
	// The pods of such a Job leave its selector, and with that their gang.
	cron.Spec.JobTemplate.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	e.Create(cron)
	e.Kubectl("-n", e.Namespace, "create", "job", "old", "--from=cronjob/nightly")
	victims := e.awaitPods("old", 2, 0)
	// The API keeps times in whole seconds.
	time.Sleep(time.Second)
	young := e.job("young", 2)
	e.Create(young)
	e.awaitTold(young, scheduling.ReasonUnschedulable, "")

	preemptors := e.preempt(1)
	e.AwaitGone(victims...)
	e.awaitPods("old", 0, 2)
	e.awaitTold(cron, "Preempted", "^2 pods are evicted")
	e.SetPhase(corev1.PodSucceeded, preemptors...)
	e.awaitPods("old", 2, 0)
	e.awaitPods("young", 0, 2)
}

func TestEvictedServicesComeBackAndAreTold(t *testing.T) {
	e := newEnv(t, 4)
	services := []client.Object{e.deployment("web", 2), e.statefulSet("store", 2)}
	e.Create(services...)
	victims := slices.Concat(e.awaitPods("web", 2, 0), e.awaitPods("store", 2, 0))
	preemptors := e.preempt(4)
	e.awaitPods("web", 0, 2)
	e.awaitPods("store", 0, 1)
	e.SetPhase(corev1.PodSucceeded, preemptors...)
	for _, service := range services {
		e.awaitPods(service.GetName(), len(victims)/2, 0)
		e.awaitTold(service, "Preempted", "^2 pods are evicted")
	}
}

func TestJobThatAsksToCountDisruptionsKeepsThat(t *testing.T) {
	t.Parallel()
	for action, reason := range map[batchv1.PodFailurePolicyAction]string{
		batchv1.PodFailurePolicyActionCount:   batchv1.JobReasonBackoffLimitExceeded,
		batchv1.PodFailurePolicyActionFailJob: batchv1.JobReasonPodFailurePolicy,
	} {
		t.Run(string(action), func(t *testing.T) {
			e := newEnv(t, 1)
			job := e.fragileJob("job", 1, "143")
			job.Spec.CompletionMode = new(batchv1.IndexedCompletion)
			setRules(job, onDisruption(action))
			e.Create(job)
			e.awaitPods("job", 1, 0)
			e.preempt(1)
			e.awaitFailure(job, reason)
		})
	}
}

// JobSets have such a rule to tell a disruption from other failures.
func TestCleanExitCompletesNoIndexOfAJobThatFailsOnDisruptions(t *testing.T) {
	e := newEnv(t, 2)
	job := e.fragileJob("job", 2, "0")
	job.Spec.CompletionMode = new(batchv1.IndexedCompletion)
	job.Spec.Template.Annotations[kubelet.SlowToStop] = ""
	setRules(job, onDisruption(batchv1.PodFailurePolicyActionFailJob))
	e.Create(job)
	victims := e.awaitPods("job", 2, 0)
	preemptor := e.AddPod(1, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = urgent })
	e.awaitTold(job, "Preempted", "^2 pods")
	for _, pod := range victims {
		e.LetStop(pod)
	}
	e.AwaitRunning(preemptor)
	e.AwaitGone(victims...)
	e.SetPhase(corev1.PodSucceeded, preemptor)
	e.expectOnlyTheLastRunCounts(job, e.awaitPods("job", 2, 0))
}

// The eviction comes while the kubelet is stopping the pod.
func TestPodThatIsPastItsLimitStaysTheJobsFailure(t *testing.T) {
	e := newEnv(t, 1)
	job := e.fragileJob("job", 1, "143")
	job.Spec.Template.Spec.ActiveDeadlineSeconds = new(int64(1))
	job.Spec.Template.Annotations[kubelet.SlowToStop] = ""
	setRules(job, onDisruption(batchv1.PodFailurePolicyActionIgnore))
	e.Create(job)
	pod := e.awaitPods("job", 1, 0)[0]
	e.Await(pod, "SIGTERM", func() bool { return gang.Condition(pod, corev1.PodReady, corev1.ConditionFalse) != nil })
	e.AddGang(urgent, 1, 1, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = urgent })
	e.Await(pod, "its eviction", func() bool { return pod.DeletionTimestamp != nil })
	e.LetStop(pod)
	e.awaitFailure(job, batchv1.JobReasonBackoffLimitExceeded)
}

func TestJobIsWarnedThatItsDeadlineRunsWhileItWaits(t *testing.T) {
	e := newEnv(t, 1)
	job := e.job("job", 2)
	job.Spec.ActiveDeadlineSeconds = new(int64(forever))
	e.Create(job)
	e.awaitTold(job, workload.ReasonDeadlineRuns, `^activeDeadlineSeconds \(3000\) also runs while the gang waits`)
}

func TestVictimIsToldWhoEvictedIt(t *testing.T) {
	e := newEnv(t, 1)
	victim := e.AddPod(1, func(pod *corev1.Pod) { pod.Annotations = map[string]string{kubelet.SlowToStop: ""} })
	e.AwaitRunning(victim)
	preemptor := e.AddPod(1, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = urgent })
	e.AwaitEvent("Preempted", preemptor.Name, victim)
	if related := e.ListEvents("Preempted")[0].Related; related == nil || related.UID != preemptor.UID {
		t.Errorf("the Event refers to %v", related)
	}
	e.Refresh(victim)
	if c := gang.Condition(victim, corev1.DisruptionTarget, corev1.ConditionTrue); c == nil || !strings.Contains(c.Message, preemptor.Name) {
		t.Errorf("the condition is %v", c)
	}
}
