package workload

import (
	"crypto/sha1" //nolint:gosec // JobSet and LeaderWorkerSet make labels with it.
	"encoding/hex"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The functions of this file name and label a pod that does not exist yet, as its controllers and their webhooks will.

const (
	jobIndexLabel       = jobSetPrefix + "job-index"
	jobGlobalIndexLabel = jobSetPrefix + "job-global-index"
	jobKeyLabel         = jobSetPrefix + "job-key"
	jobPriorityLabel    = jobSetPrefix + "priority"
	workerIndexLabel    = lwsPrefix + "worker-index"
	subgroupKeyLabel    = lwsPrefix + "subgroup-key"
)

// IsExclusiveKey reports whether a webhook writes a pod's own value of the label into its affinities, to give it a domain with those that share the value.
func IsExclusiveKey(label string) bool { return label == jobKeyLabel || label == subgroupKeyLabel }

// keyOf is the value of such a label.
func keyOf(scope, name string) string {
	sum := sha1.Sum([]byte(scope + "/" + name)) //nolint:gosec // See the import.
	return hex.EncodeToString(sum[:])
}

func controllerNamed(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)}}
}

// Adopt gives a pod that is made from a role's template what only another pod of its gang can show: the labels of their replica and revision, and its owner.
func Adopt(pod, sibling *corev1.Pod) {
	share := func(prefix string, keys ...string) {
		for _, key := range keys {
			if value, found := sibling.Labels[prefix+key]; found {
				pod.Labels[prefix+key] = value
			}
		}
	}
	switch {
	case has(sibling.Labels, lwsPrefix+"name"):
		share(lwsPrefix, "name", "group-index", "group-key", "template-revision-hash", "subgroup-index", "subgroup-key")
		adoptWorker(pod, sibling)
	case has(sibling.Labels, jobSetPrefix+"jobset-name"):
		share(jobSetPrefix, "jobset-uid", "restart-attempt", "priority")
		pod.OwnerReferences = controllerNamed("batch/v1", "Job", pod.Labels[batchv1.JobNameLabel])
	case has(sibling.Labels, kubeflowPrefix+"job-name"):
		share(kubeflowPrefix, "job-name", "operator-name")
		pod.Labels[kubeflowPrefix+"job-role"] = "launcher"
	case has(sibling.Labels, sparkPrefix+"app-name"):
		share(sparkPrefix, "app-name", "submission-id", "launched-by-spark-operator")
		share("spark-", "app-selector", "app-name")
		pod.Labels["spark-role"] = "executor"
	case has(sibling.Labels, appsv1.PodIndexLabel):
		pod.GenerateName = sibling.GenerateName
		pod.OwnerReferences = sibling.OwnerReferences
		assignOrdinal(pod, 0)
	}
}

// adoptWorker is for a LeaderWorkerSet, whose workers are a StatefulSet that has the name of their leader.
func adoptWorker(pod, sibling *corev1.Pod) {
	leader := sibling.Name
	if sibling.Labels[workerIndexLabel] != "0" {
		leader = controllerName(sibling)
	}
	pod.GenerateName = leader + "-"
	pod.OwnerReferences = controllerNamed("apps/v1", "StatefulSet", leader)
	pod.Annotations = map[string]string{}
	for _, key := range []string{"size", "subgroup-size", "subgroup-policy-type"} {
		pod.Annotations[lwsPrefix+key] = sibling.Annotations[lwsPrefix+key]
	}
	assignWorker(pod, 1)
}

// Numbering says how the pods of a role are ranked. A position counts them from 0, whatever their first rank is.
type Numbering struct {
	// First is the ordinal of a StatefulSet's first pod.
	First int
	// PodsPerJob, unless 0, says that the pods come from several Jobs of that size.
	PodsPerJob int
}

// PositionOf reports false for a pod that has no rank, or whose kind makes all its pods at once.
func (n Numbering) PositionOf(pod *corev1.Pod) (int, bool) {
	label := func(key string) int { return int(number(pod.Labels[key])) }
	switch {
	case has(pod.Labels, workerIndexLabel):
		return label(workerIndexLabel) - 1, label(workerIndexLabel) > 0
	case has(pod.Labels, batchv1.JobCompletionIndexAnnotation):
		return label(jobIndexLabel)*n.PodsPerJob + label(batchv1.JobCompletionIndexAnnotation), true
	}
	return label(appsv1.PodIndexLabel) - n.First, has(pod.Labels, appsv1.PodIndexLabel)
}

// Assign moves a pod that has a position to another. It changes the pod's labels in place.
func (n Numbering) Assign(pod *corev1.Pod, position int) {
	switch {
	case has(pod.Labels, workerIndexLabel):
		assignWorker(pod, position+1)
	case !has(pod.Labels, batchv1.JobCompletionIndexAnnotation):
		assignOrdinal(pod, n.First+position)
	case n.PodsPerJob == 0:
		pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(position)
	default:
		pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(position % n.PodsPerJob)
		moveToJob(pod, position/n.PodsPerJob)
	}
}

func assignOrdinal(pod *corev1.Pod, ordinal int) {
	pod.Labels[appsv1.PodIndexLabel] = strconv.Itoa(ordinal)
	if pod.GenerateName != "" {
		pod.Name = pod.GenerateName + strconv.Itoa(ordinal)
		pod.Labels[appsv1.StatefulSetPodNameLabel] = pod.Name
	}
}

func assignWorker(pod *corev1.Pod, index int) {
	assignOrdinal(pod, index)
	pod.Labels[workerIndexLabel] = strconv.Itoa(index)
	size := int(number(pod.Annotations[lwsPrefix+"subgroup-size"]))
	if size == 0 {
		return
	}
	rank, _ := lwsRankOf(pod, index)
	if subgroup := strconv.Itoa(rank.Number / size); subgroup != pod.Labels[lwsPrefix+"subgroup-index"] {
		pod.Labels[lwsPrefix+"subgroup-index"] = subgroup
		pod.Labels[subgroupKeyLabel] = keyOf(controllerName(pod), subgroup)
	}
}

// moveToJob moves a pod of a JobSet to another Job of its replicated job.
func moveToJob(pod *corev1.Pod, index int) {
	from := int(number(pod.Labels[jobIndexLabel]))
	if from == index {
		return
	}
	first := int(number(pod.Labels[jobGlobalIndexLabel])) - from
	labelForJob(pod.Labels, pod.Namespace, index, first+index)
	pod.OwnerReferences = controllerNamed("batch/v1", "Job", pod.Labels[batchv1.JobNameLabel])
}

// labelForJob adds the labels of one Job to those that name a JobSet and a replicated job. The Job's name stands for its UID, which is not known.
func labelForJob(labels map[string]string, namespace string, index, globalIndex int) {
	name := labels[jobSetPrefix+"jobset-name"] + "-" + labels[jobSetPrefix+"replicatedjob-name"] + "-" + strconv.Itoa(index)
	labels[jobIndexLabel] = strconv.Itoa(index)
	labels[jobGlobalIndexLabel] = strconv.Itoa(globalIndex)
	labels[jobKeyLabel] = keyOf(namespace, name)
	for _, key := range []string{batchv1.JobNameLabel, batchv1.ControllerUidLabel, "job-name", "controller-uid"} {
		labels[key] = name
	}
}
