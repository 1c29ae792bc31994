package install_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestTenantsAreKeptFromHighPriorities(t *testing.T) {
	for name, flags := range map[string][]string{"newest": nil, "1.34": {"--emulated-version=1.34"}} {
		t.Run(name, func(t *testing.T) {
			e := startCluster(t, testcluster.Options{APIServerFlags: flags})
			e.Install()
			e.checkTheChartGuardsItsClass()
			e.checkTheExamplePolicy()
			for _, deployment := range []string{scheduler, controller} {
				pod := fixture.ReleasePod(e.PodTemplate(deployment))
				pod.Name = deployment
				e.Must(e.Cluster.Create(e.Context(), pod, client.DryRunAll))
			}
		})
	}
}

func (e *env) checkTheChartGuardsItsClass() {
	e.awaitClassRefused(e.Namespace, "lockstep", "the PriorityClass lockstep is only for Lockstep's own pods")
	e.Must(e.admitWithClass(e.Namespace, ""))
	// Add-ons use the system classes in namespaces of their own, so the chart leaves those to the administrator.
	e.Must(e.admitWithClass(e.Namespace, "system-node-critical"))
}

func (e *env) checkTheExamplePolicy() {
	e.Kubectl("apply", "--filename="+testcluster.Path("examples", "policies", "max-priority.yaml"))
	e.Kubectl("create", "priorityclass", "urgent", "--value=1000")
	const later = "made-later"
	for _, namespace := range []string{later, metav1.NamespaceSystem, home} {
		e.Must(e.Cluster.CreateNamespace(e.Context(), namespace))
	}
	e.awaitClassRefused(later, "urgent", "the pod has the priority 1000, and its namespace may use at most 0")
	e.awaitClassRefused(later, "system-cluster-critical", "may use at most 0")
	e.awaitClassRefused(later, "system-node-critical", "may use at most 0")
	e.Must(e.admitWithClass(later, ""))
	e.Must(e.admitWithClass(metav1.NamespaceSystem, "system-node-critical"))
	// A demand pod has the class of its gang.
	e.Must(e.admitWithClass(home, "urgent"))

	e.Kubectl("label", "namespace", later, "example.com/max-priority=1000")
	e.Eventually(func() error { return e.admitWithClass(later, "urgent") })
	e.awaitClassRefused(later, "system-cluster-critical", "may use at most 1000")

	e.Kubectl("label", "--overwrite", "namespace", later, "example.com/max-priority=2000001000")
	e.Eventually(func() error { return e.admitWithClass(later, "system-node-critical") })
}

// admitWithClass returns what the API server would answer to a new pod of that PriorityClass.
func (e *env) admitWithClass(namespace, class string) error {
	pod := e.NewPod("probe", "", 0)
	pod.Namespace = namespace
	pod.Spec.PriorityClassName = class
	return e.Cluster.Create(e.Context(), pod, client.DryRunAll)
}

func (e *env) awaitClassRefused(namespace, class, message string) {
	e.Helper()
	e.Eventually(func() error {
		if answer := fmt.Sprint(e.admitWithClass(namespace, class)); !strings.Contains(answer, message) {
			return fmt.Errorf("a pod of the class %s in %s got the error %q, want %q", class, namespace, answer, message)
		}
		return nil
	})
}
