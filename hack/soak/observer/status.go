package observer

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Tenants are the first words of the names of a pool's namespaces and of all their objects. Nothing else uses these words.
var Tenants = []string{"amber", "cobalt"}

var tenantsName = regexp.MustCompile(`(` + strings.Join(Tenants, "|") + `)[\w/-]*`)

// leaksOf searches every field of an object for the name of another namespace, or of one of its objects.
func leaksOf(at time.Time, object metav1.Object) []Finding {
	tenant, _, _ := strings.Cut(object.GetNamespace(), "-")
	if tenant == "" {
		return nil
	}
	// What came from the API server can be written as JSON.
	text, _ := json.Marshal(object)
	for _, match := range tenantsName.FindAllSubmatch(text, -1) {
		if string(match[1]) != tenant {
			return []Finding{newFinding(NamesOtherTenants, tenant, at, "%T %s names %s", object, object.GetName(), match[0])}
		}
	}
	return nil
}

// hasWrongStatus compares the status of a gang's groups with its pods.
func hasWrongStatus(_ *world, g *gang, _ time.Time) string {
	if g.kind == "" || g.kind == kindPod || g.undefined || g.updating {
		return ""
	}
	if len(g.podGroups) == 0 && g.minimum > 0 && g.has(live) {
		return "it had pods and no PodGroup"
	}
	runningInStatus := 0
	for _, group := range g.podGroups {
		runningInStatus += int(group.Status.Running)
		if detail := g.wrongInStatus(group); detail != "" {
			return group.Name + " " + detail
		}
	}
	if len(g.podGroups) > 0 && runningInStatus != g.count(running) {
		return fmt.Sprintf("its groups counted %d running members of %d", runningInStatus, g.count(running))
	}
	return ""
}

func (g *gang) wrongInStatus(group *schedulingv1alpha1.PodGroup) string {
	status := group.Status
	scheduled := meta.IsStatusConditionTrue(status.Conditions, schedulingv1alpha1.ConditionScheduled)
	allRun := g.minimum > 0 && g.count(ready) >= g.minimum && len(g.podGroups) == 1
	nothingRuns := g.minimum > 0 && !g.has(occupies) && g.completed == 0
	inLine := status.QueuePosition != 0 || status.ExpectedStartTime != nil || len(status.BlockedBy) > 0
	switch {
	case status.ObservedGeneration != group.Generation:
		return "described an old generation"
	case allRun && (status.Phase != schedulingv1alpha1.PhaseRunning || !scheduled):
		return fmt.Sprintf("ran, and said %s with Scheduled=%t", status.Phase, scheduled)
	case allRun && inLine:
		return "ran, and had a place in line"
	case nothingRuns && scheduled:
		return fmt.Sprintf("had no bound member, and said %s with Scheduled=true", status.Phase)
	}
	return ""
}

// hasWrongStop is about the group that is made from a workload. That is stopped exactly while the workload is, and then has nothing of the scheduler's.
func hasWrongStop(_ *world, g *gang, _ time.Time) string {
	if !slices.Contains([]string{kindJob, kindStatefulSet, kindDeployment}, g.kind) || g.deleted {
		return ""
	}
	switch {
	case g.stoppedAs == "" && len(g.stoppedGroups) > 0:
		return "it went on, and its group was stopped"
	case g.stoppedAs != "" && len(g.podGroups) > 0:
		return "it had stopped, and its group had not"
	case g.stoppedAs != "" && g.hadGroup && len(g.stoppedGroups) == 0:
		return "it had stopped, and had lost its group"
	}
	return g.wrongInStoppedGroups()
}

func (g *gang) wrongInStoppedGroups() string {
	for _, group := range g.stoppedGroups {
		status := group.Status
		if status.Phase != g.stoppedAs || status.ObservedGeneration != group.Generation {
			return fmt.Sprintf("its group said %s and not %s, in generation %d of %d", status.Phase, g.stoppedAs, status.ObservedGeneration, group.Generation)
		}
		if status.Scheduler != nil || status.QueuePosition != 0 || status.PromotedAt != nil {
			return "its stopped group still had room, a place in line or a promotion"
		}
	}
	return ""
}

func isWronglyToldItCannotFit(w *world, g *gang, _ time.Time) string {
	told := strings.Contains(g.schedulerStatus().Message, "would not fit an empty cluster")
	lacksDevices := slices.ContainsFunc(w.nodes, func(n *node) bool { return n.allocatable != n.size })
	if !told || lacksDevices || g.next() == nil || g.has(active) || !w.fitsEmptyPool(g) {
		return ""
	}
	return "it would have fitted its pool, and was told: " + g.schedulerStatus().Message
}

func isNominatedInVain(w *world, g *gang, _ time.Time) string {
	nominated := func(pod *corev1.Pod) bool { return waits(pod) && pod.Status.NominatedNodeName != "" }
	if g.kind == kindPod || !g.has(nominated) || w.hasPod(stopping) {
		return ""
	}
	return "a member was nominated, and no pod was leaving"
}

// holdsBeyondQuota counts the repair holds for which no pod exists: neither the lost member nor a replacement.
func holdsBeyondQuota(w *world, g *gang, _ time.Time) string {
	held := -g.count(waits)
	for _, repair := range g.schedulerStatus().Repairs {
		if !g.has(func(pod *corev1.Pod) bool { return pod.UID == repair.Member && !ended(pod) }) {
			held++
		}
	}
	if held <= 0 || w.quotaAllows(g, held, notEnded) {
		return ""
	}
	return fmt.Sprintf("room was held for %d members that the quota would refuse", held)
}

// hasWrongDevices is about a pod whose claims give it devices that it should not have, or too few on its node.
func hasWrongDevices(w *world, g *gang, _ time.Time) string {
	for _, pod := range g.pods {
		nodes, hasClaims := w.devices[pod.UID]
		var want []string
		if bound(pod) {
			want = slices.Repeat([]string{pod.Spec.NodeName}, int(g.request.gpus))
		}
		if hasClaims && live(pod) && !slices.Equal(nodes, want) {
			return fmt.Sprintf("%s was on node %q, and had devices on %v", pod.Name, pod.Spec.NodeName, nodes)
		}
	}
	return ""
}
