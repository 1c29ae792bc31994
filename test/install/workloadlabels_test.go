package install_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

func TestWorkloadThatHasALabelOnlyOnItselfIsRefused(t *testing.T) {
	for name, flags := range map[string][]string{"newest": nil, "1.34": {"--emulated-version=1.34"}} {
		t.Run(name, func(t *testing.T) {
			e := startCluster(t, testcluster.Options{APIServerFlags: flags})
			e.Install()
			e.checkWorkloadLabels()
		})
	}
}

func (e *env) checkWorkloadLabels() {
	const (
		label    = `labels: {lockstep-scheduler.io/gang: auto}`
		template = `{metadata: {labels: {app: a, POD}}, spec: {restartPolicy: %s, containers: [{name: a, image: a}]}}`
	)
	admit := func(apiVersion, kind, metadata, spec, podLabel string) error {
		spec = strings.NewReplacer("SERVICE", fmt.Sprintf(template, "Always"), "BATCH", fmt.Sprintf(template, "Never")).Replace(spec)
		object := &unstructured.Unstructured{}
		e.Must(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: %s, kind: %s, metadata: {name: a, namespace: %s, %s}, spec: {%s}}`,
			apiVersion, kind, e.Namespace, metadata, strings.ReplaceAll(spec, "POD", podLabel)), object))
		return e.Cluster.Create(e.Context(), object, client.DryRunAll)
	}
	for _, test := range []struct{ apiVersion, kind, spec string }{
		{"batch/v1", "Job", `template: BATCH`},
		{"batch/v1", "CronJob", `schedule: "@daily", jobTemplate: {spec: {template: BATCH}}`},
		{"apps/v1", "Deployment", `selector: {matchLabels: {app: a}}, template: SERVICE`},
		{"apps/v1", "StatefulSet", `selector: {matchLabels: {app: a}}, template: SERVICE`},
		{"jobset.x-k8s.io/v1alpha2", "JobSet", `replicatedJobs: [{template: {spec: {template: BATCH}}}]`},
		{"kubeflow.org/v1", "TFJob", `tfReplicaSpecs: {PS: {template: {}}, Worker: {template: BATCH}}`},
		{"leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", `leaderWorkerTemplate: {workerTemplate: SERVICE}`},
		{"ray.io/v1", "RayCluster", `headGroupSpec: {template: {}}, workerGroupSpecs: [{template: SERVICE}]`},
		{"ray.io/v1", "RayJob", `rayClusterSpec: {headGroupSpec: {template: SERVICE}}`},
	} {
		if group, version, _ := strings.Cut(test.apiVersion, "/"); strings.Contains(group, ".") {
			e.Kubectl("create", "--filename="+tempFile(e.T, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]s}
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, strings.ToLower(test.kind)+"s", group, test.kind, version)))
		}
		e.Eventually(func() error {
			err := admit(test.apiVersion, test.kind, label, test.spec, "b: c")
			if !strings.Contains(fmt.Sprint(err), "gang is on the "+test.kind+" and not on its pods") {
				return fmt.Errorf("a %s with the label only on itself got the error %q", test.kind, fmt.Sprint(err))
			}
			return nil
		})
		const owned = `, ownerReferences: [{apiVersion: example.com/v1, kind: Parent, name: a, uid: a, controller: true}]`
		e.Must(admit(test.apiVersion, test.kind, label, test.spec, "scheduling.x-k8s.io/pod-group: a"))
		e.Must(admit(test.apiVersion, test.kind, label+owned, test.spec, "b: c"))
		e.Must(admit(test.apiVersion, test.kind, "labels: {b: c}", test.spec, "b: c"))
	}
}
