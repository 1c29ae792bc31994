package podgroup

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const testGPU = "example.com/gpu"

func withGPU(p *corev1.Pod) {
	p.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{testGPU: resource.MustParse("1")}}}}
}

// evictedBy marks a pod as Lockstep does, for a PodGroup of the given namespace.
func evictedBy(cause rights.Cause, namespace string) func(*corev1.Pod) {
	message := "lockstep: evicted " + cause.Explain(gang.ID{Ref: source.PodGroupRef(namespace, "urgent"), UID: "uid-1"}, testNamespace)
	return func(p *corev1.Pod) {
		withCondition(gang.EvictedCondition, corev1.ConditionTrue, string(cause), message)(p)
		withCondition(corev1.DisruptionTarget, corev1.ConditionTrue, corev1.PodReasonPreemptionByScheduler, message)(p)
	}
}

// exit ends a pod's container now.
func (w *world) exit(name string, code int32, reason string) {
	w.edit(name, func(p *corev1.Pod) {
		p.Status.Phase = corev1.PodFailed
		if code == 0 {
			p.Status.Phase = corev1.PodSucceeded
		}
		end := &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, FinishedAt: metav1.NewTime(w.now)}
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Terminated: end}}}
	})
}

// setWorkload makes PodGroup a that of a Job. The arguments, if any, are the reason for which that has stopped, and a message.
func (w *world) setWorkload(args []string) {
	pg := w.podGroup("a")
	pg.Labels = map[string]string{source.ManagedByLabel: source.Manager}
	pg.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "job", UID: "job", Controller: new(true)}}
	w.editSpec("a", func(spec *schedulingv1alpha1.PodGroupSpec) {
		spec.Workload = &schedulingv1alpha1.Workload{Kind: "Job", Name: "job"}
		if len(args) > 0 {
			spec.Workload.Stopped = &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopReason(args[0]), Message: strings.Join(args[1:], " ")}
		}
	})
}

func (w *world) runs() schedulingv1alpha1.RunsStatus {
	w.sync()
	if gg := w.gangGroups["g"]; gg != nil {
		return gg.Status.RunsStatus
	}
	return w.podGroup("a").Status.RunsStatus
}

func checkOrder(t *testing.T, runs []schedulingv1alpha1.Run) {
	t.Helper()
	var latest time.Time
	for i, run := range runs {
		for _, at := range []*metav1.Time{&run.QueuedTime, run.StartTime, run.LastBindTime, run.EndTime} {
			if at != nil && at.Time.Before(latest) {
				t.Fatalf("the times of run %d are out of order: %+v", i, runs)
			}
			latest = gang.Latest(latest, gang.TimeOf(at))
		}
		isOpen := run.EndTime == nil
		if isOpen != (run.Reason == "") || isOpen && i < len(runs)-1 {
			t.Fatalf("run %d is neither properly open nor ended: %+v", i, runs)
		}
	}
}

func TestRuns(t *testing.T) {
	const (
		pair   = "group a 2; start a0 a1; "
		job    = "group a 2; workload; launch a0 a1; "
		single = "group a 1; launch a0; "
	)
	for _, tc := range []struct{ name, script, want, message string }{
		{"no pods", "group a 2", "", ""},
		{"gated pods", "group a 2; blind; create a0; gate a0; relist", "", ""},
		{"incomplete", "group a 2; create a0", "waits 1", ""},
		{"placeholders", "group a 5; placeholder a; create a0", "waits 5", ""},
		{"pods before their group", "start a0 a1; group a 2", "runs 2", ""},
		{"deleted in line", "group a 2; create a0 a1; remove a0 a1", "(Deleted) 2", "before it started"},
		{"replaced in line", "group a 2; create a0 a1; remove a0 a1; sync; create a2 a3", "waits 2", ""},
		{"replaced in line over a restart", "group a 2; create a0 a1; remove a0 a1; sync; restart; start a2 a3", "runs 2", ""},
		{"back in line much later", "group a 2; create a0 a1; remove a0 a1; wait 600; create a2 a3", "(Deleted) 2, waits 2", ""},
		{"resumed in line", "group a 2; workload; create a0; workload Suspended; remove a0; workload; create a1", "(Suspended) 1, waits 1", ""},
		{"pods are made twice after an eviction", pair + "evict a0 a1; remove a0 a1; create a2; remove a2; start a3 a4", "Preempted 2, runs 2", ""},
		{"success", pair + "finish a0 a1", "Succeeded 2", ""},
		{"one is left", pair + "finish a0", "runs 2", ""},
		{"cleaned up", pair + "finish a0 a1; remove a0 a1", "Succeeded 2", ""},
		{"the first was quick", "group a 2; create a0 a1; bind a0; finish a0; bind a1; finish a1", "Succeeded 1", ""},
		{"failure", pair + "oom a1; remove a0", "Failed 2", "member a1 failed on node node: container main exited with code 137 (OOMKilled)"},
		{"failure and success", pair + "oom a1; finish a0", "Failed 2", "member a1"},
		{"refusal", pair + "refused a1; remove a0", "Failed 2", "(OutOfnvidia.com/gpu): Pod was rejected"},
		{"deletion and then a crash", pair + "remove a0; oom a1", "Deleted 2", "member a0 was deleted"},
		{"limit", pair + "team-limit a0 a1; oom a1; time-out a0", "EndedAtLimit 2", "the limit of 1h0m0s that Team vision sets"},
		{"preemption", pair + "evict a0 a1; remove a0 a1; create a2 a3", "Preempted 2, waits 2", "evicted for PodGroup ns/urgent"},
		{"reclaim", pair + "oom a1; reclaim a0; remove a0", "Reclaimed 2", "a PodGroup of another namespace (UID uid-1)"},
		{"loan", pair + "overstay a0 a1; remove a0 a1", "Evicted 2", "promised end"},
		{"another scheduler's preemption", pair + "preempt a0; remove a0 a1", "Preempted 2", "PreemptionByScheduler"},
		{"still stopping", pair + "evict a0 a1; stop a0 a1", "runs 2", ""},
		{"stuck", pair + "stop a0 a1; wait 90000", "Deleted 2", ""},
		{"replaced while stopping", pair + "evict a0 a1; stop a0 a1; start a2 a3; unlabel a0 a1", "Preempted 2, runs 2", ""},
		{"repair", pair + "stop a0; start a2; unlabel a0; finish a1 a2", "Succeeded 2", ""},
		{"an old loss of the surplus", pair + "start a2; evict a2; remove a2; wait 600; remove a0 a1", "Deleted 3", "a0"},
		{"rolling update", pair + "start a2; remove a0; start a3; remove a1", "runs 3", ""},
		{"the pending surplus goes last", pair + "create a2; remove a0 a1 a2", "Deleted 2", ""},
		{"all are replaced", pair + "oom a0 a1; start a2 a3", "Failed 2, runs 2", ""},
		{"a gap in the watch", pair + "blind; remove a0 a1; relist", "Unknown 2", ""},
		{"the next completion", single + "finish a0; sync; launch a1; finish a1", "Succeeded 1", ""},
		{"another Job", single + "finish a0; start a1", "Succeeded 1, runs 1", ""},
		{"between a Job's pods", job + "finish a0 a1", "runs 2", ""},
		{"a retry after a success", job + "finish a0; oom a1; launch a2; finish a2; workload Succeeded", "Succeeded 2", ""},
		{"a restart with new Jobs", job + "finish a0; oom a1; start a2 a3", "Failed 2, runs 2", ""},
		{"suspension is seen first", job + "workload Suspended; remove a0 a1", "Suspended 2", "Job job was suspended"},
		{"suspension is seen last", job + "remove a0 a1; sync; workload Suspended", "Suspended 2", ""},
		{"suspension in line", "group a 2; workload; create a0 a1; workload Suspended", "(Suspended) 2", ""},
		{"pods are seen before the resumption", job + "remove a0 a1; workload Suspended; create a2 a3; workload", "Suspended 2, waits 2", ""},
		{"resumed while its pods stop", job + "workload Suspended; stop a0 a1; workload; create a2 a3", "Suspended 2, waits 2", ""},
		{"eviction by suspension", job + "evict a0; workload Suspended; remove a1 a0", "Preempted 2", ""},
		{"a Job's deadline", job + "remove a0 a1; workload Failed DeadlineExceeded", "EndedAtLimit 2", "Job job ended at its own limit"},
		{"a Job's failure", job + "oom a0; remove a1; workload Failed BackoffLimitExceeded", "Failed 2", "OOMKilled"},
		{"a workload that deletes its workers", job + "finish a0; remove a1; workload Succeeded", "Succeeded 2", ""},
		{"GangGroup", "group a 1 g; create a0 b0; sync; gang g a b; group b 1 g; bind a0 b0; finish a0; oom b0", "Failed 2", "b0"},

		{"ended unseen", pair + "sync; blind; finish a0 a1; restart", "Succeeded 2", ""},
		{"went unseen", pair + "sync; blind; remove a0 a1; restart", "Unknown 2", ""},
		{"replaced unseen", pair + "sync; blind; remove a0 a1; start a2 a3; restart", "Unknown 2, runs 2", ""},
		{"repaired unseen", pair + "sync; blind; remove a0; start a2; restart; finish a1 a2", "Succeeded 2", ""},
		{"whole runs unseen", pair + "sync; blind; oom a0 a1; start a2 a3; finish a2 a3; create a4; restart", "Failed 2, Succeeded 2, waits 1", ""},
		{"started unseen", "group a 2; create a0 a1; sync; blind; bind a0 a1; restart", "runs 2", ""},
		{"a reclaim that ends unseen", pair + "sync; reclaim a0 a1; remove a0; sync; blind; remove a1; restart", "Reclaimed 2", "uid-1"},
		{"suspended unseen", job + "sync; blind; remove a0 a1; restart; workload Suspended", "Suspended 2", ""},
		{"completions unseen", job + "sync; blind; finish a0 a1; launch a2; finish a2; restart; workload Succeeded", "Succeeded 2", ""},
		{"the next completion after a restart", single + "finish a0; sync; restart; launch a1", "runs 1", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := play(t, tc.script)
			status := w.runs()
			checkOrder(t, status.Runs)
			if got := fixture.SummarizeRuns(status.Runs); got != tc.want {
				t.Fatalf("got %q, want %q", got, tc.want)
			}
			if tc.message != "" && !strings.Contains(status.Runs[0].Message, tc.message) {
				t.Errorf("the message is %q, want %q in it", status.Runs[0].Message, tc.message)
			}
			w.play("restart")
			if diff := cmp.Diff(status, w.runs()); diff != "" {
				t.Errorf("a restart has changed the status:\n%s", diff)
			}
		})
	}
}

func TestARunHasThePodsOwnTimes(t *testing.T) {
	w := play(t, "group a 2; blind; create a0 a1; gpu a0; limit a0 a1; bind a0; bind a1; finish a0; finish a1; wait 600; restart")
	at := func(step int64) *metav1.Time { return &metav1.Time{Time: time.Unix(1e9+2*step, 0)} }
	want := []schedulingv1alpha1.Run{{
		QueuedTime: *at(3), StartTime: at(6), LastBindTime: at(7), EndTime: at(9),
		Members: 2, MembersWithDevices: 1, Devices: schedulingv1alpha1.DeviceCounts{testGPU: 1}, LimitSeconds: 60,
		Reason: schedulingv1alpha1.RunSucceeded, Message: "its members succeeded",
	}}
	if diff := cmp.Diff(want, w.runs().Runs); diff != "" {
		t.Error(diff)
	}
}

func TestAGroupOfAnEarlierReleaseGetsTheRunThatIsUnderWay(t *testing.T) {
	w := play(t, "group a 1; start a0; sync; start a1; remove a0; sync")
	status := &w.podGroup("a").Status
	began := status.RunStartTime
	status.RunsStatus = schedulingv1alpha1.RunsStatus{}
	w.play("restart")
	if runs := w.runs().Runs; fixture.SummarizeRuns(runs) != "runs 1" || !runs[0].StartTime.Equal(began) {
		t.Errorf("got %+v, want one run since %v", runs, began)
	}
}

func TestNoPodMakesAStatusInvalid(t *testing.T) {
	w := play(t, "group a 1; create a0; bind a0")
	w.edit("a0", func(p *corev1.Pod) {
		withGPU(p)
		for i := range 100 {
			p.Spec.Containers[0].Resources.Requests[corev1.ResourceName(fmt.Sprint("example.com/kind-", i))] = resource.MustParse("1e30")
		}
	})
	w.deliver("a0")
	if inUse := w.runs().DevicesInUse; len(inUse) != 32 || inUse["example.com/kind-0"] <= 0 {
		t.Errorf("the devices in use are %v", inUse)
	}
	w.edit("a0", func(p *corev1.Pod) {
		p.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Odd", Message: strings.Repeat("é", 1000)}
	})
	w.deliver("a0")
	if run := w.runs().Runs[0]; len(run.Devices) != 32 || len(run.Message) > 512 || len(run.Message) < 500 || !utf8.ValidString(run.Message) {
		t.Errorf("the run is %+v", run)
	}
}

// randomSteps returns a script in which pods come and go at random. Only with removals do they go.
func randomSteps(random *rand.Rand, removals bool) []string {
	next := map[string][]string{
		"create": {"bind"}, "bind": {"finish", "finish", "oom"},
	}
	if removals {
		next = map[string][]string{
			"create": {"bind", "bind", "bind", "remove"}, "bind": {"finish", "finish", "oom", "evict", "stop", "remove"},
			"evict": {"stop"}, "stop": {"unlabel"}, "finish": {"remove"}, "oom": {"remove"},
		}
	}
	var steps []string
	last := make([]string, 4)
	names := make([]string, len(last))
	for n := range 120 {
		i := random.IntN(len(last))
		verbs := next[last[i]]
		if len(verbs) == 0 {
			verbs = []string{"create"}
			names[i] = fmt.Sprint("a", n)
		}
		last[i] = verbs[random.IntN(len(verbs))]
		steps = append(steps, last[i]+" "+names[i])
	}
	return steps
}

func TestRunsStayInOrderAndFollowThePods(t *testing.T) {
	for seed := range uint64(80) {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // It has to be repeatable.
		w := play(t, fmt.Sprint("group a ", 1+seed%3))
		script := ""
		for _, step := range randomSteps(random, true) {
			step += []string{"", "", "", "", "", "; blind", "; relist", "; restart"}[random.IntN(8)]
			script += step + "; "
			w.play(step)
			if w.blind {
				continue
			}
			runs := w.runs().Runs
			checkOrder(t, runs)
			last := ptr.Deref(lastOf(runs), schedulingv1alpha1.Run{EndTime: &metav1.Time{}})
			g := w.observe("a").gang
			live := g.Count(gang.Pending) + g.Count(gang.Bound)
			switch isOpen := last.EndTime == nil; {
			case len(runs) > schedulingv1alpha1.MaxRuns, live > 0 && !isOpen, isOpen && live+g.Count(gang.Terminating) == 0,
				g.Running() && (last.StartTime == nil || int(last.Members) < g.Count(gang.Bound)):
				t.Fatalf("seed %d: the runs are %s after %s", seed, fixture.SummarizeRuns(runs), script)
			}
		}
	}
}

func lastOf(runs []schedulingv1alpha1.Run) *schedulingv1alpha1.Run {
	if len(runs) == 0 {
		return nil
	}
	return &runs[len(runs)-1]
}

func TestWhileThePodsStayNoOutageChangesTheRuns(t *testing.T) {
	for seed := range uint64(80) {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // It has to be repeatable.
		steady := play(t, fmt.Sprint("group a ", 1+seed%3))
		troubled := play(t, fmt.Sprint("group a ", 1+seed%3))
		for _, step := range randomSteps(random, false) {
			steady.play(step)
			troubled.play(step)
			switch random.IntN(8) {
			case 0:
				troubled.blind = true
			case 1:
				troubled.restart()
			case 2:
				if !troubled.blind {
					troubled.sync()
				}
			}
		}
		troubled.restart()
		if diff := cmp.Diff(steady.runs(), troubled.runs()); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}
