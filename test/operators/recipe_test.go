package operators_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// workloadLabel is on every pod of a recipe. Its value is the name of the object that the test has created.
const workloadLabel = "test/workload"

var schedulerLine = regexp.MustCompile(`(?m)^( *)schedulerName: lockstep$`)

// recipe returns the first YAML block under a heading of docs/operators.md.
func (e *env) recipe(heading string) string {
	e.Helper()
	page, err := os.ReadFile(testcluster.Path("docs", "operators.md"))
	e.Must(err)
	block := regexp.MustCompile("(?s)\n#+ " + regexp.QuoteMeta(heading) + "\n[^#]*?```yaml\n(.*?)```").FindSubmatch(page)
	if block == nil {
		e.Fatalf("docs/operators.md has no recipe under %q", heading)
	}
	return string(block[1])
}

// render returns a recipe's object after the changes. Besides, its pods only get workloadLabel and select the test's nodes.
func (e *env) render(heading, name string, changes ...change) *unstructured.Unstructured {
	e.Helper()
	text := schedulerLine.ReplaceAllString(e.recipe(heading), fmt.Sprintf("$0\n${1}nodeSelector: {%s: %s}", fixture.Label, e.Namespace))
	text = strings.ReplaceAll(text, "{"+lockstep.GangLabel, fmt.Sprintf("{%s: %s, %s", workloadLabel, name, lockstep.GangLabel))
	if len(changes) > 0 {
		file, err := e.Cluster.WriteFile("recipe-*.yaml", []byte(text))
		e.Must(err)
		text = e.Kubectl("patch", "--local", "--filename="+file, "--type=json", "--output=json", "--patch="+string(e.jsonPatch(changes)))
	}
	object := &unstructured.Unstructured{}
	e.Must(yaml.Unmarshal([]byte(text), object))
	object.SetNamespace(e.Namespace)
	object.SetName(name)
	return object
}

// applyRecipe creates the object of a recipe.
func (e *env) applyRecipe(heading, name string, changes ...change) *unstructured.Unstructured {
	e.Helper()
	object := e.render(heading, name, changes...)
	e.Must(e.Cluster.Create(e.Context(), object, client.FieldValidation("Strict")))
	return object
}

// change is an operation of a JSON patch, in YAML.
type change string

// set adds or overwrites a field. The value is YAML.
func set(path, value string) change {
	return change(fmt.Sprintf("{op: add, path: %q, value: %s}", path, value))
}

func remove(path string) change {
	return change(fmt.Sprintf("{op: remove, path: %q}", path))
}

func (e *env) jsonPatch(changes []change) []byte {
	e.Helper()
	var list []byte
	for _, c := range changes {
		list = fmt.Appendf(list, "- %s\n", c)
	}
	patch, err := yaml.YAMLToJSON(list)
	e.Must(err)
	return patch
}

// update changes an object that exists.
func (e *env) update(object client.Object, changes ...change) {
	e.Helper()
	e.Must(e.Cluster.Patch(e.Context(), object, client.RawPatch(types.JSONPatchType, e.jsonPatch(changes)), client.FieldValidation("Strict")))
}

// withoutGangLabel takes the label off the pod template of a role.
func withoutGangLabel(role string) change {
	return remove(gangLabelOf(role))
}

// gathering has the pod template of a role name the GangTemplate "gather".
func gathering(role string) change { return set(gangLabelOf(role), "gather") }

func gangLabelOf(role string) string {
	return role + "/template/metadata/labels/" + strings.ReplaceAll(lockstep.GangLabel, "/", "~1")
}
