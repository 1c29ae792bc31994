package testcluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubeletcases"
)

const absentImage = "absent"

// standIn is the stand-in for one node's kubelet, as the kubelet under test.
type standIn struct {
	kubelets *kubelet.Kubelets
	node     string

	mu sync.Mutex
	// mounts has the directory of each volume that has been read.
	mounts map[string]string
}

func (s *standIn) Node() string { return s.node }

func (s *standIn) Program(pod *corev1.Pod, behaviour kubeletcases.Behaviour) {
	pod.Annotations = map[string]string{
		kubelet.StartSeconds: "1",
		kubelet.StopSeconds:  fmt.Sprint(behaviour.StopSeconds),
		kubelet.ExitCode:     fmt.Sprint(behaviour.ExitCode),
	}
	if behaviour.Crashes {
		pod.Annotations[kubelet.Crash] = fmt.Sprint(behaviour.ExitCode)
	}
	if behaviour.ImageAbsent {
		s.kubelets.RemoveImage(s.node, absentImage)
		pod.Spec.Containers[0].Image = absentImage
	}
}

func (s *standIn) SetHealthyDevices(_ *fixture.Fixture, n int64) {
	s.kubelets.SetHealthyDevices(s.node, n)
}

func (s *standIn) Kill(*fixture.Fixture) { s.kubelets.Kill(s.node) }

func (s *standIn) Start(*fixture.Fixture) { s.kubelets.Start(s.node) }

func (s *standIn) ReadFile(f *fixture.Fixture, pod *corev1.Pod, volume, name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := string(pod.UID) + "/" + volume
	if s.mounts[key] == "" {
		s.mounts[key] = f.Mount(pod, volume, strings.NewReplacer())
	}
	content, err := os.ReadFile(filepath.Join(s.mounts[key], name)) //nolint:gosec // A file of the test's own.
	f.Must(err)
	return string(content)
}

func TestStandInForTheKubelets(t *testing.T) {
	cluster := fixture.StartCluster(t, testcluster.Options{Kubelets: true, NodeLifecycle: true})
	nodes := fixture.New(t, cluster).AddNodes(2, 2)
	kubeletcases.Run(t, cluster, &standIn{kubelets: cluster.Kubelets, node: nodes[0].Name, mounts: map[string]string{}})

	// What follows is not in the shared table. A real shutdown needs systemd, and the rest is how a test steers the stand-in.
	for name, run := range map[string]func(*testing.T, *fixture.Fixture, *corev1.Node){
		"a shutdown ends each pod by its exit code": shutsDown,
		"a running pod crashes once":                crashesOnce,
		"a pod starts once its image is there":      getsItsImage,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fixture.New(t, cluster)
			node := f.AddNode(0)
			f.Await(node, "no taints", func() bool { return len(node.Spec.Taints) == 0 })
			f.BeforeAddPod = func(pod *corev1.Pod) { pod.Spec.NodeName = node.Name }
			run(t, f, node)
		})
	}
}

func shutsDown(t *testing.T, f *fixture.Fixture, node *corev1.Node) {
	clean := f.AddPod(0)
	slow := f.AddPod(0)
	f.Annotate(kubelet.ExitCode, "0", clean)
	f.Annotate(kubelet.SlowToStop, "", slow)
	// The kubelet's watch is in order, so it has seen the annotations once a later pod runs.
	f.AwaitRunning(clean, slow, f.AddPod(0))

	f.Cluster.Kubelets.ShutDown(node.Name)
	late := f.AddPod(0)
	f.AwaitPodPhase(corev1.PodFailed, late)
	f.LetStop(slow)
	f.AwaitPodPhase(corev1.PodSucceeded, clean)
	f.AwaitPodPhase(corev1.PodFailed, slow)
	for pod, reason := range map[*corev1.Pod]string{clean: "", slow: "Terminated", late: "NodeShutdown"} {
		if pod.Status.Reason != reason || pod.DeletionTimestamp != nil {
			t.Errorf("%s has the reason %q and the deletionTimestamp %v, want %q and none", pod.Name, pod.Status.Reason, pod.DeletionTimestamp, reason)
		}
	}
	for _, pod := range []*corev1.Pod{clean, slow} {
		if c := gang.Condition(pod, corev1.DisruptionTarget, corev1.ConditionTrue); c == nil || c.Reason != corev1.PodReasonTerminationByKubelet {
			t.Errorf("the DisruptionTarget of %s is %v", pod.Name, c)
		}
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		f.Await(node, "the taint "+key, func() bool {
			return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
		})
	}

	f.Cluster.Kubelets.Start(node.Name)
	f.Await(node, "no taints", func() bool { return len(node.Spec.Taints) == 0 })
	f.AwaitRunning(f.AddPod(0))
}

func crashesOnce(_ *testing.T, f *fixture.Fixture, _ *corev1.Node) {
	pod := f.AddPod(0, func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways })
	f.AwaitRunning(pod)
	f.Annotate(kubelet.Crash, "1", pod)
	f.Await(pod, "to be ready after a restart", func() bool {
		container := pod.Status.ContainerStatuses[0]
		return container.RestartCount == 1 && container.Ready
	})
}

func getsItsImage(_ *testing.T, f *fixture.Fixture, node *corev1.Node) {
	f.Cluster.Kubelets.RemoveImage(node.Name, absentImage)
	pod := f.AddPod(0, func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = absentImage })
	f.Await(pod, "ImagePullBackOff", func() bool {
		containers := pod.Status.ContainerStatuses
		return len(containers) > 0 && containers[0].State.Waiting.Reason == "ImagePullBackOff"
	})
	f.Cluster.Kubelets.AddImage(node.Name, absentImage)
	f.AwaitRunning(pod)
}
