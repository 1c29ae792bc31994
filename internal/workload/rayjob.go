package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// rayJobAPI is not among the kinds, since a RayJob's gang is that of its RayCluster.
var rayJobAPI = served("RayJob", "ray.io", "v1", "rayjobs")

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
