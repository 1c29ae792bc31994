package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// jobLabel is on every object of a job. Lockstep ignores it. It names a gang even while its groups are being recreated.
const jobLabel = "soak/job"

// world is what the API server showed at one moment. The rules that judge it share no code with Lockstep's.
type world struct {
	nodes map[string]*corev1.Node
	pods  []*corev1.Pod
	gangs map[string]*gang
	// claims are those that the scheduler has made for GPUs that are DRA devices.
	claims []*resourcev1.ResourceClaim
}

// gang holds the objects of one job. A plain pod is a gang with no groups.
type gang struct {
	name      string
	gangGroup *lockstepv1alpha1.GangGroup
	podGroups map[string]*schedulingv1alpha1.PodGroup
	pods      []*corev1.Pod
	// wasWhole is set if the run has been whole under its present groups and minimums. It comes from the history.
	wasWhole bool
	// aliases come from the history too.
	aliases sets.Set[string]
}

func newWorld(objects ...metav1.Object) *world {
	w := &world{nodes: map[string]*corev1.Node{}, gangs: map[string]*gang{}}
	gangOf := func(labels map[string]string) *gang {
		name := labels[jobLabel]
		w.gangs[name] = w.gang(name)
		return w.gangs[name]
	}
	for _, object := range objects {
		switch o := object.(type) {
		case *corev1.Node:
			w.nodes[o.Name] = o
		case *corev1.Pod:
			g := gangOf(o.Labels)
			w.pods, g.pods = append(w.pods, o), append(g.pods, o)
		case *resourcev1.ResourceClaim:
			w.claims = append(w.claims, o)
		case *schedulingv1alpha1.PodGroup:
			gangOf(o.Labels).podGroups[o.Name] = o
		case *lockstepv1alpha1.GangGroup:
			gangOf(o.Labels).gangGroup = o
		}
	}
	return w
}

func (w *world) filter(keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

// gang returns an empty gang for a job that has no objects.
func (w *world) gang(name string) *gang {
	return cmp.Or(w.gangs[name], &gang{name: name, podGroups: map[string]*schedulingv1alpha1.PodGroup{}})
}

// census counts the members of a PodGroup that are not being deleted. Those that run are among the bound.
// Those that ended in an earlier run count only as earlier.
type census struct {
	waiting, bound, running, succeeded, failed, earlier int32
}

func (g *gang) census(podGroup string) (c census) {
	var runStart time.Time
	if group := g.podGroups[podGroup]; group != nil && group.Status.RunStartTime != nil {
		runStart = group.Status.RunStartTime.Time
	}
	for _, pod := range g.pods {
		switch {
		case pod.DeletionTimestamp != nil || groupOf(pod) != podGroup:
		case ended(pod) && boundAt(pod).Before(runStart):
			c.earlier++
		case pod.Status.Phase == corev1.PodSucceeded:
			c.succeeded++
		case pod.Status.Phase == corev1.PodFailed:
			c.failed++
		case pod.Spec.NodeName == "":
			c.waiting++
		case pod.Status.Phase == corev1.PodRunning:
			c.running++
			c.bound++
		default:
			c.bound++
		}
	}
	return c
}

// minimums returns minMember by PodGroup, or nil if one of the gang's groups is missing.
func (g *gang) minimums() map[string]int32 {
	if len(g.pods) > 0 && groupOf(g.pods[0]) == "" {
		return map[string]int32{"": 1}
	}
	if len(g.podGroups) == 0 || g.gangGroup != nil && len(g.gangGroup.Spec.PodGroups) != len(g.podGroups) {
		return nil
	}
	minimums := map[string]int32{}
	for name, group := range g.podGroups {
		if group.Spec.GangGroup != nil && g.gangGroup == nil {
			return nil
		}
		minimums[name] = group.Spec.MinMember
	}
	return minimums
}

// need returns how many more members must bind, and whether they exist.
func (g *gang) need() (need int32, complete bool) {
	minimums := g.minimums()
	complete = minimums != nil
	for name, minimum := range minimums {
		c := g.census(name)
		missing := max(minimum-c.bound-c.succeeded, 0)
		need, complete = need+missing, complete && c.waiting >= missing
	}
	return need, complete
}

// firstStep returns how many members must fit for any to start, and whether they exist. Replacements and surplus members go one by one.
func (g *gang) firstStep() (members int32, exist bool) {
	need, complete := g.need()
	if need == 0 || !g.wasWhole {
		return max(need, 1), complete
	}
	for name, minimum := range g.minimums() {
		if c := g.census(name); c.waiting > 0 && c.bound+c.succeeded < minimum {
			return 1, true
		}
	}
	return 1, false
}

// definition changes when one of the gang's groups is edited or replaced.
func (g *gang) definition() string {
	var parts []string
	for _, group := range g.podGroups {
		parts = append(parts, fmt.Sprint(group.UID, "/", group.Generation))
	}
	if group := g.gangGroup; group != nil {
		parts = append(parts, fmt.Sprint(group.UID, "/", group.Generation))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func (g *gang) whole() bool {
	need, complete := g.need()
	return complete && need == 0
}

// spec returns the topology and the policy. The load sets them on the GangGroup, or on a PodGroup that is in none.
func (g *gang) spec() (*schedulingv1alpha1.Topology, schedulingv1alpha1.Policy) {
	if g.gangGroup != nil {
		return g.gangGroup.Spec.Topology, g.gangGroup.Spec.Policy
	}
	for _, group := range g.podGroups {
		return group.Spec.Topology, group.Spec.Policy
	}
	return nil, schedulingv1alpha1.Policy{}
}

// root is what the group that stands for the whole gang says. It is zero for a plain pod.
type root struct {
	promise  time.Duration
	position int32
	schedulingv1alpha1.SchedulerStatus
}

func (g *gang) root() root {
	of := func(seconds *int32, position int32, status *schedulingv1alpha1.SchedulerStatus) root {
		return root{time.Duration(ptr.Deref(seconds, 0)) * time.Second, position, ptr.Deref(status, schedulingv1alpha1.SchedulerStatus{})}
	}
	if group := g.gangGroup; group != nil {
		return of(group.Spec.ExpectedRunSeconds, group.Status.QueuePosition, group.Status.Scheduler)
	}
	if group := g.podGroups[g.name]; group != nil {
		return of(group.Spec.ExpectedRunSeconds, group.Status.QueuePosition, group.Status.Scheduler)
	}
	return root{}
}

func (g *gang) holds() bool { return g.root().Reason == schedulingv1alpha1.ReasonReserving }

// agesUnseen is true of a plain pod that has waited long enough to hold room. It has no status that would show that.
func (g *gang) agesUnseen() bool {
	return slices.ContainsFunc(g.filter(waits), func(pod *corev1.Pod) bool {
		return groupOf(pod) == "" && time.Since(pod.CreationTimestamp.Time) > reserveAfter
	})
}

// ages is true of a gang that holds room for its age, and neither gathers nor waits for victims.
func (g *gang) ages() bool {
	return g.holds() && g.root().AgesUntil != nil && g.root().HoldsUntil == nil
}

func (g *gang) filter(keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(g.pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

func groupOf(pod *corev1.Pod) string { return pod.Labels[schedulingv1alpha1.PodGroupLabel] }

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// occupies is also true of a pod that is terminating.
func occupies(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" && !ended(pod) }

func active(pod *corev1.Pod) bool { return occupies(pod) && pod.DeletionTimestamp == nil }

func waits(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && !ended(pod)
}

func nominated(pod *corev1.Pod) bool { return waits(pod) && pod.Status.NominatedNodeName != "" }

func priority(pod *corev1.Pod) int32 { return ptr.Deref(pod.Spec.Priority, 0) }

// index returns the one that a member's workload gives it. A member that has none comes last.
func index(pod *corev1.Pod) int {
	if i, err := strconv.Atoi(pod.Labels[batchv1.JobCompletionIndexAnnotation]); err == nil {
		return i
	}
	return math.MaxInt
}

// before reports whether a surely has a better claim than b to be of their group's minimum. Ages are known to the second.
func before(a, b *corev1.Pod) bool {
	return cmp.Or(cmp.Compare(priority(b), priority(a)), cmp.Compare(index(a), index(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time)) < 0
}

// isService is true of a pod of a ReplicaSet, and of a bare pod that restarts for ever. The load gives those no end.
func isService(pod *corev1.Pod) bool {
	if owner := metav1.GetControllerOf(pod); owner != nil {
		return owner.Kind == "ReplicaSet"
	}
	return pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
}

// limit returns activeDeadlineSeconds, or 0.
func limit(pod *corev1.Pod) time.Duration {
	return time.Duration(ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0)) * time.Second
}

// limitDue returns from when a borrower may be evicted for outliving its limit, or zero if it has none. Until then it is the kubelet's to end.
func limitDue(pod *corev1.Pod) time.Time {
	if limit(pod) == 0 {
		return time.Time{}
	}
	gracePeriod := time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0)) * time.Second
	return boundAt(pod).Add(limit(pod) + gracePeriod + 10*time.Second)
}

// boundAt returns the time that the API server gave to pod's bind, or zero.
func boundAt(pod *corev1.Pod) time.Time {
	return conditionSince(pod, corev1.PodScheduled, corev1.ConditionTrue)
}

func conditionSince(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind && c.Status == status {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

func gpus(resources corev1.ResourceList) int64 {
	quantity := resources[testcluster.GPU]
	return quantity.Value()
}

func request(pod *corev1.Pod) int64 { return gpus(pod.Spec.Containers[0].Resources.Limits) }

func requests(pods []*corev1.Pod) (sum int64) {
	for _, pod := range pods {
		sum += request(pod)
	}
	return sum
}
