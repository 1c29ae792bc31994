package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

const (
	kubeflowPrefix = "training.kubeflow.org/"
	kubeflowWorker = "worker"
)

// mpiJob is the MPI Operator's launcher and workers. Its launcher belongs to a Job, and so does not know the MPIJob's UID.
type mpiJob struct{}

func (mpiJob) API() API { return served("MPIJob", "kubeflow.org", "v2beta1", "mpijobs") }

func (mpiJob) identify(pod *corev1.Pod) (Identity, bool) {
	label := func(key string) string { return pod.Labels[kubeflowPrefix+key] }
	return Identity{Name: label("job-name"), Role: label("job-role")}, label("operator-name") == "mpi-operator"
}

func (mpiJob) read(object *unstructured.Unstructured, w *Workload) error {
	j, err := readKubeflowJob(object, "mpiReplicaSpecs", 0)
	// A worker that has succeeded is not made again. The gang cannot count on it after an eviction, since its launcher has another controller.
	if workers := j.replicas[kubeflowWorker]; workers != nil {
		workers.Replicas = new(*workers.Replicas - j.endsOf(kubeflowWorker).Succeeded)
	}
	j.addRoles(w)
	for i := range w.Roles {
		if role := &w.Roles[i]; role.Name == "launcher" && j.Spec.LauncherCreationPolicy == "WaitForWorkersReady" {
			role.Later = j.replicas[role.Name].Template.laterPods()
		}
	}
	return err
}

// trainingJob is a kind of the training-operator, with a role for each replica type. The operator makes all pods at once:
// the launcher of its MPIJob waits for the workers in an init container.
type trainingJob struct {
	api API
	// specsField is the field of the spec that has the replica types.
	specsField string
	// defaultWorkers is how many workers there are if their replicas are not given.
	defaultWorkers int32
}

var (
	pyTorchJob = newTrainingJob("PyTorchJob", "pytorchReplicaSpecs")
	tfJob      = newTrainingJob("TFJob", "tfReplicaSpecs")
	xgBoostJob = newTrainingJob("XGBoostJob", "xgbReplicaSpecs")
	jaxJob     = newTrainingJob("JAXJob", "jaxReplicaSpecs")
	paddleJob  = newTrainingJob("PaddleJob", "paddleReplicaSpecs")
	mpiJobV1   = trainingJob{api: served("MPIJob", "kubeflow.org", "v1", "mpijobs").withUID().onlyThisVersion(), specsField: "mpiReplicaSpecs"}
)

func newTrainingJob(kind, specsField string) trainingJob {
	return trainingJob{api: served(kind, "kubeflow.org", "v1", strings.ToLower(kind)+"s").withUID(), specsField: specsField, defaultWorkers: 1}
}

func (k trainingJob) API() API { return k.api }

func (k trainingJob) identify(pod *corev1.Pod) (Identity, bool) {
	id, controlled := controlledBy(pod, k.api)
	if controlled {
		id.Role = pod.Labels[kubeflowPrefix+"replica-type"]
	}
	return id, controlled
}

func (k trainingJob) read(object *unstructured.Unstructured, w *Workload) error {
	j, err := readKubeflowJob(object, k.specsField, k.defaultWorkers)
	if k == mpiJobV1 && has(object.GetAnnotations(), SuspendedForEviction) {
		// To its gang this is an eviction like any other, so the groups are not stopped and keep their place in line.
		j.Spec.RunPolicy.Suspend = false
		w.Interruption = &Interruption{
			Noticed: j.Status.Conditions.anyTrue("Suspended", "Succeeded", "Failed"), Resumed: !isRunPolicySuspended(object),
			PodSelector: kubeflowPrefix + "job-name=" + object.GetName(),
		}
	}
	j.addRoles(w)
	return err
}

// isListedByLabel reports whether pod's operator is one that finds its pods by the label operator-name alone.
func isListedByLabel(pod *corev1.Pod) bool {
	return slices.ContainsFunc([]trainingJob{pyTorchJob, tfJob, xgBoostJob, jaxJob, paddleJob}, func(k trainingJob) bool {
		_, controlled := k.identify(pod)
		return controlled
	})
}

// kubeflowJob has the fields of all these kinds.
type kubeflowJob struct {
	kubeflowFields
	// replicas has the replica types in lower case, as the pods' labels have them. The operators take them in any case.
	replicas map[string]*kubeflowReplicas
}

type kubeflowFields struct {
	Spec struct {
		LauncherCreationPolicy string `json:"launcherCreationPolicy"`
		DynamicWorkers         bool   `json:"enableDynamicWorker"`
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
		Conditions conditions              `json:"conditions"`
		Replicas   map[string]kubeflowEnds `json:"replicaStatuses"`
	} `json:"status"`
}

type kubeflowReplicas struct {
	Replicas      *int32               `json:"replicas"`
	RestartPolicy corev1.RestartPolicy `json:"restartPolicy"`
	Template      podTemplate          `json:"template"`
}

// kubeflowEnds counts the pods of a replica type that have ended and still exist.
type kubeflowEnds struct {
	Succeeded int32 `json:"succeeded"`
	Failed    int32 `json:"failed"`
}

func readKubeflowJob(object *unstructured.Unstructured, specsField string, defaultWorkers int32) (*kubeflowJob, error) {
	fields, err := decode[kubeflowFields](object)
	// If that is no map there are no roles. The CRDs allow nothing else.
	raw, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", specsField)
	rawSpecs, _ := raw.(map[string]any)
	specs, specsErr := decode[map[string]*kubeflowReplicas](&unstructured.Unstructured{Object: rawSpecs})
	j := &kubeflowJob{kubeflowFields: fields, replicas: map[string]*kubeflowReplicas{}}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		if specs[name] != nil {
			j.replicas[strings.ToLower(name)] = specs[name]
		}
	}
	if workers := j.replicas[kubeflowWorker]; workers != nil && workers.Replicas == nil {
		workers.Replicas = &defaultWorkers
	}
	return j, cmp.Or(err, specsErr)
}

// addRoles adds the workers last. They make up what the other roles leave of a lower minimum.
func (j *kubeflowJob) addRoles(w *Workload) {
	w.Stop = j.Status.Conditions.stop(j.Spec.RunPolicy.Suspend, []string{"Succeeded"}, []string{"Failed"})
	w.DeadlineSeconds = j.Spec.RunPolicy.Deadline
	var others int64
	for _, name := range slices.Sorted(maps.Keys(j.replicas)) {
		if name != kubeflowWorker {
			others += int64(j.addRole(w, name).Size)
		}
	}
	if j.replicas[kubeflowWorker] == nil {
		return
	}
	workers := j.addRole(w, kubeflowWorker)
	replicas := workers.Size
	least := ptr.Deref(j.Spec.ElasticPolicy.MinReplicas, replicas)
	if total := j.Spec.RunPolicy.SchedulingPolicy.MinAvailable; total != nil {
		least = int32(max(int64(*total)-others, 0)) //nolint:gosec // It is from 0 to total.
	}
	workers.Size = min(max(least, 1), replicas)
	workers.Spare = replicas - workers.Size
}

// addRole adds all the replicas of a type. One that has succeeded is kept and not made again, and goes on counting as a member.
func (j *kubeflowJob) addRole(w *Workload, name string) *Role {
	spec := j.replicas[name]
	replicas := ptr.Deref(spec.Replicas, 1)
	keepsFailedPods := spec.RestartPolicy == "" || spec.RestartPolicy == corev1.RestartPolicyNever
	if name == kubeflowWorker && j.Spec.DynamicWorkers && keepsFailedPods {
		// Such a TFJob goes on without the workers that have failed.
		replicas -= j.endsOf(name).Failed
	}
	return w.addRole(name, replicas, &spec.Template)
}

// endsOf is zero for a job that has been suspended. That deletes all pods, and the counts follow only once it runs again.
func (j *kubeflowJob) endsOf(name string) kubeflowEnds {
	if j.Status.Conditions.anyTrue("Suspended") {
		return kubeflowEnds{}
	}
	for replicaType, ends := range j.Status.Replicas {
		if strings.EqualFold(replicaType, name) {
			return ends
		}
	}
	return kubeflowEnds{}
}
