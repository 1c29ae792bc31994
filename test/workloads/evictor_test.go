package workloads_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/evict"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// evictor is the scheduler's, run by the test: behind a proxy for faults, and giving up after a second instead of five minutes.
type evictor struct {
	*evict.Evictor
	proxy *testcluster.Proxy
}

func (e *env) newEvictor() *evictor {
	e.Helper()
	proxy := fixture.StartProxy(e.T, cluster)
	config, err := clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig)
	e.Must(err)
	config.QPS = -1
	kube, err := kubernetes.NewForConfig(config)
	e.Must(err)
	factory := informers.NewSharedInformerFactoryWithOptions(cluster.Kube, 0, informers.WithNamespace(e.Namespace))
	pods := corelisters.NewPodLister(factory.Core().V1().Pods().Informer().GetIndexer())
	factory.Start(e.Context().Done())
	factory.WaitForCacheSync(e.Context().Done())
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 8}
	return &evictor{Evictor: evict.New(kube, pods, testcluster.SchedulerName, backoff), proxy: proxy}
}

// start evicts the pods, and returns a function that waits for what has become of each.
func (v *evictor) start(ctx context.Context, pods ...*corev1.Pod) (outcomes func() []evict.Outcome) {
	var victims []evict.Victim
	for _, pod := range pods {
		victims = append(victims, evict.Victim{Pod: pod, Why: gang.Diagnosis{Reason: "Preempted", Message: "evicted for a test"}})
	}
	results := make([]evict.Outcome, len(pods))
	var running sync.WaitGroup
	running.Go(func() {
		v.Evict(ctx, victims, func(r evict.Result) { results[slices.Index(pods, r.Pod)] = r.Outcome })
	})
	return func() []evict.Outcome {
		running.Wait()
		return results
	}
}

func (e *env) expectOutcomes(got []evict.Outcome, want ...evict.Outcome) {
	e.Helper()
	if !slices.Equal(got, want) {
		e.Fatalf("the outcomes are %v, want %v", got, want)
	}
}

func requests(verb string, pod *corev1.Pod) testcluster.RequestFilter {
	return func(r testcluster.Request) bool { return r.Verb == verb && r.Name == pod.Name }
}

func isMarked(pod *corev1.Pod) bool {
	return gang.Condition(pod, gang.EvictedCondition, corev1.ConditionTrue) != nil
}

func TestMemberThatCrashesWithAnEvictedSiblingIsNotCounted(t *testing.T) {
	e := newEnv(t, 2)
	job := e.fragileJob("job", 2, "143")
	e.Create(job)
	pods := e.awaitPods("job", 2, 0)
	evictor := e.newEvictor()
	slowMark := evictor.proxy.Stall(requests("patch", pods[1]), nil)
	slowDeletion := evictor.proxy.Stall(requests("delete", pods[1]), nil)
	outcomes := evictor.start(t.Context(), pods...)

	e.AwaitPods(pods[:1], "marked", isMarked)
	e.AwaitHits(slowMark, 1)
	// The scheduler's round trip for this pod is time enough for a deletion that comes too early.
	e.AwaitBound(e.AddPod(0))
	e.Refresh(pods[0])
	if pods[0].DeletionTimestamp != nil {
		t.Error("a member was stopped before its sibling was marked")
	}
	slowMark.Lift()
	e.AwaitHits(slowDeletion, 1)
	e.SetPhase(corev1.PodFailed, pods[1])
	e.AwaitGone(pods[0])
	slowDeletion.Lift()

	e.expectOutcomes(outcomes(), evict.Deleted, evict.Deleted)
	e.AwaitGone(pods...)
	e.expectOnlyTheLastRunCounts(job, e.awaitPods("job", 2, 0))
}

func TestPodThatSucceedsJustBeforeItsEvictionStaysCounted(t *testing.T) {
	e := newEnv(t, 1)
	job := e.fragileJob("job", 1, "143")
	e.Create(job)
	pod := e.awaitPods("job", 1, 0)[0]
	evictor := e.newEvictor()
	slowMark := evictor.proxy.Stall(requests("patch", pod), nil)
	outcomes := evictor.start(t.Context(), pod.DeepCopy())
	e.AwaitHits(slowMark, 1)
	e.SetPhase(corev1.PodSucceeded, pod)
	slowMark.Lift()

	e.expectOutcomes(outcomes(), evict.Gone)
	e.Await(job, "completion", func() bool { return job.Status.CompletionTime != nil })
}

func TestCancelledEvictionGivesThePodsBackToTheirJob(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		refusedVerb   string
		restartPolicy corev1.RestartPolicy
	}{
		"a deletion is refused":                         {"delete", corev1.RestartPolicyNever},
		"a deletion is refused after the Job's release": {"delete", corev1.RestartPolicyOnFailure},
		"another victim cannot be marked":               {"patch", corev1.RestartPolicyNever},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, 1)
			job := e.fragileJob("job", 1, "143")
			job.Spec.Template.Spec.RestartPolicy = test.restartPolicy
			e.Create(job)
			pod := e.awaitPods("job", 1, 0)[0]
			other := e.AddPod(0)
			e.AwaitRunning(other)
			evictor := e.newEvictor()
			evictor.proxy.Refuse(func(r testcluster.Request) bool {
				return r.Verb == test.refusedVerb && (r.Verb == "delete" || r.Name == other.Name)
			})
			e.expectOutcomes(evictor.start(t.Context(), pod.DeepCopy(), other)(), evict.Spared, evict.Spared)

			e.AwaitPods([]*corev1.Pod{pod}, "tracked by its Job, and no victim", func(pod *corev1.Pod) bool {
				tracked := slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer) && len(pod.OwnerReferences) == 1
				return tracked && !isMarked(pod) && gang.Condition(pod, corev1.DisruptionTarget, corev1.ConditionTrue) == nil
			})
			e.awaitPods("job", 1, 0)
			e.expectOnlyTheLastRunCounts(job, []*corev1.Pod{pod})
		})
	}
}

// The test is not parallel, because it restarts the scheduler.
func TestNextSchedulerDeletesAPodThatWasOnlyMarked(t *testing.T) {
	e := &env{t, fixture.New(t, cluster)}
	e.AddNode(1)
	job := e.fragileJob("job", 1, "143")
	e.Create(job)
	pod := e.awaitPods("job", 1, 0)[0]
	scheduler.Kill()
	evictor := e.newEvictor()
	slowDeletion := evictor.proxy.Stall(requests("delete", pod), testcluster.ErrInjected)
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	outcomes := evictor.start(ctx, pod.DeepCopy())
	e.AwaitHits(slowDeletion, 1)
	kill()
	outcomes()

	var err error
	scheduler, err = cluster.StartScheduler(schedulerOptions)
	e.Must(err)
	e.AwaitGone(pod)
	e.awaitTold(job, "Preempted", "^1 pod is evicted for a test")
	e.expectOnlyTheLastRunCounts(job, e.awaitPods("job", 1, 0))
}
