package source_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// parsed reads a manifest in which LWS/ and JS/ stand for the prefixes of those operators.
func parsed[T any](t *testing.T, manifest string) (object T) {
	t.Helper()
	manifest = strings.NewReplacer("LWS/", "leaderworkerset.sigs.k8s.io/", "JS/", "jobset.sigs.k8s.io/", "GANG", "lockstep-scheduler.io/gang: auto", "\t", " ").Replace(manifest)
	raw, err := yaml.YAMLToJSON([]byte(manifest))
	if err == nil {
		err = json.Unmarshal(raw, &object)
	}
	if err != nil {
		t.Fatal(err)
	}
	return object
}

// lastGroupOf returns the group of a workload's last role.
func lastGroupOf(t *testing.T, kind, manifest string) *gang.Spec {
	t.Helper()
	kinds := workload.Kinds()
	k := kinds[slices.IndexFunc(kinds, func(k workload.Kind) bool { return k.API().Kind == kind })]
	w := workload.Read(k, &unstructured.Unstructured{Object: parsed[map[string]any](t, manifest)}, nil)
	role := w.Roles[len(w.Roles)-1]
	return &gang.Spec{
		Ref:         source.PodGroupRef("team", "group"),
		FirstRank:   int(role.FirstRank),
		Topology:    gang.Topology{Required: role.Domain},
		Placeholder: &gang.Placeholder{Placeholder: *role.Later.Placeholder},
	}
}

func podsToCome(group *gang.Spec, n int, own []*corev1.Pod, others ...*corev1.Pod) (pods []*corev1.Pod) {
	for pod := range source.PodToCome(group, slices.Values(own), slices.Values(others)).Pods(n, own) {
		pods = append(pods, pod)
	}
	return pods
}

func expectEach(t *testing.T, pods []*corev1.Pod, describe func(*corev1.Pod) string, want ...string) {
	t.Helper()
	var got []string
	for _, pod := range pods {
		got = append(got, describe(pod))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func requestsOf(pod *corev1.Pod) string {
	requests := gang.Requests(pod)
	var amounts []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		amounts = append(amounts, string(name)+":"+new(requests[name]).String())
	}
	return strings.Join(amounts, " ")
}

func repels(t *testing.T, pod, other *corev1.Pod) bool {
	t.Helper()
	selector, err := metav1.LabelSelectorAsSelector(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector)
	if err != nil {
		t.Fatal(err)
	}
	return selector.Matches(labels.Set(other.Labels))
}

func TestTemplateIsDefaultedAsTheAPIServerWould(t *testing.T) {
	for spec, want := range map[string]string{
		`{containers: [{}, {resources: {limits: {cpu: 5}}}]}`:                                          "cpu:7",
		`{initContainers: [{restartPolicy: Always}], containers: [{}]}`:                                "cpu:4",
		`{resources: {limits: {cpu: 48, memory: 9}}, containers: [{resources: {requests: {cpu: 1}}}]}`: "cpu:1 memory:9",
		`{resources: {limits: {cpu: 48}}, containers: [{}]}`:                                           "cpu:2",
		`{resources: {requests: {cpu: 6}}, containers: [{}]}`:                                          "cpu:6",
		`{runtimeClassName: sandbox, containers: [{}]}`:                                                "cpu:2 memory:3",
	} {
		group := lastGroupOf(t, "StatefulSet", `spec: {template: {spec: `+spec+`}}`)
		group.Placeholder.ContainerDefaults = parsed[corev1.ResourceRequirements](t, `{requests: {cpu: 2}, limits: {cpu: 8}}`)
		if group.Placeholder.RuntimeClassName != "" {
			group.Placeholder.RuntimeClass = parsed[*nodev1.RuntimeClass](t, `overhead: {podFixed: {memory: 3}}`)
		}
		expectEach(t, podsToCome(group, 1, nil), requestsOf, want)
	}
}

func TestDefaultThatWouldOverflowIsAnObstacle(t *testing.T) {
	group := lastGroupOf(t, "StatefulSet", `spec: {template: {spec: {containers: [{}]}}}`)
	group.Placeholder.ContainerDefaults = parsed[corev1.ResourceRequirements](t, `requests: {cpu: 9E}`)
	none := slices.Values([]*corev1.Pod{})
	if got := source.PodToCome(group, none, none).Obstacle; !strings.Contains(got, "cpu must be from 0 to 1P") {
		t.Errorf("got the obstacle %q", got)
	}
}

func TestStatefulSetsLaterPodsAreCopiesOfTheNewestMemberOfTheirRevision(t *testing.T) {
	member := func(ordinal int, revision string, cpus int) *corev1.Pod {
		return parsed[*corev1.Pod](t, fmt.Sprintf(`{metadata: {name: set-%d, generateName: set-, labels: {GANG, apps.kubernetes.io/pod-index: "%[1]d", controller-revision-hash: %s}},
			spec: {nodeName: node, containers: [{resources: {requests: {cpu: %d}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-set-%[1]d}}]}}`, ordinal, revision, cpus))
	}
	describe := func(pod *corev1.Pod) string {
		return pod.Name + " " + pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName + " " + requestsOf(pod) + pod.Spec.NodeName
	}
	group := lastGroupOf(t, "StatefulSet", `{status: {updateRevision: new}, spec: {ordinals: {start: 3}, volumeClaimTemplates: [{metadata: {name: data}}],
		template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}}`)
	old := member(7, "old", 9)
	expectEach(t, podsToCome(group, 1, []*corev1.Pod{old}), describe, "set-3 data-set-3 cpu:1")
	members := []*corev1.Pod{member(3, "new", 2), member(5, "new", 3), old}
	expectEach(t, podsToCome(group, 3, members), describe, "set-4 data-set-4 cpu:3", "set-6 data-set-6 cpu:3", "set-8 data-set-8 cpu:3")

	group.Placeholder = nil
	var copies []*corev1.Pod
	for pod := range source.CopyOf(group, old).Pods(1, members[:1]) {
		copies = append(copies, pod)
	}
	expectEach(t, copies, describe, "set-4 data-set-4 cpu:9")
	expectEach(t, []*corev1.Pod{old}, describe, "set-7 data-set-7 cpu:9node")
}

func TestLaterStageIsRankedJobByJob(t *testing.T) {
	group := lastGroupOf(t, "JobSet", `{metadata: {name: set}, spec: {startupPolicy: {startupPolicyOrder: InOrder},
		replicatedJobs: [{name: a}, {name: b, replicas: 2, template: {spec: {parallelism: 2}}}]}}`)
	first := parsed[*corev1.Pod](t, `metadata: {labels: {GANG, JS/jobset-name: set}}`)
	expectEach(t, podsToCome(group, 4, nil, first), func(pod *corev1.Pod) string { return fmt.Sprint(workload.RankOf(pod)) },
		"{set-b-0 1 0} true", "{set-b-0 1 1} true", "{set-b-1 2 0} true", "{set-b-1 2 1} true")
}

func TestExclusiveJobIsLikeAnotherJobsPodInADomainOfItsOwn(t *testing.T) {
	group := lastGroupOf(t, "JobSet", `{metadata: {name: set, namespace: team, annotations: {alpha.JS/exclusive-topology: rack}},
		spec: {replicatedJobs: [{name: a, replicas: 2, template: {spec: {parallelism: 2}}}]}}`)
	other := parsed[*corev1.Pod](t, `{metadata: {labels: {GANG, JS/jobset-name: set, JS/replicatedjob-name: a, JS/job-key: first, JS/priority: "0"}},
		spec: {nodeSelector: {rack: r1}, containers: [{resources: {requests: {cpu: 3}}}]}}`)
	urgent := parsed[*corev1.Pod](t, `metadata: {labels: {JS/job-key: urgent, JS/priority: "9"}}`)
	pods := podsToCome(group, 2, nil, other)
	expectEach(t, pods, func(pod *corev1.Pod) string {
		return fmt.Sprintln(requestsOf(pod), pod.Spec.NodeSelector, repels(t, pod, other), repels(t, pod, pods[0]), repels(t, pod, urgent))
	}, "cpu:3 map[] true false false\n", "cpu:3 map[] true false false\n")
}

func TestWorkersOfExclusiveSubgroupsRepelThoseOfOtherSubgroups(t *testing.T) {
	group := lastGroupOf(t, "LeaderWorkerSet", `{metadata: {annotations: {LWS/subgroup-exclusive-topology: rack}}, spec: {startupPolicy: LeaderReady,
		leaderWorkerTemplate: {size: 4, subGroupPolicy: {subGroupSize: 2}, volumeClaimTemplates: [{metadata: {name: data}}]}}}`)
	leader := parsed[*corev1.Pod](t, `{spec: {containers: [{resources: {requests: {cpu: 3}}}]}, metadata: {name: set-1,
		annotations: {LWS/size: "4", LWS/subgroup-size: "2"}, labels: {GANG, LWS/name: set, LWS/worker-index: "0", LWS/subgroup-index: "0", LWS/subgroup-key: first}}}`)
	pods := podsToCome(group, 3, nil, leader)
	expectEach(t, pods, func(pod *corev1.Pod) string {
		return fmt.Sprintln(pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName, requestsOf(pod), repels(t, pod, leader), repels(t, pod, pods[2]))
	}, "data-set-1-1 cpu:3 false true\n", "data-set-1-2 cpu:3 true false\n", "data-set-1-3 cpu:3 true false\n")
}
