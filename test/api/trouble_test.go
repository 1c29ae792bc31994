package api_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

// setContainer writes the status of a pod's one container, and the pod's readiness with it.
func (e *env) setContainer(name string, container corev1.ContainerStatus) {
	e.Helper()
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
	if container.Ready {
		ready.Status = corev1.ConditionTrue
	}
	e.setCondition(ready, name)
	pod := e.pod(name)
	container.Name = pod.Spec.Containers[0].Name
	container.Image = "trainer:v2"
	e.EditStatus(pod, func() { pod.Status.ContainerStatuses = []corev1.ContainerStatus{container} })
}

func waitingIn(reason string) corev1.ContainerStatus {
	return corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
}

func (e *env) awaitReadiness(group string, want schedulingv1alpha1.RunReadiness) {
	e.Helper()
	e.AwaitStatus(group, "runReadiness "+string(want), func(s schedulingv1alpha1.PodGroupStatus) bool { return s.RunReadiness == want })
}

func TestAGangThatCannotRunSaysSoOnceAndRecovers(t *testing.T) {
	controller, proxy := startProxiedController(t, cluster)
	e := newEnv(t, cluster)
	e.Create(testcluster.GangGroup(e.Namespace, "g", "a", "b"), e.deleteOnLossGroup("a", 1), e.group("b", 1))
	e.awaitGang("g", "WaitingForMembers")
	e.start("a0", "b0")
	e.setContainer("b0", corev1.ContainerStatus{Ready: true})
	e.setContainer("a0", waitingIn("ErrImagePull"))
	e.await("a", "Scheduled=True ImageError", "Degraded=True ImageError: member a0 on node node", "trainer:v2", "ErrImagePull", "imagePullSecrets")
	e.awaitGang("g", "Degraded=True ImageError: member a0")
	e.awaitReadiness("b", schedulingv1alpha1.RunNeverReady)
	if table := e.Kubectl("get", "pg,gg", "-n", e.Namespace); !regexp.MustCompile(`(?s)/a .* ImageError .*/g .* ImageError `).MatchString(table) {
		t.Errorf("kubectl shows:\n%s", table)
	}

	e.Eventually(func() error { return e.countEvents(schedulingv1alpha1.ConditionDegraded, 2) })
	writes := len(proxy.Writes(e.Namespace))
	e.setContainer("a0", waitingIn("ImagePullBackOff"))
	letTimePass(t, cluster)
	if later := proxy.Writes(e.Namespace)[writes:]; len(later) > 0 {
		t.Errorf("the kubelet only backed off, yet the controller wrote %v", later)
	}

	e.setContainer("a0", corev1.ContainerStatus{Ready: true})
	e.awaitGang("g", "Scheduled=True Scheduled", "Degraded=False Recovered")
	e.awaitReadiness("a", schedulingv1alpha1.RunWasReady)

	controller.Kill()
	e.setContainer("a0", waitingIn("CrashLoopBackOff"))
	startController(t, cluster)
	e.await("a", "Degraded=True CrashLoop", "CrashLoopBackOff", "kubectl logs")
	e.awaitReadiness("a", schedulingv1alpha1.RunWasReady)

	// Nothing more is written to the pod, so only time can end this loop.
	e.setContainer("a0", corev1.ContainerStatus{
		Ready:                true,
		RestartCount:         3,
		State:                corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(time.Now().Add(-56 * time.Second))}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
	})
	e.await("a", "Degraded=False Recovered")
	if deleted := e.deleted(); len(deleted) > 0 {
		t.Errorf("DeleteGroup deleted %v", deleted)
	}
}

func (e *env) countEvents(reason string, want int) error {
	if events := e.ListEvents(reason); len(events) != want {
		return fmt.Errorf("%d Events say %s, want %d", len(events), reason, want)
	}
	return nil
}

func TestAGangOnADeadNodeSaysSoAndRecovers(t *testing.T) {
	startController(t, cluster)
	e := newEnv(t, cluster)
	node := e.AddNode(0)
	e.AddPodGroup("a", 2)
	e.start("a0")
	e.createPods("a1")
	e.bindTo(node.Name, "a1")
	e.AwaitRunning(e.pod("a1"))
	e.await("a", "Scheduled=True Scheduled")

	setReady := func(status corev1.ConditionStatus, reason string) {
		e.EditStatus(node, func() {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, Reason: reason}}
		})
	}
	setReady(corev1.ConditionUnknown, "NodeStatusUnknown")
	e.await("a", "Degraded=True NodeNotReady: member a1 on node "+node.Name, "NodeStatusUnknown", "out-of-service")
	e.Eventually(func() error { return e.countEvents(schedulingv1alpha1.ConditionDegraded, 1) })
	setReady(corev1.ConditionTrue, "KubeletReady")
	e.await("a", "Scheduled=True Scheduled", "Degraded=False Recovered")
}

func TestARunThatBeganUnrecordedIsNotSaidNeverToHaveBeenReady(t *testing.T) {
	e := newEnv(t, cluster)
	pg := e.AddPodGroup("a", 1)
	pod := e.pod("a0")
	pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	pod.Annotations = map[string]string{kubelet.Crash: "1"}
	e.Create(pod)
	e.bindTo(e.AddNode(0).Name, pod.Name)
	e.AwaitRunning(pod)
	e.EditStatus(pg, func() { pg.Status.RunStartTime = new(metav1.NewTime(time.Now().Add(-time.Hour))) })
	startController(t, cluster)
	e.await("a", "Degraded=True CrashLoop")
	e.awaitReadiness("a", "")
}

func TestStatusSaysWhyTheKubeletRefusedAMember(t *testing.T) {
	startController(t, cluster)
	e := newEnv(t, cluster)
	e.AddPodGroup("a", 2)
	node := e.AddNode(1).Name
	cluster.Kubelets.SetHealthyDevices(node, 0)
	e.Create(e.pod("a0"), testcluster.Member(e.Namespace, "a1", "a", 1))
	e.bindTo(node, "a0", "a1")
	e.await("a", "Degraded=True MemberLost: member a1 failed on node "+node+" (UnexpectedAdmissionError)", "no healthy devices")
}
