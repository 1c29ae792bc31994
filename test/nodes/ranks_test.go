//go:build linux

package nodes_test

import (
	_ "embed"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

//go:embed testdata/rank.sh
var rankScript string

// addRanks creates a Job of four ranks with two GPUs each, which find each other through a headless Service.
func (e *env) addRanks(name string) *batchv1.Job {
	e.Helper()
	e.Create(&corev1.Service{ObjectMeta: e.Meta(name), Spec: corev1.ServiceSpec{
		ClusterIP:                corev1.ClusterIPNone,
		Selector:                 map[string]string{batchv1.JobNameLabel: name},
		PublishNotReadyAddresses: true,
	}})
	return e.addJob(name, 4, 2, func(job *batchv1.Job) {
		job.Spec.Template.Spec.Subdomain = name
		main := container(job)
		main.Command = []string{"sh", "-c", rankScript}
		main.Env = []corev1.EnvVar{{Name: "JOB", Value: name}, {Name: "WORLD_SIZE", Value: "4"}}
		main.StartupProbe = nil
	})
}

// Each Job needs every GPU, and none of its ranks ends before all have met. If each got some, neither would ever end.
func TestTwoJobsTakeTurnsAndTheirRanksMeet(t *testing.T) {
	e := parallel(t)
	e.addNodes(1, 4)
	jobs := []*batchv1.Job{e.addRanks("a"), e.addRanks("b")}
	for _, job := range jobs {
		e.awaitWaiting(job, scheduling.ReasonUnschedulable, "")
	}
	e.addNodes(1, 4)

	// Either may be the older.
	versions := e.awaitUntil("a bind", bound)
	if !metav1.IsControlledBy(versions[len(versions)-1], jobs[0]) {
		slices.Reverse(jobs)
	}
	for _, job := range jobs {
		e.awaitCompletion(job)
		e.expectRanksMet(job)
	}
	e.expectBoundAfter(jobs[1], 4, e.podsOf(jobs[0]))
}

// expectRanksMet requires that each rank heard from all, on GPUs of its own, and that neighbouring ranks shared a node.
func (e *env) expectRanksMet(job *batchv1.Job) {
	e.Helper()
	gpus := sets.New[string]()
	ranks := e.podsOf(job)
	for _, pod := range ranks {
		log, err := e.log(pod)
		e.Must(err)
		met, given, _ := strings.Cut(strings.TrimSpace(log), "\n")
		if met != "met 0 1 2 3" {
			e.Fatalf("pod %s said: %s", pod.Name, log)
		}
		for gpu := range strings.SplitSeq(given, ",") {
			gpus.Insert(pod.Spec.NodeName + "/" + gpu)
		}
	}
	if gpus.Len() != 8 {
		e.Errorf("the ranks of %s had the GPUs %v, want 8", job.Name, sets.List(gpus))
	}
	if ranks[0].Spec.NodeName != ranks[1].Spec.NodeName {
		e.Errorf("%s and %s are neighbours, and ran on different nodes", ranks[0].Name, ranks[1].Name)
	}
}
