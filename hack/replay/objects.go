package main

import (
	"fmt"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// epoch is the Unix time of the first submission. Any time would do but Go's zero time, which means "not set".
const epoch = 1_700_000_000

func (s seconds) time() time.Time { return time.Unix(epoch+int64(s), 0) }

// secondOf returns the first second that is not before t.
func secondOf(t time.Time) seconds { return seconds(t.Add(time.Second-1).Unix() - epoch) }

// templates makes objects as an API server would return them.
type templates struct {
	cluster
	schedulerName string
}

func (t templates) node(i int, labels map[string]string) *corev1.Node {
	return testcluster.Node(fmt.Sprintf("node-%05d", i), int64(t.gpusPerNode), labels)
}

// objects returns the PodGroup and the pods of a job that is submitted now. serial counts the submissions.
func (t templates) objects(j job, serial int, now seconds) (*schedulingv1alpha1.PodGroup, []*corev1.Pod) {
	// Gangs of the same moment are ordered by their UIDs, so those must sort as the submissions do.
	name := fmt.Sprintf("job-%09d", serial)
	group := testcluster.PodGroup(metav1.NamespaceDefault, name, int32(j.pods)) //nolint:gosec // The job fits the cluster.
	stamp(&group.ObjectMeta, now)
	requests := t.share(j.gpus)
	pods := make([]*corev1.Pod, j.pods)
	for i := range pods {
		pod := testcluster.Member(group.Namespace, fmt.Sprint(name, "-", i), name, int64(j.gpus))
		stamp(&pod.ObjectMeta, now)
		pod.Spec.SchedulerName = t.schedulerName
		pod.Spec.Containers[0].Resources.Requests = requests
		pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(i)
		pod.Status.Phase = corev1.PodPending
		if j.limit != noLimit {
			pod.Spec.ActiveDeadlineSeconds = new(int64(j.limit))
		}
		pods[i] = pod
	}
	return group, pods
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
