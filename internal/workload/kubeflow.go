package workload

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

const kubeflowPrefix = "training.kubeflow.org/"

// mpiJob is a launcher and workers. Its launcher belongs to a Job, and so does not know the MPIJob's UID.
type mpiJob struct{}

func (mpiJob) API() API { return served("MPIJob", "kubeflow.org", "v2beta1", "mpijobs") }

func (mpiJob) identify(pod *corev1.Pod) (Identity, bool) {
	label := func(key string) string { return pod.Labels[kubeflowPrefix+key] }
	return Identity{Name: label("job-name"), Role: label("job-role")}, label("operator-name") == "mpi-operator"
}

func (mpiJob) read(object *unstructured.Unstructured, w *Workload) error {
	j, err := decode[kubeflowJob](object)
	launcher := j.addRoles(w, j.Spec.MPIReplicas, "Launcher")
	if launcher != nil && j.Spec.LauncherCreationPolicy == "WaitForWorkersReady" {
		w.Roles[0].Later = launcher.Template.laterPods()
	}
	return err
}

// pyTorchJob is a master, if it has one, and workers.
type pyTorchJob struct{}

func (pyTorchJob) API() API {
	return served("PyTorchJob", "kubeflow.org", "v1", "pytorchjobs").withUID()
}

func (k pyTorchJob) identify(pod *corev1.Pod) (Identity, bool) {
	id, controlled := controlledBy(pod, k.API())
	id.Role = pod.Labels[kubeflowPrefix+"replica-type"]
	return id, controlled
}

func (pyTorchJob) read(object *unstructured.Unstructured, w *Workload) error {
	j, err := decode[kubeflowJob](object)
	j.addRoles(w, j.Spec.PyTorchReplicas, "Master")
	return err
}

// kubeflowJob has the fields of both kinds.
type kubeflowJob struct {
	Spec struct {
		MPIReplicas            map[string]*kubeflowReplicas `json:"mpiReplicaSpecs"`
		PyTorchReplicas        map[string]*kubeflowReplicas `json:"pytorchReplicaSpecs"`
		LauncherCreationPolicy string                       `json:"launcherCreationPolicy"`
		ElasticPolicy          struct {
			MinReplicas *int32 `json:"minReplicas"`
		} `json:"elasticPolicy"`
		RunPolicy struct {
			Suspend          bool  `json:"suspend"`
			Deadline         int64 `json:"activeDeadlineSeconds"`
			SchedulingPolicy struct {
				MinAvailable *int32 `json:"minAvailable"`
			} `json:"schedulingPolicy"`
		} `json:"runPolicy"`
	} `json:"spec"`
	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

type kubeflowReplicas struct {
	Replicas *int32      `json:"replicas"`
	Template podTemplate `json:"template"`
}

// addRoles adds the role of the given name first, and returns its spec if the job has one. It then adds the workers,
// who make up what is left of a lower minimum.
func (j *kubeflowJob) addRoles(w *Workload, specs map[string]*kubeflowReplicas, chiefName string) (chief *kubeflowReplicas) {
	w.Stopped = j.Spec.RunPolicy.Suspend || j.Status.Conditions.anyTrue("Succeeded", "Failed")
	w.DeadlineSeconds = j.Spec.RunPolicy.Deadline
	var chiefs int32
	chief = specs[chiefName]
	if chief != nil {
		chiefs = w.addRole(strings.ToLower(chiefName), ptr.Deref(chief.Replicas, 1), &chief.Template).Size
	}
	if workers := specs["Worker"]; workers != nil {
		replicas := ptr.Deref(workers.Replicas, 1)
		least := ptr.Deref(j.Spec.ElasticPolicy.MinReplicas, replicas)
		if total := j.Spec.RunPolicy.SchedulingPolicy.MinAvailable; total != nil {
			least = max(*total, 0) - chiefs
		}
		w.addRole("worker", min(max(least, 1), replicas), &workers.Template)
	}
	return chief
}
