// Package testcluster_test shows that the other tests' instruments work: a check that cannot fail proves nothing.
package testcluster_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestCluster(t *testing.T) {
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{Kubelets: true})
	fixture.Must(t, err)
	t.Cleanup(func() { cluster.Stop(t.Failed()) })
	fixture.Must(t, cluster.Create(t.Context(), testcluster.Node("node", 1, nil)))

	t.Run("outlives a restart of the API server", func(t *testing.T) {
		fixture.Must(t, cluster.Create(t.Context(), testcluster.PodGroup("default", "kept", 2)))
		fixture.Must(t, cluster.RestartAPIServer(t.Context()))
		fixture.Must(t, cluster.Delete(t.Context(), testcluster.PodGroup("default", "kept", 2)))
	})
	t.Run("runs a pod that stock kube-scheduler binds", func(t *testing.T) { runsPod(t, cluster) })
	t.Run("has a proxy that answers with a chosen refusal", func(t *testing.T) { relaysRefusal(t, cluster) })
	t.Run("has a proxy that loses replies", func(t *testing.T) { losesReply(t, cluster) })
	fixture.Must(t, cluster.Check())
	t.Run("reports an overcommitted node", func(t *testing.T) {
		pod := testcluster.Pod("default", "greedy", 2)
		pod.Spec.NodeName = "node"
		fixture.Must(t, cluster.Create(t.Context(), pod))
		fixture.Must(t, awaitFault(t.Context(), cluster.Check, "2 of 1 GPUs"))
	})
	t.Run("reports a device that two claims have", func(t *testing.T) {
		f := fixture.New(t, cluster)
		for _, name := range []string{"a", "b"} {
			claim := &resourcev1.ResourceClaim{ObjectMeta: f.Meta(name), Spec: f.DeviceClaim()}
			f.Create(claim)
			f.EditStatus(claim, func() {
				claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
					Results: []resourcev1.DeviceRequestAllocationResult{{Request: "gpu", Driver: "gpu.example.com", Pool: "node", Device: "gpu-0"}},
				}}
			})
		}
		fixture.Must(t, awaitFault(t.Context(), cluster.Check, "gpu.example.com/node/gpu-0 was allocated to each"))
	})
	for script, fault := range map[string]string{
		"exit 3": "exit status 3",
		`printf 'WARNING: DATA RACE\nWrite at'; exec sleep 600`: "reported: WARNING: DATA RACE\nWrite at",
		"echo 'panic: boom'; exec sleep 600":                    "reported: panic: boom",
	} {
		t.Run("notices "+fault, func(t *testing.T) {
			process, err := cluster.Run("/bin/sh", "-c", script)
			fixture.Must(t, err)
			fixture.Must(t, awaitFault(t.Context(), process.Check, fault))
		})
	}
}

func runsPod(t *testing.T, cluster *testcluster.Cluster) {
	f := fixture.New(t, cluster)
	proxy := fixture.StartProxy(t, cluster)
	scheduler, err := cluster.StartScheduler(testcluster.SchedulerOptions{Stock: true, Kubeconfig: proxy.Kubeconfig})
	f.Must(err)
	defer scheduler.Kill()
	f.Must(scheduler.Ready(t.Context()))

	pod := testcluster.Pod(f.Namespace, "brief", 1)
	pod.Spec.Containers[0].Command = []string{"sleep", "1"}
	f.Create(pod)
	f.Await(pod, "phase Succeeded", func() bool { return pod.Status.Phase == corev1.PodSucceeded })
	if writes := proxy.Writes(f.Namespace); len(writes) == 0 || writes[0].Subresource != "binding" {
		t.Errorf("the proxy recorded %+v, want the bind first", writes)
	}
	metrics, err := scheduler.Metrics(t.Context())
	fixture.Must(t, err)
	if metrics["scheduler_pending_pods"] == nil {
		t.Error("the scrape lacks scheduler_pending_pods")
	}
}

func relaysRefusal(t *testing.T, cluster *testcluster.Cluster) {
	proxy := fixture.StartProxy(t, cluster)
	proxy.RefuseWith(everyRequest, apierrors.NewTooManyRequests("throttled", 7))
	config, err := clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig)
	fixture.Must(t, err)
	httpClient, err := rest.HTTPClientFor(config)
	fixture.Must(t, err)
	response, err := httpClient.Get(config.Host + "/version")
	fixture.Must(t, err)
	fixture.Must(t, response.Body.Close())
	if response.StatusCode != http.StatusTooManyRequests || response.Header.Get("Retry-After") != "7" {
		t.Errorf("the proxy answered %s with %v", response.Status, response.Header)
	}
}

func everyRequest(testcluster.Request) bool { return true }

func losesReply(t *testing.T, cluster *testcluster.Cluster) {
	proxy := fixture.StartProxy(t, cluster)
	proxy.LoseReplies(everyRequest)
	config, err := clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig)
	fixture.Must(t, err)
	kube, err := kubernetes.NewForConfig(config)
	fixture.Must(t, err)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "unanswered"}}
	if _, err := kube.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{}); err == nil {
		t.Error("the client got a reply")
	}
	fixture.Must(t, cluster.Get(t.Context(), client.ObjectKeyFromObject(namespace), namespace))
}

func awaitFault(ctx context.Context, check func() error, want string) error {
	return testcluster.Eventually(ctx, func() error {
		if got := fmt.Sprint(check()); !strings.Contains(got, want) {
			return fmt.Errorf("the check says %s, want %q", got, want)
		}
		return nil
	})
}
