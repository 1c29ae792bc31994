package api_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// numbered joins n items, in each of which a number replaces the verb.
func numbered(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func TestTeamValidation(t *testing.T) {
	const (
		repeats     = "spec.devices: Invalid value: an entry for %s repeats"
		unreachable = "spec.devices: Invalid value: an entry for %s is unreachable"
	)
	// These entries cost the rules the most: they differ only in the last of as many long labels as they may have.
	long := strings.Repeat("v", 63)
	costliest := numbered(32, "{resource: "+longestLabelKey+", nodeSelector: {"+numbered(15, longestLabelKey[:300]+"%d: "+long)+", z: v%d}}")
	rules := []rule{
		{"", ""},
		{"namespaces: [a, b-1, " + strings.Repeat("c", 63) + "]", ""},
		{"namespaces: [" + numbered(1024, "n%d") + "]", ""},
		{"namespaces: [" + numbered(1025, "n%d") + "]", "spec.namespaces"},
		{"namespaces: [a, b, a]", `spec.namespaces[2]: Duplicate value: "a"`},
		{"namespaces: [a, 'team-*']", "spec.namespaces[1]"},
		{"namespaces: [Vision]", "spec.namespaces[0]"},
		{"namespaces: [a.b]", "spec.namespaces[0]"},
		{"namespaces: ['']", "spec.namespaces[0]"},
		{"namespaces: [" + strings.Repeat("c", 64) + "]", "spec.namespaces[0]"},
		{"reclaimAfterSeconds: -1", ""},
		{"reclaimAfterSeconds: 2147483647", ""},
		{"reclaimAfterSeconds: -2", "spec.reclaimAfterSeconds"},
		{"reclaimAfterSeconds: 2147483648", "spec.reclaimAfterSeconds"},
		{"defaultRunSeconds: 2147483647, maxRunSeconds: 2147483647", ""},
		{"defaultRunSeconds: 0", "spec.defaultRunSeconds"},
		{"maxRunSeconds: -1", "spec.maxRunSeconds"},
		{"defaultRunSeconds: 61, maxRunSeconds: 60", "spec.defaultRunSeconds: Invalid value: defaultRunSeconds must not be above maxRunSeconds"},
	}
	for _, r := range []rule{
		{"{resource: a.io/gpu, guaranteed: 10000000, max: 10000000}", ""},
		{"{resource: a.io/gpu, max: 0}", ""},
		{"{resource: a.io/gpu, guaranteed: -1}", "spec.devices[0].guaranteed"},
		{"{resource: a.io/gpu, guaranteed: 10000001}", "spec.devices[0].guaranteed"},
		{"{resource: a.io/gpu, guaranteed: 9000000000000000000}", "spec.devices[0].guaranteed"},
		{"{resource: a.io/gpu, guaranteed: 0.5}", "spec.devices[0].guaranteed"},
		{"{resource: a.io/gpu, max: -1}", "spec.devices[0].max"},
		{"{resource: a.io/gpu, max: 10000001}", "spec.devices[0].max"},
		{"{resource: tpu}, {resource: a.io/gpu, guaranteed: 8, max: 7}", "spec.devices[1].max: Invalid value: max must not be below guaranteed"},

		{"{resource: gpu.example.com}, {resource: deviceclass.resource.kubernetes.io/tpu}, {resource: nvidia.com/mig-1g.5gb}", ""},
		{"{resource: deviceclass.resource.kubernetes.io/cpu}", ""},
		{"{guaranteed: 1}", "spec.devices[0].resource"},

		{"{resource: a.io/gpu, nodeSelector: {example.com/model: H100_x, spot: ''}}", ""},
		{"{resource: a.io/gpu, nodeSelector: {'no key': a}}", "spec.devices[0].nodeSelector: Invalid value: each key"},
		{"{resource: a.io/gpu, nodeSelector: {" + longestLabelKey + "b: a}}", "spec.devices[0].nodeSelector: Invalid value: each key"},
		{"{resource: a.io/gpu, nodeSelector: {model: 'H100 SXM'}}", "spec.devices[0].nodeSelector.model"},
		{"{resource: a.io/gpu, nodeSelector: {model: " + long + "v}}", "spec.devices[0].nodeSelector.model"},
		{"{resource: a.io/gpu, nodeSelector: {" + numbered(17, "k%d: v") + "}}", "spec.devices[0].nodeSelector"},

		{"{resource: tpu}, {resource: a.io/gpu}, {resource: a.io/gpu, guaranteed: 1}", fmt.Sprintf(repeats, "a.io/gpu")},
		{"{resource: a.io/gpu}, {resource: a.io/gpu, nodeSelector: {}}", fmt.Sprintf(repeats, "a.io/gpu")},
		{"{resource: a.io/gpu, nodeSelector: {a: b, c: d}}, {resource: a.io/gpu, nodeSelector: {c: d, a: b}}", fmt.Sprintf(repeats, "a.io/gpu")},
		{"{resource: deviceclass.resource.kubernetes.io/tpu}, {resource: tpu}", fmt.Sprintf(repeats, "tpu")},
		{"{resource: a.io/gpu}, {resource: a.io/gpu, nodeSelector: {a: b}}", fmt.Sprintf(unreachable, "a.io/gpu")},
		{"{resource: a.io/gpu, nodeSelector: {}}, {resource: a.io/gpu, nodeSelector: {a: b}}", fmt.Sprintf(unreachable, "a.io/gpu")},
		{"{resource: a.io/gpu, nodeSelector: {a: b}}, {resource: a.io/gpu, nodeSelector: {a: b, c: d}}", fmt.Sprintf(unreachable, "a.io/gpu")},
		{"{resource: a.io/gpu, nodeSelector: {a: b, c: d}}, {resource: a.io/gpu, nodeSelector: {a: b}}, {resource: a.io/gpu}", ""},
		{"{resource: a.io/gpu, nodeSelector: {a: b}}, {resource: a.io/gpu, nodeSelector: {a: c, d: e}}", ""},
		{"{resource: tpu}, {resource: a.io/gpu, nodeSelector: {a: b}}", ""},
		{costliest, ""},
		{numbered(33, "{resource: class%d}"), "spec.devices: Too many"},
	} {
		rules = append(rules, rule{"devices: [" + r.spec + "]", r.field})
	}
	for _, resource := range []string{
		"cpu", "memory", "pods", "ephemeral-storage", "hugepages-2Mi", "hugepages-1", "requests.nvidia.com/gpu", "limits.cpu", "kubernetes.io/batch-cpu",
		"", "GPU", "a/b/c", "nvidia.com/", "deviceclass.resource.kubernetes.io/",
	} {
		rules = append(rules, rule{fmt.Sprintf("devices: [{resource: %q}]", resource), "spec.devices[0].resource"})
	}

	newEnv(t, cluster).expectRules("Team", rules)
}

func TestTeamWaitsFiveMinutesToReclaimByDefault(t *testing.T) {
	e := newEnv(t, cluster)
	team := testcluster.Team("team", 1)
	team.Spec.ReclaimAfterSeconds = nil
	e.Must(e.Cluster.Create(e.Context(), team, client.DryRunAll))
	if after := team.Spec.ReclaimAfterSeconds; after == nil || *after != 300 {
		t.Errorf("reclaimAfterSeconds is %v", after)
	}
}

func TestPodGroupsShowWhatATeamMeansForTheirGangGroup(t *testing.T) {
	startController(t, cluster)
	e := newEnv(t, cluster)
	gg := e.AddGangGroup("g", []string{"a"})
	pg := e.AddPodGroup("a", 1)
	e.createPods("a0")
	report := func(status string) {
		e.Must(e.Cluster.Status().Patch(e.Context(), gg, client.RawPatch(types.MergePatchType, []byte(`{"status":{"scheduler":`+status+`}}`))))
	}

	report(`{"reason": "ExceedsTeamMax", "message": "past its max", "guarantee": "Over"}`)
	e.await("a", "Scheduled=False ExceedsTeamMax: past its max")
	e.awaitGang("g", "Scheduled=False ExceedsTeamMax: past its max")
	if table := e.Kubectl("get", "pg,gg", "-n", e.Namespace); !regexp.MustCompile(`(?s)/a .* ExceedsTeamMax +Over .*/g .* ExceedsTeamMax +Over `).MatchString(table) {
		t.Errorf("kubectl shows:\n%s", table)
	}

	e.bind("a0")
	report(`{"reason": null, "message": null, "guarantee": "Within"}`)
	e.Await(pg, "the guarantee", func() bool { return pg.Status.Scheduler != nil && pg.Status.Scheduler.Guarantee == "Within" })
	report("null")
	e.Await(pg, "no guarantee", func() bool { return pg.Status.Scheduler == nil })
}
