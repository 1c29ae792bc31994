//go:build linux

package nodes_test

import (
	"fmt"
	"net"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode"
)

// A worker goes on when the test connects to one of its ports, so no test has to guess how long a step takes.
const (
	// readyPort opens once the worker handles SIGTERM.
	readyPort = "8000"
	// finishPort makes it succeed.
	finishPort = "8001"
	// stopPort opens on SIGTERM, in a worker that stops slowly, and lets it exit.
	stopPort = "8002"
)

// What a worker does on SIGTERM.
const (
	stopAtOnce = "exit 143"
	neverStop  = ""
)

func stopSlowly(exitCode int32) string {
	return fmt.Sprintf("nc -l -p %s; exit %d", stopPort, exitCode)
}

func worker(onSIGTERM string) []string {
	return []string{"sh", "-c", fmt.Sprintf("trap '%s' TERM; httpd -p %s; nc -l -p %s & wait $!", onSIGTERM, readyPort, finishPort)}
}

// restrict makes a pod pass the Restricted level.
func restrict(spec *corev1.PodSpec) {
	spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot:   new(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

// makeWorker makes a pod a worker that the GPU nodes take.
func makeWorker(spec *corev1.PodSpec, onSIGTERM string) {
	restrict(spec)
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: string(testcluster.GPU), Operator: corev1.TolerationOpExists})
	main := &spec.Containers[0]
	main.Image = realnode.Busybox
	main.Command = worker(onSIGTERM)
	main.StartupProbe = &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.Parse(readyPort)}},
		PeriodSeconds:    1,
		FailureThreshold: 600,
	}
}

type jobOption = func(*batchv1.Job)

// addJob creates an Indexed Job of workers, which fails with the first pod that it counts as failed.
// Its pods have the label for a gang and name no scheduler, so it is the chart that sends them to Lockstep.
func (e *env) addJob(name string, pods int32, gpus int64, options ...jobOption) *batchv1.Job {
	e.Helper()
	job := &batchv1.Job{ObjectMeta: e.Meta(name), Spec: batchv1.JobSpec{
		CompletionMode: new(batchv1.IndexedCompletion),
		Completions:    new(pods),
		Parallelism:    new(pods),
		BackoffLimit:   new(int32(0)),
	}}
	job.Spec.Template.Labels = map[string]string{lockstep.GangLabel: lockstep.AutoTemplate}
	spec := &job.Spec.Template.Spec
	*spec = e.NewPod("", "", gpus).Spec
	spec.SchedulerName = ""
	makeWorker(spec, stopAtOnce)
	for _, option := range options {
		option(job)
	}
	e.Create(job)
	return job
}

func container(job *batchv1.Job) *corev1.Container {
	return &job.Spec.Template.Spec.Containers[0]
}

func onSIGTERM(action string, graceSeconds int64) jobOption {
	return func(job *batchv1.Job) {
		container(job).Command = worker(action)
		job.Spec.Template.Spec.TerminationGracePeriodSeconds = &graceSeconds
	}
}

func timeLimit(seconds int64) jobOption {
	return func(job *batchv1.Job) { job.Spec.Template.Spec.ActiveDeadlineSeconds = &seconds }
}

// ignoresDisruptions is the rule that the docs recommend for drains and lost nodes.
func ignoresDisruptions(job *batchv1.Job) {
	job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
		Action:          batchv1.PodFailurePolicyActionIgnore,
		OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}},
	}}}
}

// template creates a GangTemplate, and returns the option that names it.
func (e *env) template(spec lockstep.GangTemplateSpec) jobOption {
	e.Helper()
	template := &lockstep.GangTemplate{ObjectMeta: e.Meta(e.NextName("template")), Spec: spec}
	e.Create(template)
	return func(job *batchv1.Job) { job.Spec.Template.Labels[lockstep.GangLabel] = template.Name }
}

// agesAtOnce returns the option for a gang that holds room as soon as it waits.
func (e *env) agesAtOnce() jobOption {
	e.Helper()
	var spec lockstep.GangTemplateSpec
	spec.ReserveAfterSeconds = new(int32(0))
	return e.template(spec)
}

func (e *env) podsOf(job *batchv1.Job) []*corev1.Pod {
	e.Helper()
	return e.ListPods(client.MatchingLabels{batchv1.JobNameLabel: job.Name})
}

// awaitPods waits until a Job has all its pods, apart from those that have ended or are being deleted, and holds is true of each.
func (e *env) awaitPods(job *batchv1.Job, wanted string, holds func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	e.Helper()
	e.Eventually(func() error {
		pods = slices.DeleteFunc(e.podsOf(job), func(pod *corev1.Pod) bool {
			return gang.Ended(pod) || pod.DeletionTimestamp != nil || !holds(pod)
		})
		if len(pods) != int(*job.Spec.Parallelism) {
			return fmt.Errorf("the Job %s has %d times %s, want %d", job.Name, len(pods), wanted, *job.Spec.Parallelism)
		}
		return nil
	})
	return pods
}

func (e *env) awaitRunning(job *batchv1.Job) []*corev1.Pod {
	e.Helper()
	return e.awaitPods(job, "a ready pod", ready)
}

func ready(pod *corev1.Pod) bool {
	return trueCondition(pod, corev1.PodReady) != nil
}

func bound(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != ""
}

// trueCondition returns nil unless the pod has this condition, and it is true.
func trueCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) *corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType && condition.Status == corev1.ConditionTrue {
			return &condition
		}
	}
	return nil
}

// connect returns once each worker has accepted a connection on a port.
func (e *env) connect(port string, pods ...*corev1.Pod) {
	e.Helper()
	for _, pod := range pods {
		e.Eventually(func() error {
			conn, err := net.DialTimeout("tcp", net.JoinHostPort(pod.Status.PodIP, port), testcluster.Patience)
			if err != nil {
				return fmt.Errorf("pod %s: %w", pod.Name, err)
			}
			return conn.Close()
		})
	}
}

// finish waits until a Job runs, lets its workers succeed, and requires that it has counted no other pod.
func (e *env) finish(job *batchv1.Job) {
	e.Helper()
	pods := e.awaitRunning(job)
	if e.Refresh(job); job.Status.Succeeded+job.Status.Failed > 0 {
		e.Fatalf("the Job %s has counted pods before its workers were done: %+v", job.Name, job.Status)
	}
	e.connect(finishPort, pods...)
	e.awaitCompletion(job)
}

func (e *env) awaitCompletion(job *batchv1.Job) {
	e.Helper()
	e.Await(job, "completion", func() bool { return job.Status.CompletionTime != nil })
}

// expectUntouched requires that each pod is still in its first container, and that nobody has begun to delete it.
func (e *env) expectUntouched(pods ...*corev1.Pod) {
	e.Helper()
	for _, pod := range pods {
		e.Refresh(pod)
		status := pod.Status.ContainerStatuses[0]
		inFirstContainer := status.State.Running != nil && status.RestartCount == 0
		if !inFirstContainer || pod.DeletionTimestamp != nil {
			e.Fatalf("pod %s has the deletion timestamp %v and the container %+v", pod.Name, pod.DeletionTimestamp, status)
		}
	}
}
