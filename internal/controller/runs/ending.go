package runs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// maxMessageBytes keeps a run's message within the length of its field.
const maxMessageBytes = 512

// Ending says why a run has ended, or why a member has left it. The message of a member's continues a sentence that begins with its name.
type Ending struct {
	Reason  schedulingv1alpha1.RunEndReason
	Message string
	// EvictedFor is zero unless Lockstep has evicted the member.
	EvictedFor schedulingv1alpha1.Reference
}

// isImposed is true of an eviction and of a limit. What else happens to a gang at such a time follows from that.
func (e Ending) isImposed() bool {
	switch e.Reason {
	case schedulingv1alpha1.RunPreempted, schedulingv1alpha1.RunReclaimed, schedulingv1alpha1.RunEvicted, schedulingv1alpha1.RunEndedAtLimit:
		return true
	default:
		return false
	}
}

// saysLittle is true where all that is known is that the members have gone.
func (e Ending) saysLittle() bool {
	return e.Reason == "" || e.Reason == schedulingv1alpha1.RunDeleted || e.Reason == schedulingv1alpha1.RunEndUnknown
}

func (e Ending) ofMember(name string) Ending {
	e.Message = "member " + name + " " + e.Message
	return e
}

// EndingOfPod says how a pod has ended, whether or not it is in a gang.
func EndingOfPod(pod *corev1.Pod) Ending {
	return endingOf(pod, new(gang.MemberOf(pod, gang.Ref{Namespace: pod.Namespace}, true)))
}

func endingOf(pod *corev1.Pod, m *gang.Member) Ending {
	deleted := gang.DeletedAt(pod)
	isCleanedUp := !m.EndedAt.IsZero() && m.EndedAt.Before(deleted)
	endedByItself := gang.Ended(pod) && (m.State != gang.Terminating || isCleanedUp)
	switch mark := gang.Condition(pod, gang.EvictedCondition, corev1.ConditionTrue); {
	case m.RanOutOfTime():
		return Ending{Reason: schedulingv1alpha1.RunEndedAtLimit, Message: "ended at " + m.Failure.Message}
	case mark != nil:
		// The message begins with the scheduler's name.
		_, message, _ := strings.Cut(mark.Message, ": ")
		preemptor, _ := gang.FindID(message, pod.Namespace)
		return Ending{
			Reason: EvictionReason(mark.Reason), Message: "was " + gang.WithoutOtherTenants(cmp.Or(message, "evicted"), pod.Namespace),
			EvictedFor: preemptor.ReferenceIn(pod.Namespace),
		}
	case endedByItself && m.Phase == corev1.PodSucceeded:
		return Ending{Reason: schedulingv1alpha1.RunSucceeded}
	case m.Preempted():
		return Ending{Reason: schedulingv1alpha1.RunPreempted, Message: m.DescribeDisruption()}
	case m.Disruption.Reason != "":
		return Ending{Reason: schedulingv1alpha1.RunEvicted, Message: m.DescribeDisruption()}
	case endedByItself:
		return Ending{Reason: schedulingv1alpha1.RunFailed, Message: describeFailure(pod, m)}
	case m.State == gang.Terminating:
		return Ending{Reason: schedulingv1alpha1.RunDeleted, Message: "was deleted"}
	}
	return Ending{Reason: schedulingv1alpha1.RunEndUnknown, Message: "went while the controller was not watching, or has left the group"}
}

// EvictionReason returns why a run ends that Lockstep evicts for the given cause.
func EvictionReason(cause string) schedulingv1alpha1.RunEndReason {
	switch reason := schedulingv1alpha1.RunEndReason(cause); reason {
	case schedulingv1alpha1.RunPreempted, schedulingv1alpha1.RunReclaimed:
		return reason
	default:
		return schedulingv1alpha1.RunEvicted
	}
}

// describeFailure names the container that failed first. Sidecars come last, since the kubelet stops them once the others have ended.
func describeFailure(pod *corev1.Pod, m *gang.Member) string {
	failed := "failed on node " + m.Node
	if m.Failure.Reason != "" {
		// The kubelet gives a reason where it has refused or ended the pod itself.
		return strings.TrimSuffix(fmt.Sprintf("%s (%s): %s", failed, m.Failure.Reason, m.Failure.Message), ": ")
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		crashed := slices.DeleteFunc(slices.Clone(statuses), func(c corev1.ContainerStatus) bool {
			return c.State.Terminated == nil || c.State.Terminated.ExitCode == 0
		})
		if len(crashed) == 0 {
			continue
		}
		first := slices.MinFunc(crashed, func(a, b corev1.ContainerStatus) int {
			return a.State.Terminated.FinishedAt.Compare(b.State.Terminated.FinishedAt.Time)
		})
		end := first.State.Terminated
		message := fmt.Sprintf("%s: container %s exited with code %d", failed, first.Name, end.ExitCode)
		if end.Reason != "" && end.Reason != "Error" {
			message += " (" + end.Reason + ")"
		}
		return message
	}
	if pod.Status.Phase == corev1.PodSucceeded {
		return "exited with code 0, though it is meant to run for ever"
	}
	return failed
}

// withVerdict returns the ending of a run once its workload has had its say. The pods' word stands where it says more. w may be nil.
func (e Ending) withVerdict(w *schedulingv1alpha1.Workload) Ending {
	if w == nil || w.Stopped == nil || w.Stopped.Message == workload.BetweenClusters {
		return e
	}
	verdict := func(reason schedulingv1alpha1.RunEndReason, what string) Ending {
		message := fmt.Sprintf("%s %s %s", w.Kind, w.Name, what)
		if w.Part != "" && reason == schedulingv1alpha1.RunSucceeded {
			// The rest of the workload may go on.
			message = fmt.Sprintf("part %s of %s", w.Part, message)
		}
		if reason == schedulingv1alpha1.RunFailed && w.Stopped.Message != "" {
			message += ": " + w.Stopped.Message
		}
		return Ending{Reason: reason, Message: message}
	}
	succeeded := e.Reason == schedulingv1alpha1.RunSucceeded
	switch stop := w.Stopped; {
	case stop.Reason == schedulingv1alpha1.StopSucceeded && !succeeded:
		return verdict(schedulingv1alpha1.RunSucceeded, "succeeded")
	case stop.Reason == schedulingv1alpha1.StopSuspended && e.saysLittle():
		return verdict(schedulingv1alpha1.RunSuspended, "was suspended")
	case stop.Reason != schedulingv1alpha1.StopFailed, !succeeded && !e.saysLittle():
		return e
	case isAboutDeadline(stop.Message):
		return verdict(schedulingv1alpha1.RunEndedAtLimit, "ended at its own limit (activeDeadlineSeconds)")
	}
	return verdict(schedulingv1alpha1.RunFailed, "failed")
}

// isAboutDeadline knows the words of the Job controller and of the operators for a workload that has run out of time.
func isAboutDeadline(message string) bool {
	return strings.Contains(message, "DeadlineExceeded") || strings.Contains(message, "longer than specified deadline")
}

func endingIn(run *schedulingv1alpha1.Run) Ending {
	e := Ending{Reason: run.Reason, Message: run.Message}
	if run.EvictedFor != nil {
		e.EvictedFor = *run.EvictedFor
	}
	return e
}

func (e Ending) storeIn(run *schedulingv1alpha1.Run) {
	run.Reason = e.Reason
	run.Message = gang.TruncateTo(e.Message, maxMessageBytes)
	run.EvictedFor = nil
	if e.EvictedFor.Kind != "" {
		run.EvictedFor = &e.EvictedFor
	}
}
