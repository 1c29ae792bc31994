package operators_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

const (
	// nodeGPUs is what a node has and what a recipe's worker asks for.
	nodeGPUs = 8
	// urgent is a PriorityClass.
	urgent = "urgent"
	rack   = "test/rack"
)

type env struct {
	*testing.T
	*fixture.Fixture
}

// newEnv starts the operators that do not run yet. It does so before the test joins the parallel ones,
// so that no webhook is registered but down while another test makes pods.
func newEnv(t *testing.T, nodes int, operators ...*operator) *env {
	t.Helper()
	if len(operators) > 0 {
		skipWithoutOperators(t)
	}
	e := &env{t, fixture.New(t, cluster)}
	for _, o := range operators {
		e.install(o)
	}
	t.Parallel()
	e.AddNodes(nodes, nodeGPUs)
	return e
}

func skipWithoutOperators(t *testing.T) {
	t.Helper()
	if !*runOperators {
		t.Skip("`make test-operators` runs this test")
	}
}

// awaitNextSecond makes what happens next later than all before it, also in the API, which keeps times in whole seconds.
func awaitNextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

func withCapacity(name corev1.ResourceName, amount string) fixture.NodeOption {
	return func(node *corev1.Node) {
		node.Status.Capacity[name] = resource.MustParse(amount)
		node.Status.Allocatable[name] = resource.MustParse(amount)
	}
}

func (e *env) addRack(name string, nodes int) {
	e.Helper()
	e.AddNodes(nodes, nodeGPUs, func(node *corev1.Node) { node.Labels[rack] = e.Namespace + name })
}

// awaitPods waits until so many of a workload's pods run and so many have no node. It returns those that run, by name.
func (e *env) awaitPods(w client.Object, running, waiting int) []*corev1.Pod {
	e.Helper()
	return e.awaitPodsExcept(w, nil, running, waiting)
}

// awaitPodsExcept is awaitPods, and also waits until the given pods have ended or are being deleted.
func (e *env) awaitPodsExcept(w client.Object, gone []*corev1.Pod, running, waiting int) (pods []*corev1.Pod) {
	e.Helper()
	e.Eventually(func() error {
		pods = nil
		var live, unbound int
		for _, pod := range e.ListPods(client.MatchingLabels{workloadLabel: w.GetName()}) {
			switch {
			case gang.Ended(pod) || pod.DeletionTimestamp != nil:
				continue
			case slices.ContainsFunc(gone, func(old *corev1.Pod) bool { return old.UID == pod.UID }):
				return fmt.Errorf("%s has not been replaced", pod.Name)
			case pod.Spec.NodeName == "":
				unbound++
			case pod.Status.Phase == corev1.PodRunning:
				pods = append(pods, pod)
			}
			live++
		}
		if len(pods) != running || unbound != waiting || live != running+waiting {
			return fmt.Errorf("of the %d pods of %s, %d run and %d have no node; want %d and %d", live, w.GetName(), len(pods), unbound, running, waiting)
		}
		return nil
	})
	return pods
}

// awaitNoRoom waits until a workload has been told that a gang of it lacks room, and has so many pods that run and that wait.
func (e *env) awaitNoRoom(w client.Object, running, waiting int) []*corev1.Pod {
	e.Helper()
	e.awaitEventOn(w.GetUID(), v1alpha1.ReasonUnschedulable, v1alpha1.ReasonReserving)
	return e.awaitPods(w, running, waiting)
}

func (e *env) awaitEventOn(object types.UID, reasons ...string) {
	e.Helper()
	e.Eventually(func() error {
		if !slices.ContainsFunc(e.ListEvents(""), func(event corev1.Event) bool {
			return event.InvolvedObject.UID == object && slices.Contains(reasons, event.Reason)
		}) {
			return fmt.Errorf("the object %s has no Event with one of the reasons %v", object, reasons)
		}
		return nil
	})
}

// awaitMinimums waits until the namespace's PodGroups that are not stopped have these minimums, in ascending order, and a status that is up to date.
func (e *env) awaitMinimums(want ...int32) []v1alpha1.PodGroup {
	e.Helper()
	var live []v1alpha1.PodGroup
	e.Eventually(func() error {
		live = e.ListLivePodGroups()
		var got []int32
		for _, pg := range live {
			if got = append(got, pg.Spec.MinMember); pg.Status.ObservedGeneration != pg.Generation {
				return fmt.Errorf("the status of %s is behind", pg.Name)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the PodGroups have the minimums %v, want %v", got, want)
		}
		return nil
	})
	return live
}

// awaitWhole is awaitMinimums, and also waits until each group counts its minimum as running and none is degraded.
func (e *env) awaitWhole(minimums ...int32) {
	e.Helper()
	for _, pg := range e.awaitMinimums(minimums...) {
		e.AwaitStatus(pg.Name, "its minimum running, and not Degraded", func(status v1alpha1.PodGroupStatus) bool {
			return status.Running >= pg.Spec.MinMember && !degraded(status)
		})
	}
}

func degraded(status v1alpha1.PodGroupStatus) bool {
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDegraded)
}

// expectNoLoss requires that no gang has been reported as degraded.
func (e *env) expectNoLoss() {
	e.Helper()
	for _, event := range e.ListEvents(v1alpha1.ConditionDegraded) {
		e.Errorf("%s: %s", event.InvolvedObject.Name, event.Message)
	}
}

// addRival returns a plain pod that waits, and that would take any node which came free for a moment.
func (e *env) addRival() *corev1.Pod {
	e.Helper()
	rival := e.AddPod(nodeGPUs)
	e.AwaitEvent("FailedScheduling", "", rival)
	e.ExpectNoNode(rival)
	return rival
}

// keepsRoom requires that a running workload on full nodes gets all of them back after disturb, which returns the pods that have to go.
func (e *env) keepsRoom(w client.Object, running int, disturb func(pods []*corev1.Pod) (gone []*corev1.Pod)) {
	e.Helper()
	pods := e.awaitPods(w, running, 0)
	rival := e.addRival()
	e.Abort = func() error { e.ExpectNoNode(rival); return nil }
	e.awaitPodsExcept(w, disturb(pods), running, 0)
	e.Abort = nil
	e.ExpectNoNode(rival)
	e.DeleteAndWait(rival)
}

// failWorker ends one worker as its kubelet would if its container failed, and returns it.
func (e *env) failWorker(pods []*corev1.Pod) []*corev1.Pod {
	e.Helper()
	e.SetPhase(corev1.PodFailed, lastWorker(pods))
	return []*corev1.Pod{lastWorker(pods)}
}

// failWorkerAndExpectARestart is failWorker for a workload that then replaces all its pods.
func (e *env) failWorkerAndExpectARestart(pods []*corev1.Pod) []*corev1.Pod {
	e.Helper()
	e.failWorker(pods)
	return pods
}

// deleteWorker deletes one worker, and returns it.
func (e *env) deleteWorker(pods []*corev1.Pod) []*corev1.Pod {
	e.Helper()
	e.Delete(lastWorker(pods))
	return []*corev1.Pod{lastWorker(pods)}
}

// expectOwnRacks requires that the pods with one value of a label share a rack, and that no others are in it.
func (e *env) expectOwnRacks(pods []*corev1.Pod, label string) {
	e.Helper()
	byValue := map[string][]*corev1.Pod{}
	taken := map[string]bool{}
	for _, pod := range pods {
		byValue[pod.Labels[label]] = append(byValue[pod.Labels[label]], pod)
	}
	for value, pods := range byValue {
		racks := slices.Collect(maps.Keys(e.AwaitDomains(rack, pods...)))
		if len(racks) != 1 || taken[racks[0]] {
			e.Errorf("the pods with %s=%s are in the racks %v, and others in %v", label, value, racks, taken)
		}
		taken[racks[0]] = true
	}
}

// preempt has a gang of higher priority take so many nodes, and returns the function that ends it.
func (e *env) preempt(nodes int32) (end func()) {
	e.Helper()
	pods := e.AddGang(e.NextName(urgent), nodes, nodeGPUs, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = urgent })
	e.AwaitRunning(pods...)
	return func() { e.SetPhase(corev1.PodSucceeded, pods...) }
}

// survivesEvictions requires that a workload on full nodes comes back whole from an eviction in which its pods fail,
// and from one in which they exit with 0. It takes the size of each of its gangs, and returns the pods of the last run.
func (e *env) survivesEvictions(w client.Object, sizes ...int) []*corev1.Pod {
	e.Helper()
	var running int
	for _, size := range sizes {
		running += size
	}
	pods := e.awaitPods(w, running, 0)
	for _, exitCode := range []string{"143", "0"} {
		e.Annotate(kubelet.ExitCode, exitCode, pods...)
		// The Job controller waits a second before it looks how a pod has ended.
		e.Annotate(kubelet.CleanUpSeconds, "2", pods...)
		end := e.preempt(int32(e.NodeCount())) //nolint:gosec // A test has few nodes.
		e.awaitRemoval(pods)
		end()
		pods = e.awaitPodsExcept(w, pods, running, 0)
	}
	e.awaitEventOn(w.GetUID(), "Preempted")
	for _, run := range e.awaitRunsAfterEvictions(w, "runs", sizes...)[:2] {
		if run.EvictedFor == nil || !strings.HasPrefix(run.EvictedFor.Name, urgent) {
			e.Errorf("a run was evicted for %+v", run.EvictedFor)
		}
	}
	return pods
}

// awaitRunsAfterEvictions waits until each gang of a workload has the two runs that survivesEvictions has cut short, and a last one in the given state.
func (e *env) awaitRunsAfterEvictions(w client.Object, last string, sizes ...int) []v1alpha1.Run {
	e.Helper()
	var want []string
	for _, size := range sizes {
		want = append(want, fmt.Sprintf("Preempted %[1]d, Preempted %[1]d, %[2]s %[1]d", size, last))
	}
	return e.AwaitRunsOf(w.GetName(), want...)
}

// awaitRemoval goes by UID, since an operator may give a pod's name to its replacement.
func (e *env) awaitRemoval(pods []*corev1.Pod) {
	e.Helper()
	e.Eventually(func() error {
		for _, pod := range e.ListPods() {
			if slices.ContainsFunc(pods, func(old *corev1.Pod) bool { return old.UID == pod.UID }) {
				return fmt.Errorf("%s is still there", pod.Name)
			}
		}
		return nil
	})
}

// expectStatus compares the fields of a workload's status that a JSONPath template picks.
func (e *env) expectStatus(w client.Object, template, want string) {
	e.Helper()
	name := w.GetObjectKind().GroupVersionKind().Kind + "/" + w.GetName()
	e.Eventually(func() error {
		if got := e.Kubectl("get", name, "--namespace="+e.Namespace, "--output=jsonpath="+template); got != want {
			return fmt.Errorf("%s of %s is %q, want %q", template, name, got, want)
		}
		return nil
	})
}

// lastWorker returns the last of the pods that have GPUs.
func lastWorker(pods []*corev1.Pod) (worker *corev1.Pod) {
	for _, pod := range pods {
		if _, asks := pod.Spec.Containers[0].Resources.Limits[testcluster.GPU]; asks {
			worker = pod
		}
	}
	return worker
}
