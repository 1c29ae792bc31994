package history

import (
	"embed"
	"fmt"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

//go:embed *.tmpl
var files embed.FS

var templates = template.Must(template.ParseFS(files, "*.tmpl"))

// render returns the objects of a template. It panics if that is wrong, which a test shows.
func render[T *Workload | *Tenant | *Team | map[string]int](name, namespace string, data T) []client.Object {
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, name, data); err != nil {
		panic(err)
	}
	var objects []client.Object
	for document := range strings.SplitSeq(text.String(), "\n---\n") {
		if strings.TrimSpace(document) == "" {
			continue
		}
		object := &unstructured.Unstructured{}
		if err := yaml.UnmarshalStrict([]byte(document), object); err != nil {
			panic(fmt.Errorf("%w, in:\n%s", err, document))
		}
		object.SetNamespace(namespace)
		objects = append(objects, object)
	}
	return objects
}

// LowestPriority is a PriorityClass that no workload has.
const LowestPriority = "lowest"

// SharedObjects returns the objects that all histories need.
func SharedObjects() []client.Object {
	return render("shared", "", map[string]int{LowestPriority: -2, "low": -1, "high": 1, "urgent": 2})
}

// render returns the objects of one of the templates in workload.yaml.tmpl.
func (w *Workload) render(name string) []client.Object { return render(name, w.Tenant.Namespace, w) }

// controllers returns the Jobs, the StatefulSet, the Deployment or the bare pod. The first is submitted first.
func (w *Workload) controllers() []client.Object {
	if w.Kind != Stages {
		return w.render("workload")
	}
	lead := *w
	lead.Pods = 1
	lead.Suffix = "-lead"
	return append(lead.render("workload"), w.Rest().render("workload")...)
}

// Rest returns the later Job of Stages.
func (w *Workload) Rest() *Workload {
	rest := *w
	rest.Pods--
	rest.Suffix = "-rest"
	return &rest
}
