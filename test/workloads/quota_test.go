package workloads_test

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/controller/quota"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// share is a Job, and how many of its pods a quota has admitted.
type share struct {
	*batchv1.Job
	pods int32
}

// splitQuota creates the Jobs, each older than the next, and a quota that their shares use up. So that the shares do not
// depend on a race, the Jobs get their full sizes only then. No node may be free meanwhile.
func (e *env) splitQuota(shares ...share) {
	e.Helper()
	var total int64
	for _, s := range shares {
		s.Spec.Parallelism = new(s.pods)
		e.Create(s.Job)
		e.awaitPods(s.Name, 0, int(s.pods))
		total += int64(s.pods)
		awaitNextSecond()
	}
	e.addQuota(total)
	for _, s := range shares {
		e.Patch(s.Job, fmt.Sprintf(`{"spec": {"parallelism": %d}}`, *s.Spec.Completions))
	}
}

func (e *env) addQuota(gpus int64) *corev1.ResourceQuota {
	e.Helper()
	limit := &corev1.ResourceQuota{ObjectMeta: e.Meta("gpus"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
		corev1.DefaultResourceRequestsPrefix + testcluster.GPU: *resource.NewQuantity(gpus, resource.DecimalSI),
	}}}
	e.Create(limit)
	e.Await(limit, "a status", func() bool { return len(limit.Status.Used) > 0 })
	return limit
}

// expectUntouched requires that Lockstep has never suspended the Jobs.
func (e *env) expectUntouched(jobs ...*batchv1.Job) {
	e.Helper()
	for _, event := range e.ListEvents(quota.ReasonSuspended) {
		for _, job := range jobs {
			if event.InvolvedObject.UID == job.UID {
				e.Errorf("%s: %s", job.Name, event.Message)
			}
		}
	}
}

func (e *env) awaitResumed(job *batchv1.Job) {
	e.Helper()
	e.awaitTold(job, quota.ReasonResumed, "")
	e.Eventually(func() error {
		var now batchv1.Job
		e.Get(job.Namespace, job.Name, &now)
		if ptr.Deref(now.Spec.Suspend, false) || now.Labels[quota.Label] != "" || len(now.Annotations) > 0 {
			return fmt.Errorf("%s is suspended, or has the marks %v and %v", job.Name, now.Labels, now.Annotations)
		}
		return nil
	})
}

func TestJobsThatSplitAQuotaTakeTurns(t *testing.T) {
	e := newEnv(t, 0)
	first := e.job("first", 4)
	second := e.job("second", 4)
	third := e.job("third", 4)
	e.splitQuota(share{first, 3}, share{second, 3}, share{third, 0})
	e.awaitTold(second, quota.ReasonSuspended, "until Job first has all its pods: ResourceQuota gpus has too little requests.nvidia.com/gpu")
	e.awaitTold(first, quota.ReasonTurn, "Job second")
	e.awaitPods("first", 0, 4)
	e.awaitResumed(second)
	e.AddNodes(8, 1)

	e.SetPhase(corev1.PodSucceeded, e.awaitPods("first", 4, 0)...)
	// Either of the others may have all its pods first, and then there is no reason to suspend it.
	e.Eventually(func() error {
		for _, pod := range e.ListPods() {
			if pod.Status.Phase == corev1.PodRunning {
				e.SetPhase(corev1.PodSucceeded, pod)
			}
		}
		for _, job := range []*batchv1.Job{second, third} {
			if e.Refresh(job); job.Status.Succeeded < 4 || job.Status.Failed > 0 {
				return fmt.Errorf("of the pods of %s, %d have succeeded and %d failed", job.Name, job.Status.Succeeded, job.Status.Failed)
			}
		}
		return nil
	})
	e.expectUntouched(first)
}

func TestOlderJobGivesUpItsPartOfAQuota(t *testing.T) {
	for name, prepare := range map[string]func(e *env, older, younger *batchv1.Job){
		"to a higher priority":  func(_ *env, _, younger *batchv1.Job) { younger.Spec.Template.Spec.PriorityClassName = urgent },
		"if it could never fit": func(_ *env, older, _ *batchv1.Job) { older.Spec.Completions = new(int32(7)) },
		"to a Job under Kueue": func(_ *env, _, younger *batchv1.Job) {
			younger.Labels = map[string]string{"kueue.x-k8s.io/queue-name": "jobs"}
		},
		"to an operator's child": func(e *env, _, younger *batchv1.Job) { younger.OwnerReferences = []metav1.OwnerReference{e.AddOwner()} },
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, 0)
			older := e.job("older", 4)
			younger := e.job("younger", 4)
			prepare(e, older, younger)
			e.splitQuota(share{older, 3}, share{younger, 3})
			e.awaitPods("younger", 0, 4)
			e.awaitResumed(older)
			e.awaitPods("older", 0, 2)
			e.expectUntouched(younger)
		})
	}
}

func TestJobsOfOneHandWrittenGroupTakeTheirTurnAtAQuotaTogether(t *testing.T) {
	e := newEnv(t, 0)
	member := func(name, group string, pods int32) *batchv1.Job {
		job := e.job(name, pods)
		delete(job.Spec.Template.Labels, lockstep.GangLabel)
		job.Spec.Template.Labels[scheduling.PodGroupLabel] = group
		return job
	}
	e.AddPodGroup("older", 5)
	e.AddPodGroup("younger", 5)
	servers := member("servers", "older", 2)
	launcher := member("launcher", "younger", 1)
	workers := member("workers", "younger", 4)
	clients := member("clients", "older", 3)
	e.splitQuota(share{servers, 2}, share{launcher, 1}, share{workers, 1}, share{clients, 1})
	e.awaitPods("clients", 0, 3)
	e.awaitResumed(launcher)
	e.awaitResumed(workers)
	e.AddNodes(5, 1)
	e.awaitPods("clients", 3, 0)
	e.expectUntouched(servers, clients)
}

func TestJobWithARunningPodGetsItsQuotaAndIsNeverSuspended(t *testing.T) {
	e := newEnv(t, 2)
	older := e.job("older", 4)
	older.Spec.Parallelism = new(int32(0))
	e.Create(older)
	awaitNextSecond()
	running := e.job("running", 4)
	running.Spec.Parallelism = new(int32(2))
	e.Create(running)
	pods := e.awaitPods("running", 2, 0)
	e.addQuota(4)
	e.Patch(older, `{"spec": {"parallelism": 4}}`)
	e.awaitPods("older", 0, 2)

	e.Patch(running, `{"spec": {"parallelism": 4}}`)
	e.awaitPods("running", 2, 2)
	e.awaitResumed(older)
	e.AwaitRunning(pods...)
	e.expectUntouched(running)
}

// splitForGood leaves the younger Job suspended: the older has its turn, but the API server refuses its pods for another reason.
func (e *env) splitForGood() (older, younger *batchv1.Job, gpus *corev1.ResourceQuota) {
	e.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: e.Meta("older")}
	e.Create(account)
	older = e.job("older", 4)
	older.Spec.Parallelism = new(int32(3))
	older.Spec.Template.Spec.ServiceAccountName = account.Name
	e.Create(older)
	e.awaitPods("older", 0, 3)
	e.DeleteAndWait(account)
	awaitNextSecond()
	gpus = e.addQuota(6)
	younger = e.job("younger", 4)
	e.Create(younger)
	e.awaitPods("younger", 0, 3)
	e.Patch(older, `{"spec": {"parallelism": 4}}`)
	e.Await(younger, "the label and the cause", func() bool {
		return younger.Labels[quota.Label] == quota.Suspended && younger.Annotations[quota.CauseAnnotation] != ""
	})
	e.awaitPods("younger", 0, 0)
	return older, younger, gpus
}

func TestJobIsResumedOnceTheCauseOfItsSuspensionHasGone(t *testing.T) {
	for name, remove := range map[string]func(e *env, older *batchv1.Job, gpus *corev1.ResourceQuota){
		"older deleted": func(e *env, older *batchv1.Job, _ *corev1.ResourceQuota) { e.Delete(older, inBackground) },
		"older suspended": func(e *env, older *batchv1.Job, _ *corev1.ResourceQuota) {
			e.Patch(older, `{"spec": {"suspend": true}}`)
		},
		"quota deleted": func(e *env, _ *batchv1.Job, gpus *corev1.ResourceQuota) { e.Delete(gpus) },
		"quota raised": func(e *env, _ *batchv1.Job, gpus *corev1.ResourceQuota) {
			e.Patch(gpus, `{"spec": {"hard": {"requests.nvidia.com/gpu": 8}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, 0)
			older, younger, gpus := e.splitForGood()
			remove(e, older, gpus)
			e.awaitResumed(younger)
			e.awaitPods("younger", 0, 4)
			e.expectUntouched(older)
		})
	}
}

func TestJobThatItsUserResumesIsNotSuspendedAgain(t *testing.T) {
	e := newEnv(t, 0)
	older, younger, _ := e.splitForGood()
	e.Patch(younger, `{"spec": {"suspend": false}}`)
	e.awaitTold(younger, quota.ReasonOverruled, "")
	e.awaitTold(older, quota.ReasonSuspended, "until Job younger")
	e.awaitPods("younger", 0, 4)
}

func TestJobThatItsUserSuspendsTooIsNotResumed(t *testing.T) {
	e := newEnv(t, 0)
	older, younger, _ := e.splitForGood()
	manifest, err := cluster.WriteFile("job-*.yaml", []byte(`{apiVersion: batch/v1, kind: Job, metadata: {name: younger}, spec: {suspend: true}}`))
	e.Must(err)
	e.Kubectl("apply", "--server-side", "--namespace="+e.Namespace, "--filename="+manifest)
	e.awaitTold(younger, quota.ReasonOverruled, "")
	e.Delete(older, inBackground)
	e.AwaitPodCount(0)
	next := e.job("next", 4)
	e.Create(next)
	e.awaitTold(next, scheduling.ReasonUnschedulable, "")
	if e.Refresh(younger); !*younger.Spec.Suspend {
		t.Error("the Job was resumed")
	}
}
