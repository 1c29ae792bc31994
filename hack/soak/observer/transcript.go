package observer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// TimeFormat is that of a transcript, and the time of day in the programs' logs.
const TimeFormat = "15:04:05.000"

// transcript has a line for each change that helps a person to follow a record.
type transcript struct {
	text strings.Builder
	last map[types.UID]string
}

// Transcript returns what has been seen, a line for each change.
func (r *Record) Transcript() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.transcript.text.String()
}

func (t *transcript) note(at time.Time, object metav1.Object, deleted bool) {
	line := describe(object)
	if line != "" && deleted {
		line = object.GetName() + " has gone"
	}
	if line == t.last[object.GetUID()] {
		return
	}
	t.last[object.GetUID()] = line
	fmt.Fprintf(&t.text, "%s %s\n", at.Format(TimeFormat), line)
}

func describe(object metav1.Object) string {
	switch o := object.(type) {
	case *corev1.Pod:
		return describePod(o)
	case *corev1.Node:
		return describeNode(newNode(o))
	case *lockstepv1alpha1.Team:
		// What came from the API server can be written as JSON.
		spec, _ := json.Marshal(o.Spec)
		return fmt.Sprintf("Team %s: %s", o.Name, spec)
	case *lockstepv1alpha1.NodeReservation:
		spec, _ := json.Marshal(o.Spec)
		return fmt.Sprintf("NodeReservation %s: %s", o.Name, spec)
	case *batchv1.Job:
		return fmt.Sprintf("Job %s: parallelism %d, suspend %t, %d succeeded, %d failed",
			o.Name, *o.Spec.Parallelism, *o.Spec.Suspend, o.Status.Succeeded, o.Status.Failed)
	case *appsv1.Deployment:
		return fmt.Sprintf("Deployment %s: replicas %d, %d of %d updated", o.Name, *o.Spec.Replicas, o.Status.UpdatedReplicas, o.Status.Replicas)
	case *schedulingv1alpha1.PodGroup:
		status := ptr.Deref(o.Status.Scheduler, schedulingv1alpha1.SchedulerStatus{})
		return fmt.Sprintf("PodGroup %s: minMember %d, %s, %d repairs, %d loans %s %s %s",
			o.Name, o.Spec.MinMember, o.Status.Phase, len(status.Repairs), len(status.Loans), status.Guarantee, status.Reason, status.Message)
	case *corev1.Event:
		// The status of a group says why it waits.
		repeatsStatus := slices.Contains([]string{"Scheduled", "Unschedulable", "Reserving"}, o.Reason)
		if strings.Contains(o.ReportingController, "lockstep") && !repeatsStatus {
			return fmt.Sprintf("  Event on %s %s: %s: %s", o.InvolvedObject.Kind, o.InvolvedObject.Name, o.Reason, o.Message)
		}
	}
	return ""
}

func describeNode(n *node) string {
	return fmt.Sprintf("Node %s: in %s, %+v of %+v allocatable, in service %t", n.name, n.rack, n.allocatable, n.size, n.inService)
}

func describePod(pod *corev1.Pod) string {
	words := []string{"Pod " + pod.Name + ":", string(pod.Status.Phase), pod.Status.Reason, evictionCause(pod)}
	if _, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); scheduled != nil {
		words = append(words, scheduled.Reason)
	}
	if bound(pod) {
		words = append(words, "on", pod.Spec.NodeName)
	}
	if limitedByTeam(pod) {
		words = append(words, "for", limitOf(pod).String())
	}
	if pod.DeletionTimestamp != nil {
		words = append(words, "(deleted)")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}
