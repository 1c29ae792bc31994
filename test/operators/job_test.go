package operators_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// recipe decodes the first YAML block under a heading of docs/operators.md.
func (r *replay) recipe(heading string, into ...client.Object) {
	r.Helper()
	page, err := os.ReadFile(testcluster.Path("docs", "operators.md"))
	r.must(err)
	block := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```yaml\n(.*?)```").FindSubmatch(page)
	if block == nil {
		r.Fatalf("docs/operators.md has no recipe under %q", heading)
	}
	documents := strings.Split(string(block[1]), "---\n")
	if len(documents) != len(into) {
		r.Fatalf("the recipe under %q has %d objects, want %d", heading, len(documents), len(into))
	}
	for i, object := range into {
		r.must(yaml.UnmarshalStrict([]byte(documents[i]), object))
		object.SetNamespace(r.namespace)
	}
}

func TestJobRecipeStartsRetriesAndFinishes(t *testing.T) {
	r := newReplay(t, 3)
	var podGroup v1alpha1.PodGroup
	var job batchv1.Job
	r.recipe("Job", &podGroup, &job)
	job.Spec.Template.Spec.NodeSelector = r.member("").Spec.NodeSelector
	r.create(&podGroup, &job)
	r.awaitWaiting(v1alpha1.ReasonUnschedulable, 4)

	r.addNode()
	r.awaitPhase(v1alpha1.PhaseRunning, 4)

	r.end(corev1.PodFailed, r.pods()[0])
	r.awaitStatus("a replacement", func(status v1alpha1.PodGroupStatus) bool { return status.Failed == 1 && status.Running == 4 })

	for _, pod := range r.pods() {
		if pod.Status.Phase == corev1.PodRunning {
			r.end(corev1.PodSucceeded, pod)
		}
	}
	r.awaitPhase(v1alpha1.PhaseFinished, 0)
}

func TestJobSetRestartIsAGangAgain(t *testing.T) {
	r := newReplay(t, 3)
	r.create(testcluster.PodGroup(r.namespace, group, 3))
	for range 2 {
		r.create(r.job("workers", 2))
		r.awaitWaiting(v1alpha1.ReasonWaitingForMembers, 2)
		r.create(r.job("leader", 1))
		r.awaitPhase(v1alpha1.PhaseRunning, 3)

		// A restart deletes every Job, and creates them anew.
		r.must(cluster.DeleteAllOf(t.Context(), &batchv1.Job{}, client.InNamespace(r.namespace), client.PropagationPolicy(metav1.DeletePropagationBackground)))
		r.awaitPhase(v1alpha1.PhasePending, 0)
	}
}

func TestKueueSuspendsAndReadmitsAJob(t *testing.T) {
	r := newReplay(t, 2)
	job := r.job("queued", 2)
	job.Spec.Suspend = new(true)
	r.create(testcluster.PodGroup(r.namespace, group, 2), job)
	for range 2 {
		r.awaitPhase(v1alpha1.PhasePending, 0)
		r.awaitIncomplete("")
		r.patch(job, `{"spec": {"suspend": false}}`)
		r.awaitPhase(v1alpha1.PhaseRunning, 2)
		r.patch(job, `{"spec": {"suspend": true}}`)
	}
}

func TestKueueGatedPodsDoNotCount(t *testing.T) {
	r := newReplay(t, 2)
	const admit = `{"spec": {"schedulingGates": null}}`
	first, second := r.member("first"), r.member("second")
	first.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}
	second.Spec.SchedulingGates = first.Spec.SchedulingGates
	r.create(testcluster.PodGroup(r.namespace, group, 2), first, second)

	r.patch(first, admit)
	r.awaitWaiting(v1alpha1.ReasonWaitingForMembers, 1)
	r.patch(second, admit)
	r.awaitPhase(v1alpha1.PhaseRunning, 2)
}
