package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// rayJob has no gang, since its RayCluster has. It is read for why it has deleted that cluster.
type rayJob struct{}

// RayJobKind is the name of that kind.
const RayJobKind = "RayJob"

// BetweenClusters is the message of a RayJob's stop that nobody has asked for. It says nothing about why the last run has ended.
const BetweenClusters = "it waits for its next cluster"

var rayJobAPI = served(RayJobKind, "ray.io", "v1", "rayjobs")

func (rayJob) API() API { return rayJobAPI }

func (rayJob) identify(*corev1.Pod) (Identity, bool) { return Identity{}, false }

func (rayJob) read(object *unstructured.Unstructured, w *Workload) error {
	j, err := decode[struct {
		Spec struct {
			Suspend bool `json:"suspend"`
		} `json:"spec"`
		Status struct {
			Deployment string `json:"jobDeploymentStatus"`
			Job        string `json:"jobStatus"`
			Reason     string `json:"reason"`
			Message    string `json:"message"`
			EndedAt    string `json:"endTime"`
			Failures   int32  `json:"failed"`
		} `json:"status"`
	}](object)
	status := &j.Status
	switch {
	case status.Deployment == "Complete" && status.Job == "SUCCEEDED":
		w.Stop = newStop(schedulingv1alpha1.StopSucceeded, status.Message, status.EndedAt)
	case status.Deployment == "Complete", status.Deployment == "Failed":
		w.Stop = newStop(schedulingv1alpha1.StopFailed, explained(status.Reason, status.Message), status.EndedAt)
	case j.Spec.Suspend:
		w.Stop = newStop(schedulingv1alpha1.StopSuspended, "", "")
	}
	w.Interim = newStop(schedulingv1alpha1.StopSuspended, BetweenClusters, "")
	// The state Retrying passes too quickly to be relied on.
	if status.Failures > 0 {
		w.Interim = newStop(schedulingv1alpha1.StopFailed, "it is tried again on a new cluster", "")
	}
	return err
}

// rerunOfRayJob is for the eviction of the named cluster's head. KubeRay deletes the cluster and the submitter of a job
// that is Suspending, and resumes the job at once because its spec does not ask for a suspension.
func rerunOfRayJob(cluster string, object *unstructured.Unstructured) *RerunStatus {
	j, err := decode[struct {
		Spec struct {
			Suspend        bool   `json:"suspend"`
			SubmissionMode string `json:"submissionMode"`
		} `json:"spec"`
		Status struct {
			Cluster    string `json:"rayClusterName"`
			Deployment string `json:"jobDeploymentStatus"`
			Job        string `json:"jobStatus"`
		} `json:"status"`
	}](object)
	if err != nil || j.Spec.Suspend || j.Status.Cluster != cluster {
		return nil
	}
	submittedByUser := j.Spec.SubmissionMode == "InteractiveMode"
	underWay := slices.Contains([]string{"Initializing", "Running"}, j.Status.Deployment)
	hasResult := slices.Contains([]string{"SUCCEEDED", "FAILED", "STOPPED"}, j.Status.Job)
	if submittedByUser || !underWay || hasResult {
		return nil
	}
	return &RerunStatus{RayJob: "Suspending"}
}
