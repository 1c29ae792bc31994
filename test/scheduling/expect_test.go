package scheduling

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// awake shows that the scheduler works, and has seen every pod so far: a newer pod gets a node.
func (a *arena) awake() {
	a.Helper()
	a.sentinel(sentinelNode)
}

// showNodes waits until the scheduler knows the arena's nodes. They reach it on another watch than pods do,
// so it could otherwise plan with only some of them.
func (a *arena) showNodes() {
	a.Helper()
	if a.unseenNodes && a.scheduler != nil {
		newest := a.node(0, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		a.sentinel(newest.Name)
		a.unseenNodes = false
	}
}

func (a *arena) sentinel(node string) {
	a.Helper()
	pod := testcluster.Pod(metav1.NamespaceDefault, a.next(a.name+"-sentinel"), 0)
	pod.Labels[arenaLabel] = a.name
	pod.Spec.SchedulerName = a.schedulerName
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	a.create(pod)
	a.binds(pod)
}

// binds waits until each pod has a node, and refreshes it.
func (a *arena) binds(pods ...*corev1.Pod) {
	a.Helper()
	a.awaitEach(pods, "bound", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
}

// runs waits until each pod is running.
func (a *arena) runs(pods ...*corev1.Pod) {
	a.Helper()
	a.awaitEach(pods, "running", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
}

func (a *arena) awaitEach(pods []*corev1.Pod, wanted string, holds func(*corev1.Pod) bool) {
	a.Helper()
	for _, pod := range pods {
		a.eventually(func() error {
			if a.refresh(pod); !holds(pod) {
				return fmt.Errorf("pod %s is not %s: node %q, conditions %+v", pod.Name, wanted, pod.Spec.NodeName, pod.Status.Conditions)
			}
			return nil
		})
	}
}

// unbound requires that the pods have no node, although the scheduler is awake.
func (a *arena) unbound(pods ...*corev1.Pod) {
	a.Helper()
	a.awake()
	for _, pod := range pods {
		if a.refresh(pod); pod.Spec.NodeName != "" {
			a.Fatalf("pod %s was bound to %s", pod.Name, pod.Spec.NodeName)
		}
	}
}

// mark returns the reason of a pod's PodScheduled=False condition, if it has one.
func mark(pod *corev1.Pod) string {
	if _, condition := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); condition != nil && condition.Status == corev1.ConditionFalse {
		return condition.Reason
	}
	return ""
}

// marked waits until at least count of the pods are marked with reason, and returns those. None may be bound.
func (a *arena) marked(reason string, count int, pods ...*corev1.Pod) (marked []*corev1.Pod) {
	a.Helper()
	a.eventually(func() error {
		marked = nil
		for _, pod := range pods {
			if a.refresh(pod); pod.Spec.NodeName != "" {
				a.Fatalf("pod %s was bound to %s, and should be %s", pod.Name, pod.Spec.NodeName, reason)
			}
			if mark(pod) == reason {
				marked = append(marked, pod)
			}
		}
		if len(marked) < count {
			return fmt.Errorf("%d of %v are marked %s, want %d", len(marked), names(pods), reason, count)
		}
		return nil
	})
	a.unbound(pods...)
	return marked
}

// unschedulable requires that the scheduler has tried the pods, found no room and bound none.
func (a *arena) unschedulable(pods ...*corev1.Pod) {
	a.Helper()
	a.marked(scheduling.ReasonUnschedulable, 1, pods...)
}

// reserving requires that room is held for count of the pods, and that none is bound.
func (a *arena) reserving(count int, pods ...*corev1.Pod) []*corev1.Pod {
	a.Helper()
	return a.marked(scheduling.ReasonReserving, count, pods...)
}

// waits requires that each pod has been told this reason in an Event, and that none is bound.
func (a *arena) waits(reason string, pods ...*corev1.Pod) {
	a.Helper()
	a.told(reason, "", pods...)
	a.unbound(pods...)
}

// told waits until each pod has an Event whose reason and message match. An empty reason stands for any.
func (a *arena) told(reason, messagePattern string, pods ...*corev1.Pod) {
	a.Helper()
	message := regexp.MustCompile(messagePattern)
	a.eventually(func() error {
		var events corev1.EventList
		a.must(cluster.List(a.Context(), &events, client.InNamespace(a.name)))
		for _, pod := range pods {
			if !slices.ContainsFunc(events.Items, func(event corev1.Event) bool {
				return event.InvolvedObject.UID == pod.UID && (reason == "" || event.Reason == reason) && message.MatchString(event.Message)
			}) {
				return fmt.Errorf("pod %s has no Event %q that matches %q", pod.Name, reason, messagePattern)
			}
		}
		return nil
	})
}

// reports waits until a PodGroup's Scheduled condition has this reason and a matching message.
func (a *arena) reports(group, reason, messagePattern string) {
	a.Helper()
	message := regexp.MustCompile(messagePattern)
	a.awaitStatus(group, reason+" "+messagePattern, func(status scheduling.PodGroupStatus) bool {
		condition := meta.FindStatusCondition(status.Conditions, scheduling.ConditionScheduled)
		return condition != nil && condition.Reason == reason && message.MatchString(condition.Message)
	})
}

func (a *arena) reaches(group string, phase scheduling.Phase) {
	a.Helper()
	a.awaitStatus(group, string(phase), func(status scheduling.PodGroupStatus) bool { return status.Phase == phase })
}

func (a *arena) awaitStatus(name, wanted string, holds func(scheduling.PodGroupStatus) bool) {
	a.Helper()
	a.eventually(func() error {
		group := &scheduling.PodGroup{ObjectMeta: a.meta(name)}
		if a.refresh(group); !holds(group.Status) {
			return fmt.Errorf("PodGroup %s does not report %s: %+v", name, wanted, group.Status)
		}
		return nil
	})
}

// survivors returns the pods that nobody has deleted, once the scheduler has had its turn.
func (a *arena) survivors(pods ...*corev1.Pod) []*corev1.Pod {
	a.Helper()
	a.awake()
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		err := cluster.Get(a.Context(), client.ObjectKeyFromObject(pod), pod)
		a.must(client.IgnoreNotFound(err))
		return err != nil || pod.DeletionTimestamp != nil
	})
}

// survive requires that exactly count of the pods are left.
func (a *arena) survive(count int, pods ...*corev1.Pod) {
	a.Helper()
	if left := a.survivors(pods...); len(left) != count {
		a.Fatalf("%v are left of %v, want %d", names(left), names(pods), count)
	}
}

// evicted waits until the pods have gone.
func (a *arena) evicted(pods ...*corev1.Pod) {
	a.Helper()
	for _, pod := range pods {
		a.gone(pod)
	}
}

// spread waits until the pods are bound, and counts them by the value that their nodes have for a label.
func (a *arena) spread(key string, pods ...*corev1.Pod) map[string]int {
	a.Helper()
	a.binds(pods...)
	counts := map[string]int{}
	for _, pod := range pods {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pod.Spec.NodeName}}
		a.refresh(node)
		counts[node.Labels[key]]++
	}
	return counts
}

// bindIn waits until the pods are bound, and requires that all are in one given domain.
func (a *arena) bindIn(key, domain string, pods ...*corev1.Pod) {
	a.Helper()
	if got := a.spread(key, pods...); !maps.Equal(got, map[string]int{domain: len(pods)}) {
		a.Fatalf("%v are spread as %v, want all in %s", names(pods), got, domain)
	}
}

func (a *arena) bindOn(node *corev1.Node, pods ...*corev1.Pod) {
	a.Helper()
	a.bindIn(corev1.LabelHostname, node.Name, pods...)
}

// bindAcross waits until the pods are bound, and requires that they use exactly count domains.
func (a *arena) bindAcross(count int, key string, pods ...*corev1.Pod) {
	a.Helper()
	if got := a.spread(key, pods...); len(got) != count {
		a.Fatalf("%v are spread as %v, want %d values of %s", names(pods), got, count, key)
	}
}

func names(pods []*corev1.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Name
	}
	return names
}
