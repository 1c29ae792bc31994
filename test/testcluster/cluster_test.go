// Package testcluster_test shows that the other tests' instruments work: a check that cannot fail proves nothing.
package testcluster_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCluster(t *testing.T) {
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{Kubelets: true})
	must(t, err)
	t.Cleanup(func() { cluster.Stop(t.Failed()) })
	must(t, cluster.Create(t.Context(), testcluster.Node("node", 1, nil)))

	t.Run("outlives a restart of the API server", func(t *testing.T) {
		must(t, cluster.Create(t.Context(), testcluster.PodGroup("default", "kept", 2)))
		must(t, cluster.RestartAPIServer(t.Context()))
		must(t, cluster.Delete(t.Context(), testcluster.PodGroup("default", "kept", 2)))
	})
	t.Run("runs a pod that stock kube-scheduler binds", func(t *testing.T) { runsPod(t, cluster) })
	must(t, cluster.Check())
	t.Run("reports an overcommitted node", func(t *testing.T) {
		pod := testcluster.Pod("default", "greedy", 2)
		pod.Spec.NodeName = "node"
		must(t, cluster.Create(t.Context(), pod))
		must(t, awaitFault(t.Context(), cluster.Check, "2 of 1 GPUs"))
	})
	for script, fault := range map[string]string{
		"exit 3": "exit status 3",
		"echo 'WARNING: DATA RACE'; exec sleep 600": "reported: WARNING: DATA RACE",
		"echo 'panic: boom'; exec sleep 600":        "reported: panic: boom",
	} {
		t.Run("notices "+fault, func(t *testing.T) {
			process, err := cluster.Run("/bin/sh", "-c", script)
			must(t, err)
			must(t, awaitFault(t.Context(), process.Check, fault))
		})
	}
}

func runsPod(t *testing.T, cluster *testcluster.Cluster) {
	proxy, err := cluster.StartProxy()
	must(t, err)
	defer proxy.Close()
	scheduler, err := cluster.StartScheduler(testcluster.SchedulerOptions{Stock: true, Kubeconfig: proxy.Kubeconfig})
	must(t, err)
	defer scheduler.Kill()
	must(t, scheduler.Ready(t.Context()))

	pod := testcluster.Pod("default", "brief", 1)
	pod.Spec.Containers[0].Command = []string{"sleep", "1"}
	must(t, cluster.Create(t.Context(), pod))
	must(t, testcluster.Eventually(t.Context(), func() error {
		must(t, cluster.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
		if pod.Status.Phase != corev1.PodSucceeded {
			return fmt.Errorf("the pod is %s", pod.Status.Phase)
		}
		return nil
	}))
	if writes := proxy.Writes("default"); len(writes) == 0 || writes[0].Subresource != "binding" {
		t.Errorf("the proxy recorded %+v, want the bind first", writes)
	}
	metrics, err := scheduler.Metrics(t.Context())
	must(t, err)
	if metrics["scheduler_pending_pods"] == nil {
		t.Error("the scrape lacks scheduler_pending_pods")
	}
}

func awaitFault(ctx context.Context, check func() error, want string) error {
	return testcluster.Eventually(ctx, func() error {
		if got := fmt.Sprint(check()); !strings.Contains(got, want) {
			return fmt.Errorf("the check says %s, want %q", got, want)
		}
		return nil
	})
}
