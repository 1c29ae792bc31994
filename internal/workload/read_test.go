package workload_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

var noPods = slices.Values([]*corev1.Pod{})

// template stands for TEMPLATE in a manifest.
const template = `{metadata: {labels: {lockstep-scheduler.io/gang: auto}}, spec: {containers: [{resources: {limits: {x/gpu: 2}}}]}}`

func read(t *testing.T, kind, manifest string) *workload.Workload {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(manifest, "TEMPLATE", template)))
	if err != nil {
		t.Fatal(err)
	}
	var object unstructured.Unstructured
	if err := json.Unmarshal(raw, &object.Object); err != nil {
		t.Fatal(err)
	}
	kinds := workload.Kinds()
	return workload.Read(kinds[slices.IndexFunc(kinds, func(k workload.Kind) bool { return k.API().Name() == kind })], &object, []string{"lockstep"})
}

// describe writes each gang as its roles. A role is name=size, with its placeholder's requests in braces and its domain after an at sign.
func describe(w *workload.Workload) string {
	if w.Deleted {
		return "deleted"
	}
	if w.Stop != nil {
		return "stopped"
	}
	var order []string
	gangs := map[string][]string{}
	for _, role := range w.Roles {
		text := fmt.Sprint(role.Name, "=", role.Size)
		if role.Later.Placeholder != nil {
			var amounts []string
			pod := source.PodToCome(&gang.Spec{Placeholder: &gang.Placeholder{Placeholder: *role.Later.Placeholder}}, noPods, noPods).Pod
			requests := gang.Requests(pod)
			for _, name := range slices.Sorted(maps.Keys(requests)) {
				amounts = append(amounts, string(name)+":"+new(requests[name]).String())
			}
			text += "{" + strings.Join(amounts, ",") + "}"
		}
		if role.Domain != "" {
			text += "@" + role.Domain
		}
		if gangs[role.Gang] == nil {
			order = append(order, role.Gang)
		}
		gangs[role.Gang] = append(gangs[role.Gang], text)
	}
	for i, gang := range order {
		order[i] = strings.Join(gangs[gang], " ")
	}
	return strings.Join(order, " | ")
}

func TestRolesOfEachKind(t *testing.T) {
	const job = `template: {spec: {parallelism: 2, template: TEMPLATE}}`
	for _, test := range []struct{ kind, manifest, want string }{
		{"Job", `spec: {parallelism: 8, completions: 3, template: TEMPLATE}`, "=3"},
		{"Job", `spec: {parallelism: 8, template: TEMPLATE}`, "=8"},
		{"Job", `{spec: {template: TEMPLATE}, status: {conditions: [{type: FailureTarget, status: "True"}]}}`, "stopped"},
		{"Job", `{metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {template: TEMPLATE}}`, "deleted"},
		{"StatefulSet", `spec: {replicas: 3, template: TEMPLATE}`, "=3{x/gpu:2}"},
		{"StatefulSet", `spec: {replicas: 3, podManagementPolicy: Parallel, template: TEMPLATE}`, "=3"},
		{"StatefulSet", `spec: {template: {spec: {initContainers: [{resources: {limits: {cpu: 9}}}, {restartPolicy: Always, resources: {requests: {memory: 1}}}],
			containers: [{resources: {requests: {cpu: 1, memory: 2}, limits: {cpu: 20}}}]}}}`, "=1{cpu:9,memory:3}"},
		{"Deployment", `spec: {replicas: 8, template: TEMPLATE}`, "=8"},
		{"JobSet", `spec: {replicatedJobs: [{name: a, replicas: 3, ` + job + `}, {name: b, ` + job + `}]}`, "a=6 b=2"},
		{"JobSet", `spec: {replicatedJobs: [{name: a, replicas: 2000000000, ` + job + `}]}`, "a=2147483647"},
		{"JobSet", `spec: {startupPolicy: {startupPolicyOrder: InOrder}, replicatedJobs: [{name: a, ` + job + `}, {name: b, ` + job + `}]}`, "a=2 b=2{x/gpu:2}"},
		{"JobSet", `spec: {replicatedJobs: [{name: data, ` + job + `}, {name: model, ` + job + `},
			{name: node, dependsOn: [{name: data, status: Complete}, {name: model, status: Complete}], ` + job + `},
			{name: launcher, dependsOn: [{name: node, status: Ready}], ` + job + `}]}`, "data=2 | model=2 | node=2 launcher=2{x/gpu:2}"},
		{"JobSet", `{metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}}, spec: {replicatedJobs: [{name: a, replicas: 2, ` + job + `}]}}`,
			"a/0=2{x/gpu:2}@rack a/1=2{x/gpu:2}@rack"},
		{"LeaderWorkerSet", `spec: {leaderWorkerTemplate: {size: 4, workerTemplate: TEMPLATE}}`, "leader=1 workers=3"},
		{"LeaderWorkerSet", `spec: {startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 4, workerTemplate: TEMPLATE}}`, "leader=1 workers=3{x/gpu:2}"},
		{"MPIJob", `spec: {launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Launcher: {template: TEMPLATE}, Worker: {replicas: 4, template: TEMPLATE}}}`,
			"launcher=1{x/gpu:2} worker=4"},
		{"MPIJob", `spec: {runPolicy: {schedulingPolicy: {minAvailable: 3}}, mpiReplicaSpecs: {Launcher: {template: TEMPLATE}, Worker: {replicas: 4, template: TEMPLATE}}}`,
			"launcher=1 worker=2"},
		{"MPIJob", `{spec: {mpiReplicaSpecs: {Launcher: {}, Worker: {replicas: 4}}}, status: {replicaStatuses: {Worker: {succeeded: 1}}}}`, "launcher=1 worker=3"},
		{"MPIJob", `{spec: {mpiReplicaSpecs: {Worker: {replicas: 4}}}, status: {replicaStatuses: {Worker: {succeeded: 1}}, conditions: [{type: Suspended, status: "True"}]}}`, "worker=4"},
		{"PyTorchJob", `spec: {pytorchReplicaSpecs: {Master: {template: TEMPLATE}, Worker: {replicas: 4, template: TEMPLATE}}}`, "master=1 worker=4"},
		{"PyTorchJob", `spec: {elasticPolicy: {minReplicas: 2}, pytorchReplicaSpecs: {Worker: {replicas: 4, template: TEMPLATE}}}`, "worker=2"},
		{"TFJob", `spec: {tfReplicaSpecs: {Worker: {replicas: 4}, PS: {replicas: 2}, chief: {}, Evaluator: {}}}`, "chief=1 evaluator=1 ps=2 worker=4"},
		{"TFJob", `spec: {runPolicy: {schedulingPolicy: {minAvailable: 5}}, tfReplicaSpecs: {Worker: {replicas: 4}, PS: {replicas: 2}, Master: {}}}`, "master=1 ps=2 worker=2"},
		{"TFJob", `{spec: {enableDynamicWorker: true, tfReplicaSpecs: {Worker: {replicas: 4}}}, status: {replicaStatuses: {Worker: {failed: 1}}}}`, "worker=3"},
		{"TFJob", `{spec: {enableDynamicWorker: true, tfReplicaSpecs: {Worker: {replicas: 4, restartPolicy: OnFailure}}}, status: {replicaStatuses: {Worker: {failed: 1}}}}`, "worker=4"},
		{"XGBoostJob", `spec: {xgbReplicaSpecs: {Master: {}, Worker: {replicas: 2}}}`, "master=1 worker=2"},
		{"JAXJob", `spec: {jaxReplicaSpecs: {Worker: {}}}`, "worker=1"},
		{"PaddleJob", `spec: {elasticPolicy: {minReplicas: 2}, paddleReplicaSpecs: {Master: {replicas: 2}, Worker: {replicas: 4}}}`, "master=2 worker=2"},
		{"v1 MPIJob", `spec: {mpiReplicaSpecs: {Launcher: {}, Worker: {replicas: 4}}}`, "launcher=1 worker=4"},
		{"v1 MPIJob", `spec: {mpiReplicaSpecs: {Launcher: {}, Worker: {}}}`, "launcher=1 worker=0"},
		{"v1 MPIJob", `spec: {runPolicy: {suspend: true}}`, "stopped"},
		{"PyTorchJob", `spec: {runPolicy: {suspend: true}}`, "stopped"},
		{"RayCluster", `spec: {workerGroupSpecs: [{groupName: a, replicas: 9, maxReplicas: 3, numOfHosts: 2}, {groupName: b, replicas: 1, suspend: true}]}`, "headgroup=1 a=6"},
		{"RayCluster", `spec: {enableInTreeAutoscaling: true, workerGroupSpecs: [{groupName: a, replicas: 5, minReplicas: 2}, {groupName: b, replicas: 5, numOfHosts: 4}]}`,
			"headgroup=1 a=2 | b=4"},
		{"SparkApplication", `spec: {executor: {instances: 3, cores: 2, memory: 4g, gpu: {name: x/gpu, quantity: 1}}}`, "driver=1 executor=3{cpu:2,memory:4505Mi,x/gpu:1}"},
		{"SparkApplication", `spec: {type: Python, executor: {coreRequest: 500m, memory: 512m}}`, "driver=1 executor=1{cpu:500m,memory:896Mi}"},
		{"SparkApplication", `spec: {dynamicAllocation: {enabled: true, minExecutors: 2}, executor: {instances: 9, memoryOverhead: 1GB}}`, "driver=1 executor=2{cpu:1,memory:2Gi}"},
		{"SparkApplication", `spec: {dynamicAllocation: {enabled: true}}`, "driver=1 | executor=1"},
		{"SparkApplication", `spec: {sparkConf: {spark.executor.instances: "3", spark.executor.cores: "4", spark.executor.memory: 10g, spark.executor.memoryOverheadFactor: "0.5",
			spark.executor.resource.gpu.amount: "2", spark.executor.resource.gpu.vendor: x}, memoryOverheadFactor: "0.2"}`, "driver=1 executor=3{cpu:4,memory:15Gi,x/gpu:2}"},
		{"SparkApplication", `spec: {sparkConf: {spark.executor.instances: "3", spark.executor.cores: "4", spark.executor.memory: 10g, spark.kubernetes.memoryOverheadFactor: "1"},
			memoryOverheadFactor: "0.2", executor: {instances: 2, cores: 1, memory: 1g}}`, "driver=1 executor=2{cpu:1,memory:2Gi}"},
		{"SparkApplication", `spec: {type: Python, executor: {cores: 8}, sparkConf: {spark.kubernetes.executor.request.cores: 500m, spark.executor.minMemoryOverhead: 1g,
			spark.executor.pyspark.memory: "1024", spark.memory.offHeap.enabled: "true", spark.memory.offHeap.size: "1073741824"}}`, "driver=1 executor=1{cpu:500m,memory:4Gi}"},
		{"SparkApplication", `spec: {sparkConf: {spark.dynamicAllocation.enabled: "True"}, dynamicAllocation: {minExecutors: 2}, executor: {instances: 9}}`, "driver=1 | executor=1"},
		{"SparkApplication", `spec: {sparkConf: {spark.dynamicAllocation.minExecutors: "2", spark.executor.memoryOverhead: 1g}, dynamicAllocation: {enabled: true}}`,
			"driver=1 executor=2{cpu:1,memory:2Gi}"},
		{"RayCluster", `spec: {idleSuspend: true}`, "stopped"},
		{"Job", `spec: {parallelism: 8, scheduling: {schedulingPolicy: {gang: {minCount: 3}}, schedulingConstraints: {topology: [{key: rack}]}}, template: TEMPLATE}`, "=3@rack"},
		{"PodGroup", `spec: {schedulingPolicy: {gang: {minCount: 4}}, schedulingConstraints: {topology: [{key: rack}]}}`, "=4@rack"},
	} {
		w := read(t, test.kind, test.manifest)
		if got := describe(w); got != test.want || len(w.Problems) > 0 {
			t.Errorf("%s %s:\n got %s %v\nwant %s", test.kind, test.manifest, got, w.Problems, test.want)
		}
	}
}

func TestSubgroupsWithExclusivePlacementAreSegments(t *testing.T) {
	const spec = `spec: {leaderWorkerTemplate: {size: 8, subGroupPolicy: {subGroupSize: 4}}}`
	if w := read(t, "LeaderWorkerSet", spec); w.Segments != nil {
		t.Errorf("without the annotation, got %+v", w.Segments)
	}
	w := read(t, "LeaderWorkerSet", `{metadata: {annotations: {leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology: rack}}, `+spec+`}`)
	if w.Segments == nil || w.Segments.Size != 4 || w.Segments.Required != "rack" {
		t.Errorf("got %+v, want segments of 4 by rack", w.Segments)
	}
}

func TestJobKnowsHowManyPodsAreLeft(t *testing.T) {
	w := read(t, "Job", `{spec: {parallelism: 4, completions: 10}, status: {succeeded: 4, failedIndexes: "1,3-5"}}`)
	if diff := cmp.Diff(new(int32(2)), w.Roles[0].Left); diff != "" {
		t.Error(diff)
	}
}

func TestProblemsNameTheirCause(t *testing.T) {
	for _, test := range []struct{ kind, manifest, want string }{
		{"CronJob", `metadata: {labels: {lockstep-scheduler.io/gang: auto}}`, "on the CronJob itself"},
		{"CronJob", `{metadata: {labels: {lockstep-scheduler.io/gang: auto}}, spec: {jobTemplate: {spec: {template: TEMPLATE}}}}`, ""},
		{"TrainJob", `metadata: {labels: {lockstep-scheduler.io/gang: auto}}`, "pod templates of its runtime"},
		{"Job", `spec: {template: {metadata: {annotations: {scheduling.k8s.io/group-name: a}}, spec: {schedulerName: volcano}}}`, ""},
		{"SparkApplication", `spec: {driver: {annotations: {lockstep-scheduler.io/gang: auto}}}`, "written as an annotation"},
		{"SparkApplication", `spec: {executor: {memory: 4Gi}}`, `memory "4Gi" is no size`},
		{"SparkApplication", `spec: {sparkConf: {spark.executor.instances: "-1"}}`, `spark.executor.instances "-1" is no count`},
		{"SparkApplication", `spec: {memoryOverheadFactor: NaN}`, `"NaN" is no factor`},
		{"SparkApplication", `metadata: {labels: {lockstep-scheduler.io/gang: auto}}`, ""},
		{"Job", `spec: {template: {metadata: {annotations: {yunikorn.apache.org/task-group-name: a}}, spec: {schedulerName: lockstep}}}`, "mark of YuniKorn"},
		{"MPIJob", `spec: {mpiReplicaSpecs: {Worker: {replicas: many}}}`, "cannot read this MPIJob"},
		// resource.Quantity would compute this for hours.
		{"StatefulSet", `spec: {template: {spec: {containers: [{resources: {limits: {cpu: "1e-999999999"}}}]}}}`, ""},
		{"PodGroup", `spec: {parentCompositePodGroupName: all}`, "parentCompositePodGroupName is not honoured"},
		{"PodGroup", `spec: {resourceClaims: [{name: a}]}`, "resourceClaims is not honoured"},
		{"PodGroup", `spec: {preemptionPolicy: Never}`, "preemptionPolicy is not honoured"},
	} {
		problems := read(t, test.kind, test.manifest).Problems
		if got := fmt.Sprint(problems); (test.want == "") != (len(problems) == 0) || !strings.Contains(got, test.want) {
			t.Errorf("%s %s: got %s, want %q", test.kind, test.manifest, got, test.want)
		}
	}
}
