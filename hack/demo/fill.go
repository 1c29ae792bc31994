package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

// busyCluster has 512 GPUs.
var busyCluster = layout{racks: 8, nodesPerRack: 8}

const (
	hour = time.Hour
	day  = 24 * hour
)

// guarantees are the Teams, each of which has the namespace of its name. The namespace students has none.
var guarantees = map[string]int32{"vision": 160, "language": 192, "speech": 64, "robotics": 64}

// submission is a labelled Job.
type submission struct {
	namespace, name, user string
	pods                  int32
	gpus                  int64
	// limit is 0 for none. The job ends by itself after runs, or at once if it has an exit code.
	limit, runs time.Duration
	exitCode    int
}

// earlier are the jobs that have ended by the time that the cluster is full.
var earlier = []submission{
	{"vision", "smoke-test", "ana", 2, 8, hour, 2 * time.Second, 0},
	{"language", "tokenizer", "bo", 1, 4, hour, 3 * time.Second, 0},
	{"speech", "align", "eli", 2, 4, 2 * hour, 2 * time.Second, 1},
}

// running take most of the cluster. Some end within minutes, so that the line moves.
var running = []submission{
	{"language", "pretrain-70b", "bo", 16, 8, 3 * day, 2 * day, 0},
	{"vision", "detector", "ana", 8, 8, 12 * hour, 10 * hour, 0},
	{"vision", "segmenter", "cy", 8, 8, 6 * hour, 5 * hour, 0},
	{"language", "reward-model", "di", 4, 8, 4 * hour, 3 * hour, 0},
	{"speech", "transcribe", "eli", 4, 8, 8 * hour, 7 * hour, 0},
	{"vision", "ablation", "cy", 4, 8, 3 * hour, 2 * hour, 0},
	{"robotics", "grasp-policy", "fay", 4, 8, 5 * hour, 4 * hour, 0},
	{"vision", "depth", "ana", 4, 8, 2 * hour, 20 * time.Minute, 0},
	{"speech", "vocoder", "eli", 3, 4, hour, 5 * time.Minute, 0},
	{"students", "thesis", "gus", 2, 8, 9 * hour, 8 * hour, 0},
	{"robotics", "sim-eval", "fay", 4, 2, hour, 10 * time.Minute, 0},
}

// ageing needs more than is free, and holds that at once.
var ageing = submission{"language", "long-context", "di", 16, 8, day, 20 * hour, 0}

// borrower ends before the room that is held is needed.
var borrower = submission{"students", "homework", "hal", 2, 4, 30 * time.Minute, 25 * time.Minute, 0}

// waiting are too large or too long for the room that is left.
var waiting = []submission{
	{"vision", "video-pretrain", "ana", 12, 8, 2 * day, day, 0},
	{"students", "diffusion", "gus", 4, 8, 0, 6 * hour, 0},
	{"speech", "multilingual", "eli", 8, 8, 18 * hour, 16 * hour, 0},
	{"robotics", "world-model", "fay", 8, 8, 12 * hour, 11 * hour, 0},
	{"students", "too-large", "hal", 2, 16, hour, hour, 0},
}

// fill gives the busy cluster a few teams' worth of jobs, a node that is cordoned and a maintenance window.
func (d demo) fill() {
	fmt.Println("Filling it with the jobs of four Teams.")
	d.Must(d.Cluster.CreateNamespace(context.Background(), "students"))
	for name, guaranteed := range guarantees {
		d.Must(d.Cluster.CreateNamespace(context.Background(), name))
		team := testcluster.Team(name, guaranteed, name)
		team.Spec.ReclaimAfterSeconds = nil
		d.Create(team)
		d.awaitTeamKnown(name)
	}
	d.Kubectl("cordon", "gpu-45")
	start := time.Now().Add(30 * hour).Truncate(hour)
	d.Create(testcluster.NodeReservation("rack-7-firmware", map[string]string{rackLabel: "rack-7"}, start, start.Add(4*hour)))

	d.submit(earlier...)
	d.awaitRuns(earlier, "an end", func(run scheduling.Run) bool { return run.EndTime != nil })
	d.submit(running...)
	d.awaitRuns(running, "a start", func(run scheduling.Run) bool { return run.StartTime != nil })

	template := &lockstep.GangTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: ageing.namespace, Name: lockstep.AutoTemplate}}
	template.Spec.ReserveAfterSeconds = new(int32(0))
	d.Create(template)
	d.submit(ageing)
	d.in(ageing.namespace).awaitExpectedStart(ageing.name)
	d.submit(borrower)
	d.submit(waiting...)
	d.awaitRuns(append([]submission{borrower}, waiting...), "a run", func(scheduling.Run) bool { return true })
}

func (d demo) awaitRuns(jobs []submission, wanted string, holds func(scheduling.Run) bool) {
	for _, job := range jobs {
		d := d.in(job.namespace)
		d.AwaitStatus(d.groupOf(job.name), wanted, func(status scheduling.PodGroupStatus) bool { return len(status.Runs) > 0 && holds(status.Runs[0]) })
	}
}

func (d demo) submit(jobs ...submission) {
	for _, s := range jobs {
		pod := testcluster.Pod("", "", s.gpus)
		pod.Labels = map[string]string{lockstep.GangLabel: lockstep.AutoTemplate, lockstep.UserLabel: s.user}
		if s.exitCode != 0 {
			pod.Annotations = map[string]string{kubelet.Crash: strconv.Itoa(s.exitCode)}
		}
		pod.Spec.Containers[0].Command = []string{"sleep", strconv.Itoa(int(s.runs.Seconds()))}
		if s.limit > 0 {
			pod.Spec.ActiveDeadlineSeconds = new(int64(s.limit.Seconds()))
		}
		d.Create(&batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name},
			Spec: batchv1.JobSpec{
				CompletionMode: new(batchv1.IndexedCompletion), Completions: &s.pods, Parallelism: &s.pods, BackoffLimit: new(int32(0)),
				Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
			},
		})
	}
}
