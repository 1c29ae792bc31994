package workload

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Rank is the number that a workload gives one of its pods.
type Rank struct {
	// Series names the pods that are numbered together, if a gang can have several such sets: each Job is one, for example.
	Series string
	// SeriesIndex is the number of the series, if it has one.
	SeriesIndex int
	// Number counts from 0. It is -1 for a leader that comes on top of the first subgroup.
	Number int
}

// Compare orders ranks series by series.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.SeriesIndex, other.SeriesIndex), cmp.Compare(r.Series, other.Series), cmp.Compare(r.Number, other.Number))
}

// RankOf returns pod's rank, if it has one. It works for members of any PodGroup.
// An operator's own index comes before that of the kind through which it makes pods.
func RankOf(pod *corev1.Pod) (Rank, bool) {
	labels := pod.Labels
	if index, found := labels[lwsPrefix+"worker-index"]; found {
		return lwsRankOf(pod, int(number(index)))
	}
	if index, found := labels[kubeflowPrefix+"replica-index"]; found {
		return kubeflowRankOf(pod, int(number(index))), true
	}
	if replica, found := labels["ray.io/worker-group-replica-index"]; found {
		if host, found := labels["ray.io/replica-host-index"]; found {
			return Rank{Series: labels["ray.io/group"] + "/" + replica, SeriesIndex: int(number(replica)), Number: int(number(host))}, true
		}
		return Rank{Series: labels["ray.io/group"], Number: int(number(replica))}, true
	}
	if index, found := labels[batchv1.JobCompletionIndexAnnotation]; found {
		return Rank{Series: controllerName(pod), SeriesIndex: int(number(labels[jobSetPrefix+"job-global-index"])), Number: int(number(index))}, true
	}
	index, found := labels[appsv1.PodIndexLabel]
	return Rank{Series: controllerName(pod), Number: int(number(index))}, found
}

func controllerName(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Name
	}
	return ""
}

// lwsRankOf numbers a replica so that each subgroup begins at a multiple of its size. Where the workers alone fill
// the subgroups, their leader is on top of the first, or in none.
func lwsRankOf(pod *corev1.Pod, index int) (Rank, bool) {
	size := number(pod.Annotations[lwsPrefix+"size"])
	subgroup := number(pod.Annotations[lwsPrefix+"subgroup-size"])
	if subgroup > 1 && size%subgroup == 1 {
		return Rank{Number: index - 1}, !isExcludedLeader(pod)
	}
	return Rank{Number: index}, true
}

func isExcludedLeader(pod *corev1.Pod) bool {
	return pod.Labels[lwsPrefix+"worker-index"] == "0" && pod.Annotations[lwsPrefix+"subgroup-policy-type"] == "LeaderExcluded"
}

// kubeflowRankOf counts the workers after their master or chief, as PyTorch, XGBoost and TensorFlow do. No label says that there is one.
func kubeflowRankOf(pod *corev1.Pod, index int) Rank {
	if rank := variableOf(pod, "RANK"); rank != "" {
		return Rank{Number: int(number(rank))}
	}
	replicaType := pod.Labels[kubeflowPrefix+"replica-type"]
	// The operator writes the replica types in the order of the alphabet.
	followsChief := replicaType == kubeflowWorker && strings.HasPrefix(variableOf(pod, "TF_CONFIG"), `{"cluster":{"chief":`)
	if followsChief {
		return Rank{Number: index + 1}
	}
	if replicaType == "chief" {
		return Rank{Number: index}
	}
	return Rank{Series: replicaType, Number: index}
}

// variableOf returns the first value that one of pod's containers has for an environment variable, or "".
func variableOf(pod *corev1.Pod, name string) string {
	for _, container := range pod.Spec.Containers {
		if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name && v.Value != "" }); i >= 0 {
			return container.Env[i].Value
		}
	}
	return ""
}

// IsChief reports whether pod directs the others of its workload. A chief needs no rank.
func IsChief(pod *corev1.Pod) bool {
	labels := pod.Labels
	role := labels[kubeflowPrefix+"job-role"]
	return role == "master" || role == "launcher" || labels["ray.io/node-type"] == "head" || labels["spark-role"] == "driver" || isExcludedLeader(pod)
}

// IndexOf orders the pods of a workload as its own program does: the chief first, and pods without a rank last.
func IndexOf(pod *corev1.Pod) int64 {
	if IsChief(pod) {
		return -1
	}
	if rank, ranked := RankOf(pod); ranked {
		return int64(rank.SeriesIndex)<<32 + int64(rank.Number)
	}
	return gang.NoIndex
}
