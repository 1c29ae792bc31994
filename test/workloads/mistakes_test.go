package workloads_test

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

func TestMisplacedAndForeignMarksAreNamed(t *testing.T) {
	annotated := func(key string) func(*batchv1.Job) {
		return func(job *batchv1.Job) { job.Spec.Template.Annotations = map[string]string{key: "auto"} }
	}
	onJob := func(key string) func(*batchv1.Job) {
		return func(job *batchv1.Job) { job.Labels = map[string]string{key: "auto"} }
	}
	for name, test := range map[string]struct {
		edit    func(*batchv1.Job)
		message string
		onPod   bool
	}{
		"annotation":       {annotated(lockstep.GangLabel), "gang is written as an annotation.*make it a label", false},
		"group annotation": {annotated(scheduling.PodGroupLabel), "pod-group is written as an annotation", false},
		"volcano":          {annotated("scheduling.k8s.io/group-name"), "Volcano.*add the label", true},
		"yunikorn":         {annotated("yunikorn.apache.org/task-group-name"), "YuniKorn", true},
		"koordinator":      {annotated("gang.scheduling.koordinator.sh/name"), "Koordinator", true},
		"old label":        {func(job *batchv1.Job) { job.Spec.Template.Labels["pod-group.scheduling.sigs.k8s.io"] = "x" }, "old scheduler-plugins", true},
		"on the Job":       {onJob(lockstep.GangLabel), "on the Job itself.*move it to the pod template", false},
		"group on the Job": {onJob(scheduling.PodGroupLabel), "pod-group is on the Job itself", false},
		"other scheduler": {func(job *batchv1.Job) {
			job.Spec.Template.Labels[lockstep.GangLabel] = "auto"
			job.Spec.Template.Spec.SchedulerName = ""
		}, "name the scheduler default-scheduler.*set schedulerName", false},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, 1)
			job := e.job("job", 1)
			delete(job.Spec.Template.Labels, lockstep.GangLabel)
			test.edit(job)
			e.Create(job)
			e.awaitTold(job, workload.ReasonNotAGang, test.message)
			if test.onPod {
				e.AwaitEvent(workload.ReasonNotAGang, test.message, e.awaitPods("job", 1, 0)...)
			}
		})
	}
}

func TestLabelAsAnAnnotationStartsNoPodAndHarmsNoneThatRuns(t *testing.T) {
	for _, label := range []string{lockstep.GangLabel, scheduling.PodGroupLabel} {
		t.Run(label, func(t *testing.T) {
			e := newEnv(t, 3)
			e.AddPodGroup("own", 1)
			running := e.AddPod(1)
			e.AwaitRunning(running)
			e.Annotate(label, "own", running)
			pods := e.AddPods(2, 1, func(pod *corev1.Pod) { pod.Annotations = map[string]string{label: "own"} })
			e.AwaitEvent(gang.ReasonPodGroupNotFound, label+" is written as an annotation.*make it a label of the pod template, or remove it", pods...)
			e.ExpectNoNode(pods...)

			// Both remedies work.
			e.Edit(pods[0], func() { delete(pods[0].Annotations, label) })
			e.Edit(pods[1], func() { pods[1].Labels = map[string]string{scheduling.PodGroupLabel: "own"} })
			e.AwaitRunning(append(pods, running)...)
		})
	}
}

func TestLabelOnAPodWithoutAKnownWorkloadWaitsAndSaysWhy(t *testing.T) {
	e := newEnv(t, 2)
	label := func(pod *corev1.Pod) { pod.Labels[lockstep.GangLabel] = "" }
	bare := e.AddPod(1, label)
	unknown := e.AddPod(1, label, func(pod *corev1.Pod) { pod.OwnerReferences = []metav1.OwnerReference{e.AddOwner()} })
	e.AwaitEvent(gang.ReasonPodGroupNotFound, "has no workload.*write a PodGroup", bare)
	e.AwaitEvent(gang.ReasonPodGroupNotFound, "cannot make a gang from a ConfigMap of v1; write a PodGroup", unknown)
	e.ExpectNoNode(bare, unknown)

	// Both remedies work.
	e.Edit(bare, func() { delete(bare.Labels, lockstep.GangLabel) })
	e.AddPodGroup("own", 1)
	e.Edit(unknown, func() { unknown.Labels[scheduling.PodGroupLabel] = "own" })
	e.AwaitBound(bare, unknown)
	e.AwaitPhase("own", scheduling.PhaseRunning)
}

func TestJobsThatSplitAQuotaAreToldSo(t *testing.T) {
	e := newEnv(t, 4)
	const gpus = corev1.DefaultResourceRequestsPrefix + testcluster.GPU
	quota := &corev1.ResourceQuota{ObjectMeta: e.Meta("gpus"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{gpus: resource.MustParse("3")}}}
	e.Create(quota)
	e.Await(quota, "a status", func() bool { return len(quota.Status.Used) > 0 })
	e.AwaitBound(e.AddPod(1))
	job := e.job("job", 3)
	e.Create(job)
	e.awaitTold(job, scheduling.ReasonWaitingForMembers, "^PodGroup [^ :]* has 2 of 3 members; ResourceQuota gpus has too little requests.nvidia.com/gpu.*Kueue")
	e.awaitPods("job", 0, 2)
}
