package scheduling

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// env is a fixture together with the scheduler that serves it.
type env struct {
	*testing.T
	*fixture.Fixture

	scheduler *testcluster.Component // nil while none runs
	proxy     *testcluster.Proxy
	// program, if set, is what the test's own scheduler runs.
	program string
	// knownNodes is how many of the fixture's nodes the scheduler has been shown to know.
	knownNodes int
}

// parallel returns the environment of a test that runs beside others.
func parallel(t *testing.T) *env {
	t.Parallel()
	return alone(t)
}

// alone returns the environment of a test that other tests' events would disturb, or that looks at the whole scheduler.
func alone(t *testing.T) *env {
	e := &env{T: t, scheduler: sharedScheduler, proxy: sharedProxy}
	// Registered first, so that it runs after the fixture has logged the objects of a failed test.
	t.Cleanup(e.deleteObjects)
	e.Fixture = fixture.New(t, cluster)
	e.BeforeAddPod = e.beforeAddPod
	return e
}

// inOwnCluster returns the environment of a test that counts every node. Even one that runs alone finds those of tests that are paused.
func inOwnCluster(t *testing.T) *env {
	t.Parallel()
	own := fixture.StartCluster(t, testcluster.Options{ControllerManager: true, Kubelets: true})
	e := &env{T: t, Fixture: fixture.New(t, own), proxy: fixture.StartProxy(t, own)}
	furnish(e.Fixture)
	e.scheduler = e.StartLockstep(testcluster.SchedulerOptions{Kubeconfig: e.proxy.Kubeconfig})
	e.BeforeAddPod = e.beforeAddPod
	return e
}

func (e *env) beforeAddPod(pod *corev1.Pod) {
	e.Helper()
	if pod.Spec.NodeName == "" {
		e.awaitNodesKnown()
	}
}

// deleteObjects leaves nothing for the shared scheduler to work on or to count.
func (e *env) deleteObjects() {
	if e.Fixture == nil {
		return
	}
	ctx := context.Background()
	ours := client.MatchingLabels(e.Labels())
	now := client.GracePeriodSeconds(0)
	for _, kind := range []client.Object{&appsv1.ReplicaSet{}, &corev1.Pod{}, &scheduling.PodGroup{}, &lockstep.GangGroup{}} {
		e.Must(cluster.DeleteAllOf(ctx, kind, client.InNamespace(e.Namespace), now))
	}
	e.Must(cluster.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(metav1.NamespaceDefault), ours, now))
	e.Must(cluster.DeleteAllOf(ctx, &resourcev1.ResourceSlice{}, ours))
	e.Must(cluster.DeleteAllOf(ctx, &resourcev1.DeviceClass{}, ours))
	e.Must(cluster.DeleteAllOf(ctx, &corev1.Node{}, ours))
}

// leaveSharedScheduler gives the test a scheduler name and a proxy of its own. Its pods wait until it starts a scheduler.
func (e *env) leaveSharedScheduler() {
	e.Helper()
	if e.proxy == sharedProxy {
		e.SchedulerName = e.Namespace
		e.scheduler = nil
		e.proxy = fixture.StartProxy(e.T, cluster)
		// A scheduler takes itself for the only Lockstep in its cluster, and would clear what another has stored in a group's status.
		e.proxy.Intercept(hideGroups(func(namespace string) bool { return namespace != e.Namespace }))
		e.Cleanup(sharedProxy.Intercept(hideGroups(func(namespace string) bool { return namespace == e.Namespace })))
		// The Overview stays the shared scheduler's.
		e.proxy.RefuseWith(isOverviewWrite, apierrors.NewNotFound(lockstep.Resource("overviews"), lockstep.OverviewName))
	}
}

func isOverviewWrite(r testcluster.Request) bool {
	return r.Resource == "overviews" && (r.Verb == "create" || r.Verb == "update")
}

// hideGroups answers a write to a group of the chosen namespaces as if that group were gone.
func hideGroups(chosen func(namespace string) bool) testcluster.Interceptor {
	return func(_ context.Context, r testcluster.Request) *apierrors.StatusError {
		if r.Verb == "update" && (r.Resource == "podgroups" || r.Resource == "ganggroups") && chosen(r.Namespace) {
			return apierrors.NewNotFound(schema.GroupResource{Group: r.APIGroup, Resource: r.Resource}, r.Name)
		}
		return nil
	}
}

type configOption = func(*schedulerv1.KubeSchedulerConfiguration)

// launchScheduler starts a scheduler for this test alone, and does not wait for it.
func (e *env) launchScheduler(options ...configOption) *testcluster.Component {
	e.Helper()
	e.leaveSharedScheduler()
	scheduler, err := cluster.StartScheduler(testcluster.SchedulerOptions{
		Program:    e.program,
		Kubeconfig: e.proxy.Kubeconfig,
		Flags:      []string{"-v=2"},
		Configure: func(config *schedulerv1.KubeSchedulerConfiguration) {
			config.Profiles[0].SchedulerName = &e.SchedulerName
			config.LeaderElection.ResourceName = e.SchedulerName
			for _, option := range options {
				option(config)
			}
		},
	})
	e.Must(err)
	e.Log("started", scheduler)
	e.Cleanup(scheduler.Kill)
	return scheduler
}

// startOwnScheduler starts a scheduler for this test alone, and waits until it is ready.
func (e *env) startOwnScheduler(options ...configOption) {
	e.Helper()
	e.scheduler = e.launchScheduler(options...)
	e.Must(e.scheduler.Ready(e.Context()))
}

func withArguments(json string) configOption {
	return func(config *schedulerv1.KubeSchedulerConfiguration) {
		config.Profiles[len(config.Profiles)-1].PluginConfig[0].Args.Raw = []byte(json)
	}
}

func withSecondProfile(name string) configOption {
	return func(config *schedulerv1.KubeSchedulerConfiguration) {
		second := config.Profiles[0].DeepCopy()
		second.SchedulerName = &name
		config.Profiles = append(config.Profiles, *second)
	}
}
