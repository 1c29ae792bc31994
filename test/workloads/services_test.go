package workloads_test

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const secondVersion = `{"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}}`

// awaitUpdated waits until all of an app's pods run in the second version.
func (e *env) awaitUpdated(app string, replicas int) {
	e.Helper()
	e.Eventually(func() error {
		if slices.ContainsFunc(e.awaitPods(app, replicas, 0), func(pod *corev1.Pod) bool { return pod.Annotations["version"] != "2" }) {
			return fmt.Errorf("%s has a pod of the first version", app)
		}
		return nil
	})
}

func TestOrderedStatefulSetStartsOnlyWithRoomForAllAndKeepsItOverAnUpdate(t *testing.T) {
	e := newEnv(t, 2)
	set := e.statefulSet("set", 3)
	e.Create(set)
	e.awaitTold(set, scheduling.ReasonUnschedulable, "2 of 3 members fit")
	e.awaitPods("set", 0, 1)
	rival := e.AddGang("rival", 3, 1)
	e.AddNode(1)
	e.awaitPods("set", 3, 0)

	small := e.AddPod(1)
	e.Patch(set, secondVersion)
	e.awaitUpdated("set", 3)
	e.ExpectNoNode(append(rival, small)...)

	e.Patch(set, `{"spec": {"replicas": 2}}`)
	e.AwaitBound(small)
	e.awaitMinimums(2, 3)
}

func TestOrderedStatefulSetHoldsTheDevicesThatItsLaterPodsClaim(t *testing.T) {
	e := newEnv(t, 0)
	claiming := e.WithDevice()
	set := e.statefulSet("set", 3)
	pod := &corev1.Pod{Spec: set.Spec.Template.Spec}
	claiming(pod)
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
	set.Spec.Template.Spec = pod.Spec
	e.AddDevices(e.AddNode(0), 2)
	e.Create(set)
	e.awaitTold(set, scheduling.ReasonUnschedulable, "2 of 3 members fit")
	e.awaitPods("set", 0, 1)

	e.AddDevices(e.AddNode(0), 1)
	e.awaitPods("set", 3, 0)
}

func TestDeletingEveryPodOfAKnownWorkloadIsARestart(t *testing.T) {
	e := newEnv(t, 2)
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(forever)})
	set := e.statefulSet("set", 2)
	set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	e.Create(set)
	pods := e.awaitPods("set", 2, 0)
	rival := e.AddPod(1)
	for _, pod := range pods {
		e.Delete(pod)
	}
	e.awaitPods("set", 2, 0)
	e.ExpectNoNode(rival)
	e.Patch(set, `{"spec": {"replicas": 0}}`)
	e.AwaitBound(rival)
}
