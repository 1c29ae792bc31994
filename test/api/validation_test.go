package api_test

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	podGroup  = "apiVersion: scheduling.x-k8s.io/v1alpha1\nkind: PodGroup\n"
	gangGroup = "apiVersion: lockstep-scheduler.io/v1alpha1\nkind: GangGroup\n"
)

func (e *env) parse(name, manifest string) *unstructured.Unstructured {
	e.Helper()
	object := &unstructured.Unstructured{}
	e.Must(yaml.Unmarshal([]byte(manifest), object))
	object.SetNamespace(e.Namespace)
	object.SetName(name)
	return object
}

func listOf(n int) string {
	refs := make([]string, n)
	for i := range refs {
		refs[i] = fmt.Sprintf("{name: g%d}", i)
	}
	return "podGroups: [" + strings.Join(refs, ",") + "]"
}

// rule is a spec and the field for which it is refused, if it is.
type rule struct{ spec, field string }

var longestLabelKey = strings.Repeat(strings.Repeat("a", 62)+".", 4) + "a/" + strings.Repeat("b", 63)

var sharedRules = []rule{
	{"mode: NonStrict, memberLossPolicy: DeleteGroup", ""},
	{"mode: strict", "spec.mode"},
	{"memberLossPolicy: Delete", "spec.memberLossPolicy"},
	{"scheduleTimeoutSeconds: 0, reserveAfterSeconds: 0, repairSeconds: 0", ""},
	{"scheduleTimeoutSeconds: -2147483648, reserveAfterSeconds: -1", ""},
	{"scheduleTimeoutSeconds: 2147483647, reserveAfterSeconds: 2147483647, repairSeconds: 2147483647", ""},
	{"scheduleTimeoutSeconds: 2147483648", "spec.scheduleTimeoutSeconds"},
	{"reserveAfterSeconds: -2", "spec.reserveAfterSeconds"},
	{"repairSeconds: -1", "spec.repairSeconds"},
	{"repairSeconds: 2147483648", "spec.repairSeconds"},
	{"expectedRunSeconds: 1", ""},
	{"expectedRunSeconds: 2147483647", ""},
	{"expectedRunSeconds: 0", "spec.expectedRunSeconds"},
	{"expectedRunSeconds: -1", "spec.expectedRunSeconds"},
	{"expectedRunSeconds: 2147483648", "spec.expectedRunSeconds"},
	{"topology: {required: topology.kubernetes.io/zone, preferred: Rack_1}", ""},
	{"topology: {required: " + longestLabelKey + "}", ""},
	{"topology: {required: " + longestLabelKey + "b}", "spec.topology.required"},
	{"topology: {required: 'no key'}", "spec.topology.required"},
	{"topology: {required: ''}", "spec.topology.required"},
	{"topology: {segments: {size: 1, required: example.com/rack}}", ""},
	{"topology: {segments: {size: 2147483647, required: rack}}", ""},
	{"topology: {segments: {size: 0, required: rack}}", "spec.topology.segments.size"},
	{"topology: {segments: {size: -16, required: rack}}", "spec.topology.segments.size"},
	{"topology: {segments: {required: rack}}", "spec.topology.segments.size"},
	{"topology: {segments: {size: 16}}", "spec.topology.segments.required"},
	{"topology: {segments: {size: 16, required: 'no key'}}", "spec.topology.segments.required"},
	{"topology: {preferred: a/b/c}", "spec.topology.preferred"},
	{"topology: {preferred: " + strings.Repeat("b", 64) + "}", "spec.topology.preferred"},
}

var podGroupRules = []rule{
	{"", ""},
	{"minMember: 1", ""},
	{"minMember: 2000000000", ""},
	{"minMember: 0", "spec.minMember"},
	{"minMember: 2147483648", "spec.minMember"},
	{"minResources: {cpu: 2, memory: 512m, example.com/x: '-1'}", ""},
	{"expectedEndTime: '2027-01-05T08:00:00.5+01:00', surplusPolicy: Wait, surplusStep: 1, firstRank: 0", ""},
	// The format date-time allows the next two, and Go cannot read them.
	{"expectedEndTime: '2027-01-05t08:00:00z'", "spec.expectedEndTime"},
	{"expectedEndTime: '2027-01-05T08:00:00+99:99'", "spec.expectedEndTime"},
	{"expectedEndTime: '2027-02-30T08:00:00Z'", "spec.expectedEndTime"},
	{"expectedEndTime: '2027-01-05T08:00:60Z'", "spec.expectedEndTime"},
	{"surplusPolicy: wait", "spec.surplusPolicy"},
	{"surplusStep: 0", "spec.surplusStep"},
	{"firstRank: -1", "spec.firstRank"},
	{"minResources: {memory: 4g}", "spec.minResources.memory"},
	{"gangGroup: {name: my.job}", ""},
	{"gangGroup: {}", "spec.gangGroup.name"},
	{"gangGroup: {name: ''}", "spec.gangGroup.name"},
	{"gangGroup: {name: other/job}", "spec.gangGroup.name"},
	{"gangGroup: {name: " + strings.Repeat("a", 254) + "}", "spec.gangGroup.name"},
}

var gangGroupRules = []rule{
	{listOf(256), ""},
	{listOf(257), "spec.podGroups"},
	{listOf(0), "spec.podGroups"},
	{"", "spec.podGroups"},
	{"podGroups: [{name: a}, {name: a}]", "spec.podGroups[1]"},
	{"podGroups: [{}]", "spec.podGroups[0].name"},
	{"podGroups: [{name: Workers}]", "spec.podGroups[0].name"},
	{"podGroups: [{name: " + strings.Repeat("a", 254) + "}]", "spec.podGroups[0].name"},
}

func TestValidation(t *testing.T) { checkValidation(newEnv(t, cluster)) }

func checkValidation(e *env) {
	check := func(manifest, field string) {
		err := e.Cluster.Create(e.Context(), e.parse("group", manifest), client.DryRunAll, client.FieldValidation("Strict"))
		if field == "" && err != nil {
			e.Errorf("%.200s\nis refused: %v", manifest, err)
		}
		if field != "" && (!apierrors.IsInvalid(err) || !strings.Contains(err.Error(), field)) {
			e.Errorf("%.200s\nshould be refused for %s, got %v", manifest, field, err)
		}
	}
	check(podGroup, "")
	check(gangGroup, "spec")
	for _, r := range sharedRules {
		check(podGroup+"spec: {"+r.spec+"}", r.field)
		check(gangGroup+"spec: {"+listOf(1)+", "+r.spec+"}", r.field)
	}
	for _, r := range podGroupRules {
		check(podGroup+"spec: {"+r.spec+"}", r.field)
	}
	for _, r := range gangGroupRules {
		check(gangGroup+"spec: {"+r.spec+"}", r.field)
	}
}
