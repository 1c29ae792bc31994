package workload_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// podOf takes the controller as "apiVersion Kind", and the labels as a selector would have them.
func podOf(t *testing.T, controller, podLabels string) *corev1.Pod {
	t.Helper()
	set, err := labels.ConvertSelectorToLabelsMap(podLabels)
	if err != nil {
		t.Fatal(err)
	}
	apiVersion, kind, _ := strings.Cut(controller, " ")
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Labels: set, OwnerReferences: []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "owner", UID: "uid", Controller: new(true)}},
	}}
}

func TestPodsBelongToTheHighestKindThatIsKnown(t *testing.T) {
	const js = "jobset.sigs.k8s.io/"
	const lws = "leaderworkerset.sigs.k8s.io/"
	const kf = "training.kubeflow.org/"
	type id = workload.Identity
	for _, test := range []struct {
		controller, labels string
		want               id
		index              int64
	}{
		{"batch/v1 Job", "batch.kubernetes.io/job-completion-index=3", id{Kind: "Job", Name: "owner", UID: "uid"}, 3},
		{"batch.volcano.sh/v1alpha1 Job", "", id{Name: "owner", UID: "uid"}, math.MaxInt64},
		{"apps/v1 ReplicaSet", "", id{Name: "owner", UID: "uid"}, math.MaxInt64},
		{"apps/v1 ReplicaSet", "pod-template-hash=other", id{Name: "owner", UID: "uid"}, math.MaxInt64},
		{"batch/v1 Job", js + "jobset-name=a," + js + "jobset-uid=u," + js + "replicatedjob-name=r," + js + "restart-attempt=2," + js + "job-global-index=1," +
			"batch.kubernetes.io/job-completion-index=3", id{Kind: "JobSet", Name: "a", UID: "u", Role: "r", Revision: "2"}, 1<<32 + 3},
		{"apps/v1 StatefulSet", lws + "name=a," + lws + "group-index=7," + lws + "worker-index=0," + lws + "template-revision-hash=h,apps.kubernetes.io/pod-index=7",
			id{Kind: "LeaderWorkerSet", Name: "a", Replica: "7", Role: "leader", Revision: "h"}, 0},
		{"batch/v1 Job", kf + "operator-name=mpi-operator," + kf + "job-name=a," + kf + "job-role=launcher", id{Kind: "MPIJob", Name: "a", Role: "launcher"}, -1},
		{"kubeflow.org/v1 PyTorchJob", kf + "replica-type=worker," + kf + "replica-index=0", id{Kind: "PyTorchJob", Name: "owner", UID: "uid", Role: "worker"}, 0},
		{"kubeflow.org/v2beta1 MPIJob", kf + "operator-name=mpi-operator," + kf + "job-name=a," + kf + "job-role=launcher", id{Kind: "MPIJob", Name: "a", Role: "launcher"}, -1},
		{"kubeflow.org/v1 MPIJob", kf + "replica-type=launcher," + kf + "job-role=master", id{Kind: "v1 MPIJob", Name: "owner", UID: "uid", Role: "launcher"}, -1},
		{"kubeflow.org/v1 TFJob", kf + "replica-type=ps," + kf + "replica-index=1", id{Kind: "TFJob", Name: "owner", UID: "uid", Role: "ps"}, 1},
		{"ray.io/v1 RayCluster", "ray.io/group=headgroup,ray.io/node-type=head", id{Kind: "RayCluster", Name: "owner", UID: "uid", Role: "headgroup"}, -1},
		{"v1 Pod", "sparkoperator.k8s.io/app-name=a,spark-role=executor", id{Kind: "SparkApplication", Name: "a", Role: "executor"}, math.MaxInt64},
	} {
		pod := podOf(t, test.controller, test.labels)
		if got, index := workload.Identify(pod), workload.IndexOf(pod); got != test.want || index != test.index {
			t.Errorf("%s %s: got %+v with index %d, want %+v with %d", test.controller, test.labels, got, index, test.want, test.index)
		}
	}
}

// An upgrade must not take the members of a running gang out of their groups.
func TestNamesOfGroupsStayAsTheyAre(t *testing.T) {
	id := workload.Identity{Kind: "LeaderWorkerSet", Name: "llm", Replica: "3", Role: "workers", Revision: "any"}
	if got, want := id.PodGroupName()+" "+id.GangGroupName(""), "llm-3-workers-uln75msgse llm-3-j6jspzy2z4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNamesOfGroupsAreValidAndUnique(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It has to be repeatable.
	pieces := []string{"a", "-", ".", "_", "B", "/", "é", "0", strings.Repeat("x", 60)}
	text := func() string {
		var b strings.Builder
		for range random.IntN(5) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	seen := map[string]workload.Identity{}
	for range 20_000 {
		id := workload.Identity{Kind: "Job", Name: text(), Replica: text(), Role: text()}
		name := id.PodGroupName()
		if faults := validation.IsDNS1123Label(name); len(faults) > 0 {
			t.Fatalf("%+v has the name %q: %v", id, name, faults)
		}
		if other, taken := seen[name]; taken && other != id {
			t.Fatalf("%+v and %+v share the name %s", id, other, name)
		}
		seen[name] = id
	}
}
