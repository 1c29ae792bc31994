package scheduling

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const arenaLabel = "test/arena"

var arenas atomic.Int32

// arena is one test's part of the cluster: a namespace, and nodes that only its pods select.
// Its methods fail the test.
type arena struct {
	*testing.T
	name string

	schedulerName string
	scheduler     *testcluster.Component // nil while none runs
	proxy         *testcluster.Proxy

	serials     map[string]int
	unseenNodes bool
}

// parallel returns an arena for a test that runs beside others.
func parallel(t *testing.T) *arena {
	t.Parallel()
	return alone(t)
}

// alone returns an arena for a test that other tests' events would disturb, or that looks at the whole scheduler.
func alone(t *testing.T) *arena {
	a := &arena{
		T:             t,
		name:          fmt.Sprintf("t%d", arenas.Add(1)),
		schedulerName: testcluster.SchedulerName,
		scheduler:     sharedScheduler,
		proxy:         sharedProxy,
		serials:       map[string]int{},
	}
	a.must(cluster.CreateNamespace(t.Context(), a.name))
	t.Cleanup(a.clean)
	return a
}

func (a *arena) clean() {
	ctx := context.WithoutCancel(a.Context())
	if a.Failed() {
		state, err := cluster.Kubectl(ctx, "get", "pods,podgroups,ganggroups,events", "-n", a.name, "-o", "wide")
		a.Logf("namespace %s at the end (%v):\n%s", a.name, err, state)
	}
	ours, now := client.MatchingLabels{arenaLabel: a.name}, client.GracePeriodSeconds(0)
	for _, kind := range []client.Object{&corev1.Pod{}, &scheduling.PodGroup{}, &lockstep.GangGroup{}} {
		a.must(cluster.DeleteAllOf(ctx, kind, client.InNamespace(a.name), now))
	}
	a.must(cluster.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(metav1.NamespaceDefault), ours, now))
	a.must(cluster.DeleteAllOf(ctx, &resourcev1.ResourceSlice{}, ours))
	a.must(cluster.DeleteAllOf(ctx, &corev1.Node{}, ours))
}

func (a *arena) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a *arena) eventually(check func() error) {
	a.Helper()
	ctx, cancel := context.WithTimeout(a.Context(), *patience)
	defer cancel()
	a.must(testcluster.Eventually(ctx, check))
}

// next returns prefix-0, then prefix-1, and so on.
func (a *arena) next(prefix string) string {
	a.serials[prefix]++
	return fmt.Sprintf("%s-%d", prefix, a.serials[prefix]-1)
}

func (a *arena) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.name, Name: name}
}

func create[T client.Object, Option ~func(T)](a *arena, object T, options []Option) T {
	a.Helper()
	for _, option := range options {
		option(object)
	}
	a.create(object)
	return object
}

func (a *arena) create(object client.Object) {
	a.Helper()
	a.must(cluster.Create(a.Context(), object))
}

func (a *arena) refresh(object client.Object) {
	a.Helper()
	a.must(cluster.Get(a.Context(), client.ObjectKeyFromObject(object), object))
}

// edit stores what change does to the newest version of object.
func (a *arena) edit(object client.Object, change func()) {
	a.Helper()
	a.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		a.refresh(object)
		change()
		return cluster.Update(a.Context(), object)
	}))
}

// editStatus is edit for the status subresource.
func (a *arena) editStatus(object client.Object, change func()) {
	a.Helper()
	a.refresh(object)
	before := client.MergeFrom(object.DeepCopyObject().(client.Object))
	change()
	a.must(cluster.Status().Patch(a.Context(), object, before))
}

// remove deletes an object and waits until it has gone.
func (a *arena) remove(object client.Object) {
	a.Helper()
	a.must(cluster.Delete(a.Context(), object))
	a.gone(object)
}

func (a *arena) gone(object client.Object) {
	a.Helper()
	a.eventually(func() error {
		if err := cluster.Get(a.Context(), client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%s is still there", object.GetName()), err)
		}
		return nil
	})
}

// end takes pods to a final phase.
func (a *arena) end(phase corev1.PodPhase, pods ...*corev1.Pod) {
	a.Helper()
	for _, pod := range pods {
		a.must(cluster.SetPhase(a.Context(), pod, phase))
	}
}

// leaveSharedScheduler gives the arena a scheduler name and a proxy of its own. Its pods wait until it starts a scheduler.
func (a *arena) leaveSharedScheduler() {
	a.Helper()
	if a.proxy != sharedProxy {
		return
	}
	proxy, err := cluster.StartProxy()
	a.must(err)
	a.Cleanup(proxy.Close)
	a.schedulerName, a.scheduler, a.proxy = a.name, nil, proxy
}

type configOption = func(*schedulerv1.KubeSchedulerConfiguration)

// launchScheduler starts a scheduler for this arena alone, and does not wait for it.
func (a *arena) launchScheduler(options ...configOption) *testcluster.Component {
	a.Helper()
	a.leaveSharedScheduler()
	scheduler, err := cluster.StartScheduler(testcluster.SchedulerOptions{
		Kubeconfig: a.proxy.Kubeconfig,
		Flags:      []string{"-v=2"},
		Configure: func(config *schedulerv1.KubeSchedulerConfiguration) {
			config.Profiles[0].SchedulerName = &a.schedulerName
			config.LeaderElection.ResourceName = a.schedulerName
			for _, option := range options {
				option(config)
			}
		},
	})
	a.must(err)
	a.Log("started", scheduler)
	a.Cleanup(scheduler.Kill)
	return scheduler
}

// ownScheduler starts a scheduler for this arena alone, and waits until it is ready.
func (a *arena) ownScheduler(options ...configOption) {
	a.Helper()
	a.scheduler = a.launchScheduler(options...)
	a.must(a.scheduler.Ready(a.Context()))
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
