package feed

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/dedupe"
)

// The API server lets a pod's phase go back, and its generation stays the same.
func TestAPodKeepsItsSpecThroughEveryPhase(t *testing.T) {
	trimmer := trimmer{dedupe.New(), cache.NewStore(cache.MetaNamespaceKeyFunc)}
	for _, step := range []struct {
		phase      corev1.PodPhase
		node       string
		containers int
	}{{corev1.PodPending, "", 1}, {corev1.PodRunning, "n", 1}, {corev1.PodFailed, "n", 0}, {corev1.PodRunning, "n", 1}} {
		pod := newMember(step.node)
		pod.Generation = 1
		pod.Status.Phase = step.phase
		_, err := trimmer.trim(pod)
		must(t, err)
		must(t, trimmer.known.Update(pod))
		if pod.Spec.NodeName != step.node || len(pod.Spec.Containers) != step.containers {
			t.Errorf("a %s pod has node %q and %d containers, want %q and %d", step.phase, pod.Spec.NodeName, len(pod.Spec.Containers), step.node, step.containers)
		}
	}
}

func TestAnEndedPodKeepsWhatItsJobsBackoffDependsOn(t *testing.T) {
	pod := newMember("n")
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", UID: "job", Controller: new(true)}}
	pod.Finalizers = []string{batchv1.JobTrackingFinalizer}
	pod.Annotations = map[string]string{batchv1.JobIndexFailureCountAnnotation: "3"}
	pod.Status.Phase = corev1.PodFailed
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.Unix(4e9, 0)},
	}}}
	want := gang.MemberOf(pod, gang.Ref{}, true).Job
	trimEnded(pod)
	if got := gang.MemberOf(pod, gang.Ref{}, true).Job; got != want || got.IndexFailures != 3 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAPodThatHasEndedAtItsLimitKeepsThat(t *testing.T) {
	pod := gang.WithTeamLimit(newMember("n"), "vision", time.Hour)
	start := time.Unix(4e9, 0)
	pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "DeadlineExceeded", StartTime: &metav1.Time{Time: start}}
	trimEnded(pod)
	if gang.TeamOfLimit(pod) != "vision" || !gang.LimitedEnd(pod).Equal(start.Add(time.Hour)) {
		t.Errorf("it has ended at %v, at %s", gang.LimitedEnd(pod), gang.DescribeLimit(pod))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newMember(node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a", UID: "a", Labels: map[string]string{schedulingv1alpha1.PodGroupLabel: "job"}},
		Spec:       corev1.PodSpec{SchedulerName: "lockstep", NodeName: node, Containers: []corev1.Container{{Name: "main"}}},
	}
}
