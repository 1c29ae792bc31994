package gang

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PodState is what a pod means to its gang's quorum.
type PodState uint8

const (
	// Pending pods have no node, and Lockstep may give them one.
	Pending PodState = iota
	// Gated pods are behind a scheduling gate.
	Gated
	// Foreign pods wait for another scheduler.
	Foreign
	// Bound pods take room on a node.
	Bound
	// Succeeded pods ran to completion.
	Succeeded
	// Failed pods ended in failure.
	Failed
	// Terminating pods are being deleted. Their phase says nothing, since a killed pod may exit with 0.
	Terminating
	podStates
)

func (s PodState) String() string {
	return [podStates]string{"Pending", "Gated", "Foreign", "Bound", "Succeeded", "Failed", "Terminating"}[s]
}

// StateOf classifies pod. ours says whether it names one of Lockstep's profiles.
func StateOf(pod *corev1.Pod, ours bool) PodState {
	switch {
	case pod.DeletionTimestamp != nil:
		return Terminating
	case PhaseOf(pod) == corev1.PodSucceeded:
		return Succeeded
	case Ended(pod):
		return Failed
	case pod.Spec.NodeName != "":
		return Bound
	case !ours:
		return Foreign
	case len(pod.Spec.SchedulingGates) > 0:
		return Gated
	}
	return Pending
}

// PhaseOf takes the end of a service's pod for a failure, whatever it has exited with: its controller replaces it.
func PhaseOf(pod *corev1.Pod) corev1.PodPhase {
	if pod.Status.Phase == corev1.PodSucceeded && controlledBy(pod, "ReplicaSet", "ReplicationController", "StatefulSet", "RayCluster") {
		return corev1.PodFailed
	}
	return pod.Status.Phase
}

// Member is as much of a pod as the model needs. Two are equal if they mean the same to their gang.
type Member struct {
	Group Ref
	Name  string
	UID   types.UID
	State PodState
	// Ours is set if the pod names one of Lockstep's profiles.
	Ours  bool
	Phase corev1.PodPhase
	Node  string
	// Controller is the UID of the pod's controller, if it has one.
	Controller     types.UID
	ControllerName string
	// Revision, unless empty, keeps the member from starting beside those of another.
	Revision string
	// Template, unless empty, is the hash of the pod template of a workload that updates its pods a few at a time.
	Template string
	// Index is the one that its workload gives it, and its replacement too. It is [NoIndex] if there is none.
	Index int64
	// Disruption is the pod's DisruptionTarget condition, if that is true.
	Disruption Diagnosis
	// Failure is the reason and the message of a pod that has failed, such as one that the kubelet has refused.
	// If it has run out of time, the message describes its limit.
	Failure Diagnosis
	// Trouble is zero unless the pod is bound and the kubelet cannot run it.
	Trouble Trouble
	// Ready is the pod's Ready condition. HasBeenReady is set if that is true, or shows that it was.
	Ready, HasBeenReady bool
	Job                 JobPod
	// StuckAt is zero unless the pod is being deleted. It is [Stuck] if it is still there after that.
	StuckAt time.Time
	// These are in whole seconds, as the API keeps them. BoundAt is zero for a pod without a node, and
	// EndedAt unless the kubelet has said when its containers ended.
	Created, BoundAt, EndedAt time.Time
}

// MemberOf describes pod as a member of group. ours is as for [StateOf].
func MemberOf(pod *corev1.Pod, group Ref, ours bool) Member {
	m := Member{
		Group: group, Name: pod.Name, UID: pod.UID, State: StateOf(pod, ours), Ours: ours,
		Phase: PhaseOf(pod), Node: pod.Spec.NodeName, Created: pod.CreationTimestamp.Time,
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		m.Controller = owner.UID
		m.ControllerName = owner.Name
		m.Job = jobPodOf(pod, owner)
	}
	if pod.DeletionTimestamp != nil {
		m.StuckAt = pod.DeletionTimestamp.Add(overrunTolerance)
	}
	if m.Phase == corev1.PodFailed {
		m.Failure = failureOf(pod)
	}
	if m.State == Bound {
		m.Trouble = troubleOf(pod)
		m.Ready, m.HasBeenReady = readinessOf(pod)
	}
	if c := Condition(pod, corev1.DisruptionTarget, corev1.ConditionTrue); c != nil {
		m.Disruption = Diagnosis{c.Reason, Truncate(c.Message)}
	}
	if m.Node != "" {
		m.BoundAt = BoundAt(pod)
	}
	if Ended(pod) {
		for _, container := range pod.Status.ContainerStatuses {
			if end := container.State.Terminated; end != nil {
				m.EndedAt = Latest(m.EndedAt, end.FinishedAt.Time)
			}
		}
	}
	return m
}

func failureOf(pod *corev1.Pod) Diagnosis {
	if RanOutOfTime(pod) {
		return Diagnosis{pod.Status.Reason, Truncate(DescribeLimit(pod))}
	}
	return Diagnosis{pod.Status.Reason, Truncate(pod.Status.Message)}
}

// BoundAt returns when a pod that has a node got it. One that was created with its node has no condition that says so.
func BoundAt(pod *corev1.Pod) time.Time {
	if c := Condition(pod, corev1.PodScheduled, corev1.ConditionTrue); c != nil && !c.LastTransitionTime.IsZero() {
		return c.LastTransitionTime.Time
	}
	return pod.CreationTimestamp.Time
}

// Preempted reports whether a scheduler has evicted the member for a pod of higher priority.
func (m *Member) Preempted() bool {
	return m.Disruption.Reason == corev1.PodReasonPreemptionByScheduler
}

// RanOutOfTime reports whether the kubelet has ended the member at its limit.
func (m *Member) RanOutOfTime() bool { return m.Failure.Reason == reasonOutOfTime }

// CompletedWhileDeleted reports whether the member has exited with 0 while it was being deleted, and its Job counts that as a success.
func (m *Member) CompletedWhileDeleted() bool {
	return m.State == Terminating && m.Phase == corev1.PodSucceeded && m.Job.Tracked
}

func (m *Member) ended() bool { return m.State == Succeeded || m.State == Failed }
