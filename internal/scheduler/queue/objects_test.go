package queue_test

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

const (
	namespace = "team"
	scheduler = "lockstep"
)

var (
	epoch      = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	schedulers = sets.New(scheduler)
)

func parseArgs(t testing.TB, yaml string) *configv1.LockstepArgs {
	t.Helper()
	args, err := configv1.ParseArgs([]byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return args
}

func podGroupRef(name string) gang.Ref  { return source.PodGroupRef(namespace, name) }
func gangGroupRef(name string) gang.Ref { return source.GangGroupRef(namespace, name) }

// urgent is a plain pod that evicts.
var urgent = gang.ID{Ref: gang.Ref{Kind: "Pod", Namespace: namespace, Name: "urgent"}}

// statuses is what the API server has of the scheduler's reports.
type statuses struct {
	reports map[gang.Ref]report.Report
	runs    map[gang.Ref]gang.StoredRun
}

func newStatuses() statuses {
	return statuses{map[gang.Ref]report.Report{}, map[gang.Ref]gang.StoredRun{}}
}

func (s statuses) StoredRun(group gang.Ref) gang.StoredRun { return s.runs[group] }

func (s statuses) SchedulerStatus(ref gang.Ref) (*schedulingv1alpha1.SchedulerStatus, schedulingv1alpha1.WaitingStatus) {
	return s.reports[ref].Status, s.reports[ref].Waiting
}

func newMeta(name string, created time.Time) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(created)}
}

type podOption = func(*corev1.Pod)

func newPod(name string, created time.Time, options ...podOption) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: newMeta(name, created), Spec: corev1.PodSpec{SchedulerName: scheduler}}
	for _, option := range options {
		option(pod)
	}
	return pod
}

func inGroup(name string) podOption {
	labels := map[string]string{schedulingv1alpha1.PodGroupLabel: name}
	return func(p *corev1.Pod) { p.Labels = labels }
}

func ownedBy(uid types.UID) podOption {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{UID: uid, Controller: new(true)}} }
}

func marked(mark report.PodStatus) podOption {
	return func(p *corev1.Pod) {
		p.Status.NominatedNodeName = mark.Node
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: mark.Reason, Message: mark.Message}}
	}
}

func onNode(name string) podOption { return func(p *corev1.Pod) { p.Spec.NodeName = name } }
func priority(n int32) podOption   { return func(p *corev1.Pod) { p.Spec.Priority = &n } }

func limited(d time.Duration) podOption {
	return func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(d / time.Second)) }
}

func slowToStop(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(301)) }

func boundAt(t time.Time) podOption {
	return func(p *corev1.Pod) {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(t.Truncate(time.Second)),
		})
	}
}

func gated(p *corev1.Pod)     { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} }
func foreign(p *corev1.Pod)   { p.Spec.SchedulerName = corev1.DefaultSchedulerName }
func polite(p *corev1.Pod)    { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) }
func leaving(p *corev1.Pod)   { p.DeletionTimestamp = &p.CreationTimestamp }
func succeeded(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }
func crashed(p *corev1.Pod)   { p.Status.Phase = corev1.PodFailed }

func cpus(n int) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

func outOfTime(p *corev1.Pod) {
	p.Status.Phase = corev1.PodFailed
	p.Status.Reason = "DeadlineExceeded"
}

func drained(p *corev1.Pod) {
	p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI"})
}

func preempted(p *corev1.Pod) {
	p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler})
}

func withGPUs(n int64) podOption {
	return withRequests(corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(n, resource.DecimalSI)})
}

func withRequests(requests corev1.ResourceList) podOption {
	return func(p *corev1.Pod) {
		p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Resources: corev1.ResourceRequirements{Requests: requests}})
	}
}

// newLoop returns a scheduler that has just started. A script needs no driver, because it makes the attempts itself.
func newLoop(args *configv1.LockstepArgs, ranking order.Ranking, stored statuses, driver loop.Driver) *loop.Loop {
	return loop.New(queue.Config{Args: args, Profiles: schedulers, Ranking: ranking, StoredRun: stored.StoredRun, Seed: 1}, stored.SchedulerStatus, driver)
}

func borrowersOf(t *queue.Attempt) map[types.UID]time.Time { return maps.Collect(t.Rights.Borrowers()) }

func awaitsVictims(d *plan.Decision) bool { return d.Obstacle == plan.AwaitsVictims }
