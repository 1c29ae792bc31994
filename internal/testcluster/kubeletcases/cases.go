package kubeletcases

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

type testCase struct {
	name string
	run  func(*env)
}

// podCases share the node.
var podCases = []testCase{
	{"a pod is Pending with a startTime before it runs", startsSlowly},
	{"a deleted pod that exits with 0 succeeds", deletion(Behaviour{}, 30, corev1.PodSucceeded, 0)},
	{"a deleted pod that exits with 143 fails", deletion(Behaviour{ExitCode: 143}, 30, corev1.PodFailed, 143)},
	{"a deleted pod takes its time", deletion(Behaviour{StopSeconds: 3}, 30, corev1.PodSucceeded, 0)},
	{"a deleted pod is killed at the end of its grace period", deletion(Behaviour{StopSeconds: 600}, 3, corev1.PodFailed, 137)},
	{"a pod past its deadline runs through its grace period and then fails", failsAfterItsDeadline},
	{"a pod without its image stays Pending", lacksItsImage},
	{"a crash fails a pod that is never restarted", crashesOnce},
	{"a crash loop stays Running", crashesAgainAndAgain},
	{"a pod that does not fit is refused", doesNotFit},
	{"a ConfigMap is updated under a running pod", seesANewConfigMap},
}

// nodeCases need the node for themselves, and leave it as they found it.
var nodeCases = []testCase{
	{"a pod is refused for want of healthy devices", lacksHealthyDevices},
	{"the pods of a dead kubelet stay until it is back", outlastsItsKubelet},
}

func startsSlowly(e *env) {
	pod := e.addPod(Behaviour{})
	pod.await("to have a startTime", func() bool { return pod.Status.StartTime != nil })
	pod.require("to be Pending in ContainerCreating", pod.Status.Phase == corev1.PodPending && pod.waitsIn("ContainerCreating"))
	startTime := pod.Status.StartTime
	pod.await("to be ready", pod.ready)
	pod.require("to be Running, with its container", pod.Status.Phase == corev1.PodRunning && pod.container().State.Running != nil)
	pod.require("to keep its startTime", pod.Status.StartTime.Equal(startTime))
}

func deletion(behaviour Behaviour, graceSeconds int, phase corev1.PodPhase, code int32) func(*env) {
	return func(e *env) {
		pod := e.addReadyPod(behaviour, func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(graceSeconds)) })
		deletedAt := time.Now()
		e.Delete(pod.DeepCopy())
		pod.awaitEnd(phase, "")
		pod.require(fmt.Sprint("to have exited with ", code), pod.exitedWith(code))
		pod.require("not to be ready", !pod.ready())
		pod.requireElapsed(deletedAt, min(behaviour.StopSeconds, graceSeconds))
		pod.awaitGone()
	}
}

func (h *history) requireElapsed(since time.Time, seconds int) {
	h.env.Helper()
	h.require(fmt.Sprintf("to take %d s or more", seconds), time.Since(since) >= time.Duration(seconds)*time.Second)
}

func failsAfterItsDeadline(e *env) {
	const stopSeconds = 3
	pod := e.addReadyPod(Behaviour{ExitCode: 0, StopSeconds: stopSeconds})
	limitedAt := time.Now()
	e.Patch(pod.DeepCopy(), `{"spec": {"activeDeadlineSeconds": 1}}`)
	pod.await("not to be ready", func() bool { return !pod.ready() })
	pod.require("to be Running, with no reason", pod.Status.Phase == corev1.PodRunning && pod.Status.Reason == "")
	pod.awaitEnd(corev1.PodFailed, "DeadlineExceeded")
	pod.requireElapsed(limitedAt, stopSeconds)
	pod.require("not to be deleted", pod.DeletionTimestamp == nil)
	pod.await("to have exited with 0", func() bool { return pod.exitedWith(0) })
}

func lacksItsImage(e *env) {
	pod := e.addPod(Behaviour{ImageAbsent: true})
	pod.await("to fail to pull", func() bool { return pod.waitsIn("ErrImagePull") || pod.waitsIn("ImagePullBackOff") })
	pod.require("to be Pending with a startTime", pod.Status.Phase == corev1.PodPending && pod.Status.StartTime != nil)
	e.Delete(pod.DeepCopy())
	pod.awaitEnd(corev1.PodFailed, "")
	pod.awaitGone()
}

func crashesOnce(e *env) {
	pod := e.addPod(Behaviour{Crashes: true, ExitCode: 3})
	pod.awaitEnd(corev1.PodFailed, "")
	pod.require("to have exited with 3", pod.exitedWith(3))
}

func crashesAgainAndAgain(e *env) {
	pod := e.addPod(Behaviour{Crashes: true, ExitCode: 3}, func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure })
	pod.await("to crash after a restart", func() bool {
		return pod.container().RestartCount > 0 && (pod.exitedWith(3) || pod.waitsIn("CrashLoopBackOff"))
	})
	pod.require("to be Running and not ready", pod.Status.Phase == corev1.PodRunning && !pod.ready())
	last := pod.container().LastTerminationState.Terminated
	pod.require("to show an earlier crash", last != nil && last.ExitCode == 3)
}

func asksFor(name corev1.ResourceName, amount int64) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{name: *resource.NewQuantity(amount, resource.DecimalSI)}
	}
}

func (h *history) awaitRefusal(reason, message string) {
	h.env.Helper()
	h.awaitEnd(corev1.PodFailed, reason)
	h.require("to say: "+message, strings.HasPrefix(h.Status.Message, "Pod was rejected: "+message))
	h.require("to have no container statuses and no conditions", len(h.Status.ContainerStatuses) == 0 && len(h.Status.Conditions) == 0)
}

func doesNotFit(e *env) {
	pod := e.addPod(Behaviour{}, asksFor(corev1.ResourceCPU, 1000))
	pod.awaitRefusal("OutOfcpu", "Node didn't have enough resource: cpu, requested: 1000000, used: ")
}

func seesANewConfigMap(e *env) {
	const volume = "config"
	config := &corev1.ConfigMap{ObjectMeta: e.Meta("config"), Data: map[string]string{"file": "old"}}
	e.Create(config)
	pod := e.addReadyPod(Behaviour{}, func(pod *corev1.Pod) {
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: config.Name}}
		pod.Spec.Volumes = []corev1.Volume{{Name: volume, VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: volume, MountPath: "/config"}}
	})
	pod.require("to read the old file", e.kubelet.ReadFile(e.Fixture, pod.Pod, volume, "file") == "old")
	e.Patch(config, `{"data": {"file": "new"}}`)
	e.Eventually(func() error {
		// A kubelet updates the volumes when it syncs the pod, which without a change is once a minute.
		e.Annotate("test/sync", e.NextName("sync"), pod.DeepCopy())
		if got := e.kubelet.ReadFile(e.Fixture, pod.Pod, volume, "file"); got != "new" {
			return fmt.Errorf("the pod reads %q", got)
		}
		return nil
	})
}

func lacksHealthyDevices(e *env) {
	node := e.node()
	all := node.Status.Capacity.Name(testcluster.GPU, resource.DecimalSI).Value()
	awaitAllocatable := func(n int64) {
		e.Await(node, fmt.Sprint(n, " allocatable GPUs"), func() bool { return node.Status.Allocatable.Name(testcluster.GPU, resource.DecimalSI).Value() == n })
	}
	e.kubelet.SetHealthyDevices(e.Fixture, 1)
	e.addPod(Behaviour{}, asksFor(testcluster.GPU, 2)).awaitRefusal("UnexpectedAdmissionError",
		"Allocate failed due to requested number of devices unavailable for nvidia.com/gpu. Requested: 2, Available: 1, which is unexpected")
	e.addReadyPod(Behaviour{}, asksFor(testcluster.GPU, 1))
	awaitAllocatable(1)
	e.kubelet.SetHealthyDevices(e.Fixture, all)
	awaitAllocatable(all)
}

func outlastsItsKubelet(e *env) {
	tolerant := e.addReadyPod(Behaviour{})
	evicted := e.addReadyPod(Behaviour{}, func(pod *corev1.Pod) {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
		pod.Spec.Tolerations = []corev1.Toleration{{
			Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(0)),
		}}
	})
	e.kubelet.Kill(e.Fixture)
	tolerant.await("not to be ready", func() bool { return !tolerant.ready() })
	tolerant.require("to be Running", tolerant.Status.Phase == corev1.PodRunning)
	evicted.await("to be evicted", func() bool { return evicted.DeletionTimestamp != nil })
	// A live kubelet would have ended it by the end of its grace period.
	time.Sleep(time.Until(evicted.DeletionTimestamp.Add(2 * time.Second)))
	e.AwaitRunning(evicted.DeepCopy())

	e.kubelet.Start(e.Fixture)
	evicted.awaitGone()
	tolerant.await("to be ready again", tolerant.ready)
	tolerant.require("not to have been restarted", tolerant.container().RestartCount == 0)
	node := e.node()
	unready := func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeUnreachable || taint.Key == corev1.TaintNodeNotReady
	}
	e.Await(node, "to lose its taints", func() bool { return !slices.ContainsFunc(node.Spec.Taints, unready) })
}
