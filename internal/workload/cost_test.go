package workload_test

import (
	"strings"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

func TestCostOfAWorkloadDoesNotGrowWithItsNumbers(t *testing.T) {
	const job = `{parallelism: NUMBER, completions: NUMBER, template: TEMPLATE}`
	const replicas = `{replicas: NUMBER, template: TEMPLATE}`
	for _, test := range []struct{ kind, manifest string }{
		{"Job", `{spec: ` + job + `, status: {failedIndexes: 0-NUMBER}}`},
		{"CronJob", `spec: {jobTemplate: {spec: ` + job + `}}`},
		{"StatefulSet", `spec: ` + replicas},
		{"Deployment", `spec: ` + replicas},
		{"JobSet", `spec: {replicatedJobs: [{name: a, replicas: NUMBER, template: {spec: ` + job + `}}]}`},
		{"JobSet", `{metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}}, spec: {replicatedJobs: [{name: a, replicas: NUMBER, template: {spec: ` + job + `}}]}}`},
		{"LeaderWorkerSet", `spec: {replicas: NUMBER, leaderWorkerTemplate: {size: NUMBER, subGroupPolicy: {subGroupSize: NUMBER}, workerTemplate: TEMPLATE}}`},
		{"MPIJob", `spec: {mpiReplicaSpecs: {Launcher: ` + replicas + `, Worker: ` + replicas + `}}`},
		{"PyTorchJob", `spec: {elasticPolicy: {minReplicas: NUMBER}, pytorchReplicaSpecs: {Worker: ` + replicas + `}}`},
		{"RayCluster", `spec: {workerGroupSpecs: [{replicas: NUMBER, minReplicas: NUMBER, numOfHosts: NUMBER, template: TEMPLATE}]}`},
		{"SparkApplication", `spec: {executor: {instances: NUMBER, cores: NUMBER, coreRequest: "1eNUMBER", memory: NUMBERg}}`},
		{"PodGroup", `spec: {schedulingPolicy: {gang: {minCount: NUMBER}}}`},
	} {
		allocations := func(number string) float64 {
			manifest := strings.ReplaceAll(test.manifest, "NUMBER", number)
			return testing.AllocsPerRun(1, func() {
				for _, problem := range read(t, test.kind, manifest).Problems {
					t.Errorf("%s: %s", test.kind, problem.Message)
				}
			})
		}
		small := allocations("1000")
		large := allocations("2147483647")
		if large > 2*small {
			t.Errorf("%s: %.0f allocations with the largest numbers, and %.0f with small ones", test.kind, large, small)
		}
	}
}

func TestJobSetWithTooManyRolesInAllIsRefusedBeforeTheyAreMade(t *testing.T) {
	jobs := strings.Repeat(`{name: a, replicas: 256, template: {spec: {template: TEMPLATE}}},`, 5)
	w := read(t, "JobSet", `{metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}}, spec: {replicatedJobs: [`+jobs+`]}}`)
	if len(w.Roles) > 0 || len(w.Problems) != 1 || w.Problems[0].Reason != workload.ReasonGangCannotForm {
		t.Errorf("got %d roles and %v", len(w.Roles), w.Problems)
	}
}
