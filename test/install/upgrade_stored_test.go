package install_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// lastingFields are those of each kind that an upgrade must leave as they are.
var lastingFields = map[string][]string{
	"Pod":          {"metadata.deletionTimestamp", "spec", "status.phase"},
	"GangTemplate": {"spec"},
	"GangGroup":    slices.Concat([]string{"spec", "status.phase"}, lastingSchedulerFields),
	"PodGroup": slices.Concat([]string{
		"spec", "status.phase", "status.members", "status.scheduled", "status.running", "status.succeeded", "status.failed",
		"status.departures", "status.runStartTime", "status.scheduleStartTime",
	}, lastingSchedulerFields),
}

var lastingSchedulerFields = []string{
	"status.scheduler.waitingSince", "status.scheduler.agesUntil", "status.scheduler.holdsUntil", "status.scheduler.gathersUntil",
	"status.scheduler.repairs", "status.scheduler.unusedResources", "status.scheduler.eviction",
}

// readStored returns the objects of the cases. They are not decoded, since today's types would hide a field that has gone.
func (e *env) readStored() []unstructured.Unstructured {
	e.Helper()
	var list unstructured.UnstructuredList
	others := "--field-selector=metadata.namespace!=" + home + ",metadata.namespace!=" + e.Namespace
	e.Must(list.UnmarshalJSON([]byte(e.Kubectl("get", "pods,podgroups,ganggroups,gangtemplates", "--all-namespaces", others, "--output=json"))))
	// The changelog says that a Deployment's PodGroup gets a new name.
	return slices.DeleteFunc(list.Items, func(object unstructured.Unstructured) bool {
		return object.GetKind() == "PodGroup" && strings.HasPrefix(object.GetName(), deploymentName)
	})
}

// readAtRest is readStored, once the old programs have caught up with the cases and a further second has changed nothing.
func (e *env) readAtRest() []unstructured.Unstructured {
	e.Helper()
	objects := e.readStored()
	e.Eventually(func() error {
		earlier := e.lasting(objects)
		time.Sleep(time.Second)
		objects = e.readStored()
		if diff := cmp.Diff(earlier, e.lasting(objects)); diff != "" {
			return fmt.Errorf("these keep changing:\n%s", diff)
		}
		return nil
	})
	return objects
}

// expectReadBack requires that today's CRDs accept and keep all of each object. It writes nothing.
func (e *env) expectReadBack(objects []unstructured.Unstructured) {
	e.Helper()
	for _, object := range objects {
		if object.GetKind() == "Pod" {
			continue
		}
		// An update is excused a field that it leaves as it was, but a new object is not.
		twin := object.DeepCopy()
		twin.SetName(object.GetName() + "-twin")
		twin.SetResourceVersion("")
		e.Must(e.Cluster.Create(e.Context(), twin, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)))
		if diff := cmp.Diff(object.Object["spec"], twin.Object["spec"]); diff != "" {
			e.Errorf("the spec of %s does not read back:\n%s", nameOf(object), diff)
		}
		if object.Object["status"] == nil {
			continue
		}
		status, err := json.Marshal(object.Object["status"])
		e.Must(err)
		patch := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op": "add", "path": "/status", "value": %s}]`, status))
		patched := object.DeepCopy()
		e.Must(e.Cluster.Status().Patch(e.Context(), patched, patch, client.DryRunAll))
		if diff := cmp.Diff(object.Object["status"], patched.Object["status"]); diff != "" {
			e.Errorf("the status of %s does not read back:\n%s", nameOf(object), diff)
		}
	}
}

func (e *env) expectUnchanged(before, after []unstructured.Unstructured) {
	e.Helper()
	if diff := cmp.Diff(e.lasting(before), e.lasting(after)); diff != "" {
		e.Errorf("the upgrade changed these:\n%s", diff)
	}
}

// lasting returns a line for each lasting field of each object, and for each of its conditions.
func (e *env) lasting(objects []unstructured.Unstructured) (lines []string) {
	e.Helper()
	for _, object := range objects {
		name := nameOf(object)
		lines = append(lines, fmt.Sprint(name, " uid: ", object.GetUID()))
		if object.GetKind() == "PodGroup" && len(object.GetOwnerReferences()) > 0 {
			// Today's controller says more about the workload from which a group is made.
			object = *object.DeepCopy()
			for _, field := range []string{"workload", "surplusPolicy", "placeholder"} {
				unstructured.RemoveNestedField(object.Object, "spec", field)
			}
		}
		for _, field := range lastingFields[object.GetKind()] {
			value, _, err := unstructured.NestedFieldNoCopy(object.Object, strings.Split(field, ".")...)
			e.Must(err)
			lines = append(lines, fmt.Sprintf("%s %s: %v", name, field, value))
		}
		var conditioned struct {
			Status struct{ Conditions []corev1.PodCondition }
		}
		content, err := object.MarshalJSON()
		e.Must(err)
		e.Must(json.Unmarshal(content, &conditioned))
		for _, condition := range conditioned.Status.Conditions {
			lines = append(lines, fmt.Sprintf("%s %s: %s %s", name, condition.Type, condition.Status, condition.Reason))
		}
	}
	slices.Sort(lines)
	return lines
}

func nameOf(object unstructured.Unstructured) string {
	return object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
}
