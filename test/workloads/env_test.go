// Package workloads_test checks the gangs that are made from Kubernetes' own workloads, with their real controllers.
package workloads_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	// appLabel is on every pod of a test's workload, with a short form of its name.
	appLabel = "test/app"
	rack     = "test/rack"
	// urgent is a PriorityClass.
	urgent  = "urgent"
	forever = int32(3000)
)

var (
	cluster    *testcluster.Cluster
	scheduler  *testcluster.Component
	controller *testcluster.Component
	// An admin may well give every component of a cluster the same gates.
	schedulerOptions = testcluster.SchedulerOptions{Flags: []string{"--feature-gates=GenericWorkload=true"}}
)

func TestMain(m *testing.M) {
	options := testcluster.Options{ControllerManager: true, Kubelets: true, APIServerFlags: []string{
		"--feature-gates=GenericWorkload=true,TopologyAwareWorkloadScheduling=true", "--runtime-config=scheduling.k8s.io/v1beta1=true",
	}}
	fixture.Main(m, options, func(f *fixture.Fixture) {
		cluster = f.Cluster
		startLockstep(f)
		f.Kubectl("create", "priorityclass", urgent, "--value=100")
	})
}

// startLockstep starts the scheduler and the controller that all tests share.
func startLockstep(f *fixture.Fixture) {
	var err error
	scheduler, err = cluster.StartScheduler(schedulerOptions)
	f.Must(err)
	controller, err = cluster.StartController()
	f.Must(err)
	f.Must(errors.Join(scheduler.Ready(context.Background()), controller.Ready(context.Background())))
}

type env struct {
	*testing.T
	*fixture.Fixture
}

// newEnv starts with nodes of one GPU each.
func newEnv(t *testing.T, nodes int) *env {
	t.Parallel()
	e := &env{t, fixture.New(t, cluster)}
	e.AddNodes(nodes, 1)
	return e
}

// awaitNextSecond makes what happens next later than all before it, also in the API, which keeps times in whole seconds.
func awaitNextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

// template returns pods of one GPU that ask for a gang.
func (e *env) template(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appLabel: app, lockstep.GangLabel: lockstep.AutoTemplate}},
		Spec:       e.NewPod("", "", 1).Spec,
	}
}

func (e *env) job(name string, pods int32) *batchv1.Job {
	return &batchv1.Job{ObjectMeta: e.Meta(name), Spec: batchv1.JobSpec{Completions: &pods, Parallelism: new(pods), Template: e.template(name)}}
}

func (e *env) service(name string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	template := e.template(name)
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: name}}, template
}

func (e *env) statefulSet(name string, replicas int32) *appsv1.StatefulSet {
	selector, template := e.service(name)
	return &appsv1.StatefulSet{ObjectMeta: e.Meta(name), Spec: appsv1.StatefulSetSpec{Replicas: &replicas, Selector: selector, Template: template}}
}

func (e *env) deployment(name string, replicas int32) *appsv1.Deployment {
	selector, template := e.service(name)
	return &appsv1.Deployment{ObjectMeta: e.Meta(name), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: selector, Template: template}}
}

// setAutoTemplate gives every gang of the test this policy.
func (e *env) setAutoTemplate(policy scheduling.Policy) {
	e.Helper()
	e.Create(&lockstep.GangTemplate{ObjectMeta: e.Meta(lockstep.AutoTemplate), Spec: lockstep.GangTemplateSpec{Policy: policy}})
}

// awaitPods waits until so many of an app's pods run and so many have no node. It returns those that run.
func (e *env) awaitPods(app string, running, waiting int) (pods []*corev1.Pod) {
	e.Helper()
	e.Eventually(func() error {
		live := slices.DeleteFunc(e.ListPods(client.MatchingLabels{appLabel: app}), func(pod *corev1.Pod) bool { return gang.Ended(pod) || pod.DeletionTimestamp != nil })
		pods = slices.DeleteFunc(slices.Clone(live), func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
		unbound := slices.DeleteFunc(slices.Clone(live), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
		if len(pods) != running || len(unbound) != waiting || len(live) != running+waiting {
			return fmt.Errorf("of the %d pods of %s, %d run and %d have no node; want %d and %d", len(live), app, len(pods), len(unbound), running, waiting)
		}
		return nil
	})
	return pods
}

// awaitMinimums waits until the namespace's PodGroups that are not stopped have these minimums, in any order, and returns the groups.
func (e *env) awaitMinimums(want ...int32) []scheduling.PodGroup {
	e.Helper()
	var live []scheduling.PodGroup
	e.Eventually(func() error {
		live = e.ListLivePodGroups()
		var got []int32
		for _, pg := range live {
			got = append(got, pg.Spec.MinMember)
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("the PodGroups have the minimums %v, want %v", got, want)
		}
		return nil
	})
	return live
}

// awaitTold waits until an object has an Event with this reason and a matching message.
func (e *env) awaitTold(object client.Object, reason, messagePattern string) {
	e.Helper()
	message := regexp.MustCompile(messagePattern)
	e.Eventually(func() error {
		told := map[string]bool{}
		for _, event := range e.ListEvents("") {
			if event.InvolvedObject.UID == object.GetUID() {
				if event.Reason == reason && message.MatchString(event.Message) {
					return nil
				}
				told[event.Reason+": "+event.Message] = true
			}
		}
		return fmt.Errorf("%s has no Event %s that matches %q, only %q", object.GetName(), reason, messagePattern, slices.Sorted(maps.Keys(told)))
	})
}

// expectNoLoss requires that no gang has been reported as degraded, or deleted for it.
func (e *env) expectNoLoss() {
	e.Helper()
	for _, event := range slices.Concat(e.ListEvents(scheduling.ConditionDegraded), e.ListEvents(scheduling.ReasonGroupDeleted)) {
		e.Errorf("%s: %s", event.InvolvedObject.Name, event.Message)
	}
}
