package workload_test

import (
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

func TestMinMemberReplacesTheSizesOfAGang(t *testing.T) {
	const (
		job   = `spec: {parallelism: 8, template: TEMPLATE}`
		torch = `spec: {elasticPolicy: {minReplicas: 2}, pytorchReplicaSpecs: {Master: {template: TEMPLATE}, Worker: {replicas: 6, template: TEMPLATE}}}`
		ray   = `spec: {headGroupSpec: {template: TEMPLATE}, workerGroupSpecs: [{groupName: a, replicas: 3, numOfHosts: 4, template: TEMPLATE}]}`
		spark = `{metadata: {labels: {lockstep-scheduler.io/gang: auto}}, spec: {executor: {instances: 5}}}`
		mixed = `spec: {tfReplicaSpecs: {PS: {replicas: 2}, Chief: {}, Worker: {replicas: 6, template: TEMPLATE}}}`
	)
	for _, test := range []struct {
		kind, manifest string
		minMember      int32
		want           string
	}{
		{"Job", job, 3, "=3"},
		{"Job", job, 20, "=8"},
		{"StatefulSet", `spec: {replicas: 3, template: TEMPLATE}`, 1, "=1"},
		{"PyTorchJob", torch, 1, "master=1 | worker=1"},
		{"PyTorchJob", torch, 2, "master=1 worker=1"},
		{"PyTorchJob", torch, 5, "master=1 worker=4"},
		{"PyTorchJob", torch, 20, "master=1 worker=6"},
		{"RayCluster", ray, 2, "headgroup=1 a=4"},
		{"RayCluster", ray, 6, "headgroup=1 a=8"},
		{"RayCluster", ray, 1, "headgroup=1 | a=1"},
		{"SparkApplication", spark, 3, "driver=1 executor=2{cpu:1,memory:1408Mi}"},
		{"SparkApplication", spark, 1, "driver=1 | executor=1"},
		{"TFJob", mixed, 4, "chief=1 ps=2 worker=4"},
		{"TFJob", mixed, 1, "chief=1 ps=2 | worker=1"},
	} {
		w := read(t, test.kind, test.manifest)
		w.Roles = workload.MinMembers{"auto": test.minMember}.Resize(w.Roles)
		if got := describe(w); got != test.want {
			t.Errorf("%s %s at %d: got %s, want %s", test.kind, test.manifest, test.minMember, got, test.want)
		}
	}
}
