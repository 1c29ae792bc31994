package workloads_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func (e *env) addSizedTemplate(name string, minMember int32) *lockstep.GangTemplate {
	e.Helper()
	template := &lockstep.GangTemplate{ObjectMeta: e.Meta(name), Spec: lockstep.GangTemplateSpec{MinMember: minMember}}
	e.Create(template)
	return template
}

func naming(template string) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.Labels[lockstep.GangLabel] = template
		pod.Labels[appLabel] = template
	}
}

func TestJobFollowsTheMinMemberOfItsTemplate(t *testing.T) {
	e := newEnv(t, 3)
	job := e.job("job", 5)
	job.Spec.Template.Labels[lockstep.GangLabel] = "sized"
	e.Create(job)
	e.awaitTold(job, scheduling.ReasonWaitingForTemplate, "GangTemplate sized does not exist")
	template := e.addSizedTemplate("sized", 4)
	e.awaitMinimums(4)
	e.awaitTold(job, scheduling.ReasonUnschedulable, "of 4 members fit")
	e.awaitPods("job", 0, 5)

	e.Patch(template, `{"spec": {"minMember": 2}}`)
	e.awaitPods("job", 3, 2)
	e.Patch(template, `{"spec": {"minMember": 9}}`)
	e.awaitMinimums(5)
}

func TestSweepKeepsNoRoomAndDeletesNothingForALostPod(t *testing.T) {
	e := newEnv(t, 2)
	e.Create(&lockstep.GangTemplate{ObjectMeta: e.Meta("sweep"), Spec: lockstep.GangTemplateSpec{
		MinMember: 1, Policy: scheduling.Policy{RepairSeconds: new(forever), MemberLossPolicy: scheduling.MemberLossDeleteGroup},
	}})
	owner := e.AddOwner()
	trials := e.AddPods(2, 1, naming("sweep"), func(pod *corev1.Pod) { pod.OwnerReferences = []metav1.OwnerReference{owner} })
	e.AwaitRunning(trials...)
	e.SetPhase(corev1.PodFailed, trials[0])
	e.AwaitRunning(e.AddPod(1), trials[1])
	e.SetPhase(corev1.PodFailed, trials[1])
	// Nothing has made this one.
	e.AwaitRunning(e.AddPod(1, naming("sweep")))
}

func TestPodsOfAnUnknownControllerAreAGangOfTheTemplatesSize(t *testing.T) {
	e := newEnv(t, 4)
	owner := e.AddOwner()
	owned := func(pod *corev1.Pod) { pod.OwnerReferences = []metav1.OwnerReference{owner} }
	pods := e.AddPods(2, 1, naming("three"), owned)
	group := e.awaitMinimums(0)[0]
	e.AwaitReason(group.Name, scheduling.ReasonWaitingForTemplate, "GangTemplate three does not exist")
	template := e.addSizedTemplate("three", 3)
	if got, want := *e.awaitMinimums(3)[0].Spec.Workload, (scheduling.Workload{Kind: owner.Kind, Name: owner.Name}); got != want {
		t.Errorf("the group names %+v, want %+v", got, want)
	}
	maker := &corev1.ConfigMap{}
	e.Get(e.Namespace, owner.Name, maker)
	e.awaitTold(maker, scheduling.ReasonWaitingForMembers, "has 2 of 3 members")
	e.ExpectNoNode(pods...)

	e.Patch(template, `{"spec": {"minMember": null}}`)
	e.awaitMinimums()
	e.AwaitEvent(gang.ReasonPodGroupNotFound, "set minMember in GangTemplate three", pods...)
	e.Patch(template, `{"spec": {"minMember": 3}}`)
	e.AwaitRunning(append(pods, e.AddPod(1, naming("three"), owned))...)

	e.Delete(maker)
	e.awaitMinimums()
}

func TestHandWrittenPodGroupTakesMinMemberOnlyIfItHasNone(t *testing.T) {
	e := newEnv(t, 3)
	e.addSizedTemplate("two", 2)
	e.Create(&scheduling.PodGroup{ObjectMeta: e.Meta("sizeless"), Spec: scheduling.PodGroupSpec{GangTemplate: &scheduling.GangTemplateReference{Name: "two"}}})
	e.AddPodGroup("own", 1)
	first := e.AddMember("sizeless", 1)
	e.AwaitReason("sizeless", scheduling.ReasonWaitingForMembers, "1 of 2 members")
	e.AwaitBound(e.AddMember("own", 1, naming("two")))
	e.ExpectNoNode(first)
	e.AwaitBound(first, e.AddMember("sizeless", 1))
}

func TestEvictionOfAnyTrialOfASweepSparesTheOthers(t *testing.T) {
	e := newEnv(t, 3)
	e.addSizedTemplate("sweep", 1)
	owner := e.AddOwner()
	var trials []*corev1.Pod
	for range 3 {
		trial := e.AddPod(1, naming("sweep"), func(pod *corev1.Pod) { pod.OwnerReferences = []metav1.OwnerReference{owner} })
		e.AwaitRunning(trial)
		trials = append(trials, trial)
	}
	for i, trial := range trials {
		e.Refresh(trial)
		e.AwaitRunning(e.AddPod(1, func(pod *corev1.Pod) {
			pod.Spec.PriorityClassName = urgent
			pod.Spec.NodeSelector[corev1.LabelHostname] = trial.Spec.NodeName
		}))
		e.awaitPods("sweep", len(trials)-i-1, 0)
	}
}
