package workloads_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

func inNativeGroup(pod *corev1.Pod) {
	pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("native")}
	pod.Labels[appLabel] = "native"
}

func (e *env) nativeGroup(minCount int32) *schedulingv1beta1.PodGroup {
	group := &schedulingv1beta1.PodGroup{ObjectMeta: e.Meta("native")}
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: minCount}
	return group
}

func (e *env) awaitNativeCondition(group *schedulingv1beta1.PodGroup, reason string) {
	e.Helper()
	e.Await(group, reason, func() bool {
		c := meta.FindStatusCondition(group.Status.Conditions, schedulingv1beta1.PodGroupInitiallyScheduled)
		return c != nil && c.Reason == reason
	})
}

func TestKubernetesOwnPodGroupIsAGang(t *testing.T) {
	e := newEnv(t, 3)
	pods := e.AddPods(3, 1, inNativeGroup)
	e.AwaitEvent(gang.ReasonPodGroupNotFound, "no PodGroup native of scheduling.k8s.io", pods...)
	e.AddNodes(2, 1, func(node *corev1.Node) { node.Labels[rack] = "a" })
	group := e.nativeGroup(3)
	group.Spec.SchedulingConstraints = &schedulingv1beta1.PodGroupSchedulingConstraints{Topology: []schedulingv1beta1.TopologyConstraint{{Key: rack}}}
	e.Create(group)
	e.awaitNativeCondition(group, schedulingv1beta1.PodGroupReasonUnschedulable)
	e.awaitTold(group, scheduling.ReasonUnschedulable, "needs 3 members in one test/rack")
	e.awaitTold(group, workload.ReasonNotHonoured, "disruptionMode single")
	e.ExpectNoNode(pods...)

	e.Edit(group, func() { group.Spec.SchedulingPolicy.Gang.MinCount = 2 })
	running := e.awaitPods("native", 2, 1)
	e.awaitNativeCondition(group, scheduling.ReasonScheduled)

	// Members that have succeeded stay in their group.
	e.SetPhase(corev1.PodSucceeded, running[0])
	e.awaitPods("native", 2, 0)
	e.AwaitStatus(e.awaitMinimums(2)[0].Name, "one success", func(s scheduling.PodGroupStatus) bool { return s.Succeeded == 1 })
}

func TestBasicPodGroupStartsItsPodsOneByOne(t *testing.T) {
	e := newEnv(t, 2)
	group := e.nativeGroup(0)
	group.Spec.SchedulingPolicy = schedulingv1beta1.PodGroupSchedulingPolicy{Basic: &schedulingv1beta1.BasicSchedulingPolicy{}}
	e.Create(group)
	e.AddPods(3, 1, inNativeGroup)
	e.awaitPods("native", 2, 1)
}

// This also pins the form of that PodGroup's name, by which Lockstep knows it.
func TestLabelWinsOverThePodGroupThatAJobGetsUnasked(t *testing.T) {
	t.Parallel()
	const gates = "--feature-gates=GenericWorkload=true,WorkloadWithJob=true"
	own := fixture.StartCluster(t, testcluster.Options{APIServerFlags: []string{gates, "--runtime-config=scheduling.k8s.io/v1beta1=true,scheduling.k8s.io/v1alpha3=true"}})
	e := &env{t, fixture.New(t, own)}
	_, err := own.Run(testcluster.Binary("kube-controller-manager"), gates, "--kubeconfig="+own.Kubeconfig, "--controllers=job", "--secure-port=0", "--leader-elect=false")
	e.Must(err)
	e.StartLockstep(testcluster.SchedulerOptions{})
	e.AddNodes(2, 1)
	e.Create(e.job("job", 3))
	e.AwaitPodCount(3)
	pods := e.ListPods()
	group := &schedulingv1beta1.PodGroup{ObjectMeta: e.Meta(*pods[0].Spec.SchedulingGroup.PodGroupName)}
	e.awaitNativeCondition(group, schedulingv1beta1.PodGroupReasonUnschedulable)
	e.ExpectNoNode(pods...)
	e.AddNode(1)
	e.AwaitBound(pods...)
	e.awaitNativeCondition(group, scheduling.ReasonScheduled)
}
