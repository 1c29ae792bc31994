package api_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// store creates an object together with its status.
func (e *env) store(object *unstructured.Unstructured) {
	e.Helper()
	stored := object.DeepCopy()
	e.Create(stored)
	// An Overview's status is no subresource.
	if status, ok := object.Object["status"]; ok && object.GetKind() != "Overview" {
		stored.Object["status"] = status
		e.Must(e.Cluster.Status().Update(e.Context(), stored))
	}
}

// expectWhole reads want's namesake into the given object, and compares spec and status.
func (e *env) expectWhole(want *unstructured.Unstructured, into client.Object) {
	e.Helper()
	e.Get(e.Namespace, want.GetName(), into)
	got, err := runtime.DefaultUnstructuredConverter.ToUnstructured(into)
	e.Must(err)
	for _, part := range []string{"spec", "status"} {
		if diff := cmp.Diff(want.Object[part], got[part]); diff != "" {
			e.Errorf("the %s of %s, read as %T, has changed:\n%s", part, want.GetName(), into, diff)
		}
	}
}

func TestStoredObjectsReadBackWhole(t *testing.T) {
	for _, kind := range []struct {
		files, crd string
		typed      client.Object
	}{
		{"testdata/podgroup*.yaml", "podgroups.scheduling.x-k8s.io", &schedulingv1alpha1.PodGroup{}},
		{"testdata/ganggroup*.yaml", "ganggroups.lockstep-scheduler.io", &lockstepv1alpha1.GangGroup{}},
		{"testdata/gangtemplate*.yaml", "gangtemplates.lockstep-scheduler.io", &lockstepv1alpha1.GangTemplate{}},
		{"testdata/team*.yaml", "teams.lockstep-scheduler.io", &lockstepv1alpha1.Team{}},
		{"testdata/nodereservation*.yaml", "nodereservations.lockstep-scheduler.io", &lockstepv1alpha1.NodeReservation{}},
		{"testdata/overview*.yaml", "overviews.lockstep-scheduler.io", &lockstepv1alpha1.Overview{}},
	} {
		var crd apiextensionsv1.CustomResourceDefinition
		fixture.Must(t, cluster.Get(t.Context(), client.ObjectKey{Name: kind.crd}, &crd))
		files, err := filepath.Glob(kind.files)
		fixture.Must(t, err)
		schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		neverSet := sets.New(unset("", schema, nil)...)
		for _, file := range files {
			e := newEnv(t, cluster)
			content, err := os.ReadFile(file) //nolint:gosec // It is in the test's own folder.
			e.Must(err)
			// An Overview can have no other name.
			object := e.parse(lockstepv1alpha1.OverviewName, string(content))
			e.store(object)
			e.expectWhole(object, object.DeepCopy())
			e.expectWhole(object, kind.typed.DeepCopyObject().(client.Object))
			e.Delete(object)
			neverSet = neverSet.Intersection(sets.New(unset("", schema, object.Object)...))
		}
		if neverSet.Len() > 0 {
			t.Errorf("none of %s sets %v", kind.files, sets.List(neverSet))
		}
	}
}

// unset returns the paths of the schema's innermost fields that value lacks.
func unset(path string, schema *apiextensionsv1.JSONSchemaProps, value any) (paths []string) {
	if schema.Items != nil {
		var first any
		if items, _ := value.([]any); len(items) > 0 {
			first = items[0]
		}
		return unset(path+"[0]", schema.Items.Schema, first)
	}
	if len(schema.Properties) == 0 && value == nil {
		return []string{path}
	}
	fields, _ := value.(map[string]any)
	for name, property := range schema.Properties {
		paths = append(paths, unset(path+"."+name, &property, fields[name])...)
	}
	return paths
}
