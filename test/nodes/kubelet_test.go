//go:build linux

package nodes_test

import (
	"context"
	"fmt"
	"path"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubeletcases"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode"
)

// The other suites rely on a stand-in that passes the same cases.
func TestARealKubeletDoesWhatTheStandInDoes(t *testing.T) {
	e := parallel(t)
	kubeletcases.Run(t, cluster.Cluster, realKubelet{e.addNodes(1, 2)[0]})
}

type realKubelet struct {
	node *realnode.Node
}

func (k realKubelet) Node() string {
	return k.node.Name
}

func (realKubelet) Program(pod *corev1.Pod, behaviour kubeletcases.Behaviour) {
	makeWorker(&pod.Spec, fmt.Sprintf("sleep %d; exit %d", behaviour.StopSeconds, behaviour.ExitCode))
	main := &pod.Spec.Containers[0]
	if behaviour.Crashes {
		main.Command = []string{"sh", "-c", fmt.Sprint("exit ", behaviour.ExitCode)}
	}
	if behaviour.ImageAbsent {
		main.Image = realnode.Registry + "/absent:1"
	}
}

func (k realKubelet) SetHealthyDevices(f *fixture.Fixture, n int64) {
	f.Must(k.node.SetUnhealthyGPUs(k.node.GPUs - int(n)))
	f.Eventually(func() error {
		healthy, err := k.node.HealthyGPUs(context.Background())
		if err == nil && healthy != int(n) {
			return fmt.Errorf("the kubelet knows of %d healthy GPUs, want %d", healthy, n)
		}
		return err
	})
}

func (k realKubelet) Kill(f *fixture.Fixture) {
	f.Must(k.node.KillKubelet())
}

func (k realKubelet) Start(f *fixture.Fixture) {
	f.Must(k.node.StartKubelet())
}

func (realKubelet) ReadFile(f *fixture.Fixture, pod *corev1.Pod, volume, name string) string {
	mounts := pod.Spec.Containers[0].VolumeMounts
	mount := mounts[slices.IndexFunc(mounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume })]
	return f.Kubectl("exec", "--namespace="+pod.Namespace, pod.Name, "--", "cat", path.Join(mount.MountPath, name))
}
