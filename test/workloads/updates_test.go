package workloads_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func rolling(surge, unavailable string) appsv1.DeploymentStrategy {
	return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.FromString(surge)), MaxUnavailable: new(intstr.FromString(unavailable)),
	}}
}

// rollingKinds returns a Deployment and a StatefulSet of that size, each with its pod template. Neither waits for one pod before it makes the next.
var rollingKinds = map[string]func(e *env, replicas int32) (client.Object, *corev1.PodTemplateSpec){
	"Deployment": func(e *env, replicas int32) (client.Object, *corev1.PodTemplateSpec) {
		deployment := e.deployment("web", replicas)
		return deployment, &deployment.Spec.Template
	},
	"StatefulSet": func(e *env, replicas int32) (client.Object, *corev1.PodTemplateSpec) {
		set := e.statefulSet("web", replicas)
		set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		return set, &set.Spec.Template
	},
}

func TestDeploymentKeepsItsRoomAndItsGroupOverAnUpdate(t *testing.T) {
	for name, strategy := range map[string]appsv1.DeploymentStrategy{
		"default":  {},
		"recreate": {Type: appsv1.RecreateDeploymentStrategyType},
		"surge":    rolling("100%", "25%"),
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, 4)
			e.setAutoTemplate(scheduling.Policy{MemberLossPolicy: scheduling.MemberLossDeleteGroup})
			deployment := e.deployment("web", 4)
			deployment.Spec.Strategy = strategy
			e.Create(deployment)
			e.awaitPods("web", 4, 0)
			first := e.awaitMinimums(4)[0]
			rival := e.AddPod(1)
			e.Patch(deployment, secondVersion)
			e.awaitUpdated("web", 4)
			e.ExpectNoNode(rival)
			if second := e.awaitMinimums(4)[0]; second.UID != first.UID {
				t.Errorf("the group %s has given way to %s", first.Name, second.Name)
			}
			if events := e.ListEvents(scheduling.ReasonGroupDeleted); len(events) > 0 {
				t.Error(events[0].Message)
			}
		})
	}
}

func TestNextPodOfAnUpdateTakesItsPlaceInLine(t *testing.T) {
	e := newEnv(t, 2)
	deployment := e.deployment("web", 1)
	e.Create(deployment)
	e.awaitPods("web", 1, 0)
	busy := e.AddPod(1)
	e.AwaitBound(busy)
	e.Patch(deployment, secondVersion)
	e.AwaitStatus(e.awaitMinimums(1)[0].Name, "a place in line", func(s scheduling.PodGroupStatus) bool { return s.QueuePosition > 0 })
	younger := e.AddGang("younger", 1, 1)
	e.AwaitReason("younger", scheduling.ReasonUnschedulable, "")
	e.Delete(busy)
	e.awaitUpdated("web", 1)
	e.AwaitBound(younger...)
}

func TestNewRevisionThatIsThereWholeMovesToAnotherDomain(t *testing.T) {
	e := newEnv(t, 0)
	for _, name := range []string{"a", "b"} {
		e.AddNodes(2, 1, func(node *corev1.Node) { node.Labels[rack] = name })
	}
	e.Create(&lockstep.GangTemplate{ObjectMeta: e.Meta(lockstep.AutoTemplate), Spec: lockstep.GangTemplateSpec{Topology: &scheduling.Topology{Required: rack}}})
	deployment := e.deployment("web", 2)
	deployment.Spec.Strategy = rolling("100%", "0%")
	e.Create(deployment)
	e.awaitPods("web", 2, 0)
	e.Patch(deployment, secondVersion)
	e.awaitUpdated("web", 2)
	if racks := e.AwaitDomains(rack, e.awaitPods("web", 2, 0)...); len(racks) != 1 {
		t.Errorf("the pods are in the racks %v", racks)
	}
}

func TestCorrectedWorkloadStartsOnceAllOfItFits(t *testing.T) {
	for kind, newWorkload := range rollingKinds {
		t.Run(kind, func(t *testing.T) {
			e := newEnv(t, 3)
			workload, template := newWorkload(e, 4)
			template.Spec.NodeSelector["test/typo"] = "yes"
			e.Create(workload)
			e.awaitTold(workload, scheduling.ReasonUnschedulable, "0 of 4 members fit")
			e.Patch(workload, `{"spec": {"template": {"metadata": {"annotations": {"version": "2"}}, "spec": {"nodeSelector": {"test/typo": null}}}}}`)
			e.AwaitReason(e.awaitMinimums(4)[0].Name, scheduling.ReasonUnschedulable, "3 of 4 members fit")
			e.ExpectNoNode(e.ListPods()...)
			e.AddNode(1)
			e.awaitUpdated("web", 4)
		})
	}
}

func TestLabelIsAddedToAWorkloadThatRunsAndRemovedAgain(t *testing.T) {
	for kind, newWorkload := range rollingKinds {
		t.Run(kind, func(t *testing.T) {
			e := newEnv(t, 4)
			e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(forever)})
			workload, template := newWorkload(e, 4)
			delete(template.Labels, lockstep.GangLabel)
			e.Create(workload)
			e.awaitPods("web", 4, 0)
			e.Patch(workload, `{"spec": {"template": {"metadata": {"annotations": {"version": "2"}, "labels": {"`+lockstep.GangLabel+`": "auto"}}}}}`)
			e.awaitUpdated("web", 4)
			e.awaitMinimums(4)
			e.Patch(workload, `{"spec": {"template": {"metadata": {"annotations": {"version": "3"}, "labels": {"`+lockstep.GangLabel+`": null}}}}}`)
			e.awaitMinimums()
			e.awaitPods("web", 4, 0)
		})
	}
}

func TestOrderedStatefulSetMovesToOtherOrdinals(t *testing.T) {
	e := newEnv(t, 3)
	set := e.statefulSet("set", 2)
	e.Create(set)
	e.awaitPods("set", 2, 0)
	e.Patch(set, `{"spec": {"ordinals": {"start": 1}}}`)
	e.AwaitGone(&corev1.Pod{ObjectMeta: e.Meta("set-0")})
	e.awaitPods("set", 2, 0)
}

func TestVersionThatFitsNowhereLeavesTheOldOneRunningAndRepaired(t *testing.T) {
	e := newEnv(t, 4)
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(int32(0)), MemberLossPolicy: scheduling.MemberLossDeleteGroup})
	deployment := e.deployment("web", 4)
	e.Create(deployment)
	e.awaitPods("web", 4, 0)
	e.Patch(deployment, `{"spec": {"template": {"spec": {"nodeSelector": {"test/typo": "yes"}}}}}`)
	e.AwaitReason(e.awaitMinimums(4)[0].Name, scheduling.ReasonUnschedulable, "memberLossPolicy is Keep")
	for _, lost := range []int{1, 3} {
		e.SetPhase(corev1.PodFailed, e.awaitPods("web", 3, 2)[:lost]...)
	}
	e.awaitPods("web", 3, 2)
	if events := e.ListEvents(scheduling.ReasonGroupDeleted); len(events) > 0 {
		t.Error(events[0].Message)
	}
}

func TestNewDeploymentDoesNotGetTheRoomOfAnEarlierOneOfItsName(t *testing.T) {
	e := newEnv(t, 2)
	first := e.deployment("web", 2)
	e.Create(first)
	old := e.awaitPods("web", 2, 0)
	older := e.AddGang("older", 2, 1)
	e.AwaitReason("older", scheduling.ReasonUnschedulable, "")
	// An orphan of another selector stands for a garbage collector that is slow.
	e.Delete(first, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	second := e.deployment("other", 2)
	second.Name = first.Name
	e.Eventually(func() error { return cluster.Create(e.Context(), second) })
	e.awaitPods("other", 0, 2)
	e.Delete(&appsv1.ReplicaSet{ObjectMeta: e.Meta(metav1.GetControllerOf(old[0]).Name)}, inBackground)
	e.AwaitBound(older...)
	e.awaitPods("other", 0, 2)
}
