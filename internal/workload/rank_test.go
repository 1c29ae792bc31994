package workload_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

func TestRanksFollowEachWorkloadsOwnNumbers(t *testing.T) {
	const lws = "leaderworkerset.sigs.k8s.io/"
	const worker = "training.kubeflow.org/replica-type=worker,training.kubeflow.org/replica-index=2"
	subgroups := func(size, policy string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Annotations = map[string]string{lws + "size": size, lws + "subgroup-size": "4", lws + "subgroup-policy-type": policy}
		}
	}
	type rank = workload.Rank
	for name, test := range map[string]struct {
		labels string
		edit   func(*corev1.Pod)
		want   *rank
	}{
		"no index":           {},
		"Indexed Job":        {labels: "batch.kubernetes.io/job-completion-index=3", want: &rank{Series: "owner", Number: 3}},
		"StatefulSet":        {labels: "apps.kubernetes.io/pod-index=3", want: &rank{Series: "owner", Number: 3}},
		"Job of a JobSet":    {labels: "batch.kubernetes.io/job-completion-index=3,jobset.sigs.k8s.io/job-global-index=2", want: &rank{"owner", 2, 3}},
		"MPI worker":         {labels: worker, want: &rank{Series: "worker", Number: 2}},
		"Ray worker":         {labels: "ray.io/group=g,ray.io/worker-group-replica-index=5", want: &rank{Series: "g", Number: 5}},
		"host of Ray's":      {labels: "ray.io/group=g,ray.io/worker-group-replica-index=5,ray.io/replica-host-index=1", want: &rank{"g/5", 5, 1}},
		"in a subgroup":      {lws + "worker-index=4,apps.kubernetes.io/pod-index=9", subgroups("8", ""), &rank{Number: 4}},
		"behind the leader":  {lws + "worker-index=4", subgroups("9", ""), &rank{Number: 3}},
		"an extra leader":    {lws + "worker-index=0", subgroups("9", ""), &rank{Number: -1}},
		"an excluded leader": {lws + "worker-index=0", subgroups("9", "LeaderExcluded"), nil},
		"TensorFlow worker after a chief": {worker, func(pod *corev1.Pod) {
			pod.Spec.Containers = []corev1.Container{{Env: []corev1.EnvVar{{Name: "TF_CONFIG", Value: `{"cluster":{"chief":["c:2222"],"worker":[]}}`}}}}
		}, &rank{Number: 3}},
		"PyTorch worker": {worker, func(pod *corev1.Pod) {
			pod.Spec.Containers = []corev1.Container{{Env: []corev1.EnvVar{{Name: "RANK", Value: "3"}}}}
		}, &rank{Number: 3}},
	} {
		pod := podOf(t, "batch/v1 Job", test.labels)
		if test.edit != nil {
			test.edit(pod)
		}
		got, ranked := workload.RankOf(pod)
		wrongRank := ranked && test.want != nil && got != *test.want
		if ranked != (test.want != nil) || wrongRank {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, ranked, test.want)
		}
	}
}
