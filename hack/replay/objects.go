package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// epoch is the Unix time of the first submission. Any time would do but Go's zero time, which means "not set".
const epoch = 1_700_000_000

// quarterLabel is q1 on every fourth node from the first, q2 on every fourth from the second, and so on. Reservations can select by it.
const quarterLabel = "replay/quarter"

func (s seconds) time() time.Time { return time.Unix(epoch+int64(s), 0) }

// secondOf returns the first second that is not before t.
func secondOf(t time.Time) seconds { return seconds(t.Add(time.Second-1).Unix() - epoch) }

// templates makes objects as an API server would return them.
type templates struct {
	cluster
	schedulerName string
}

func (t templates) node(i int, labels map[string]string) *corev1.Node {
	node := testcluster.Node(fmt.Sprintf("node-%05d", i), int64(t.gpusPerNode), labels)
	node.Labels[quarterLabel] = fmt.Sprint("q", i%4+1)
	return node
}

// group returns the PodGroup of the trace's job i, which is submitted now.
func (templates) group(i int, j job, now seconds) *schedulingv1alpha1.PodGroup {
	// Gangs of the same moment are ordered by their UIDs, so those must sort as the submissions do.
	group := testcluster.PodGroup(j.namespace, fmt.Sprintf("job-%09d", i), int32(j.pods)) //nolint:gosec // The job fits the cluster.
	stamp(&group.ObjectMeta, now)
	return group
}

// pods returns the pods that are created now for the next run of a job.
func (t templates) pods(j job, s *submission, now seconds) []*corev1.Pod {
	requests := t.share(j.gpus)
	pods := make([]*corev1.Pod, j.pods)
	for i := range pods {
		pod := testcluster.Member(j.namespace, fmt.Sprint(s.gang.Name, "-", s.evictions, "-", i), s.gang.Name, int64(j.gpus))
		stamp(&pod.ObjectMeta, now)
		pod.Spec.SchedulerName = t.schedulerName
		pod.Spec.Containers[0].Resources.Requests = requests
		pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(i)
		if j.user != "" {
			pod.Labels[lockstepv1alpha1.UserLabel] = j.user
		}
		pod.Status.Phase = corev1.PodPending
		if j.limit != noLimit {
			// The time for a restart may take a run past the job's limit, and the job still gets to finish.
			pod.Spec.ActiveDeadlineSeconds = new(int64(max(j.limit, s.nextRun())))
		}
		pods[i] = pod
	}
	return pods
}

func stamp(meta *metav1.ObjectMeta, now seconds) {
	meta.UID = types.UID(meta.Name)
	meta.Generation = 1
	meta.CreationTimestamp = metav1.NewTime(now.time())
}

// share returns so many GPUs, with their share of a node's CPU and memory. Only GPUs ever run short.
func (t templates) share(gpus int) corev1.ResourceList {
	room := t.node(0, nil).Status.Allocatable
	part := func(whole int64) int64 { return whole * int64(gpus) / int64(t.gpusPerNode) }
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(part(room.Cpu().MilliValue()), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(part(room.Memory().Value()), resource.BinarySI),
		testcluster.GPU:       *resource.NewQuantity(int64(gpus), resource.DecimalSI),
	}
}

// runningOn returns a copy of pod that has been bound to node, and has started there, just now.
func runningOn(pod *corev1.Pod, node string, now seconds) *corev1.Pod {
	at := metav1.NewTime(now.time())
	running := gang.Assigned(pod, node)
	running.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &at, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: at},
	}}
	return running
}

// succeeded returns a copy of pod that has ended well.
func succeeded(pod *corev1.Pod) *corev1.Pod {
	ended := *pod
	ended.Status.Phase = corev1.PodSucceeded
	return &ended
}

// preempted returns a copy of pod that the scheduler has marked and deleted just now, and that has stopped.
func preempted(pod *corev1.Pod, now seconds) *corev1.Pod {
	at := metav1.NewTime(now.time())
	ended := *pod
	ended.DeletionTimestamp = &at
	ended.Status.Phase = corev1.PodFailed
	ended.Status.Conditions = append(slices.Clone(pod.Status.Conditions), corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler, LastTransitionTime: at,
	})
	return &ended
}
