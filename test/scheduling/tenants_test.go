package scheduling

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// neighbour returns another tenant, whose pods use e's nodes.
func (e *env) neighbour() (*env, func(*corev1.Pod)) {
	e.Helper()
	other := alone(e.T)
	return other, func(pod *corev1.Pod) { pod.Spec.NodeSelector = e.Labels() }
}

// expectNoMentionOf requires that nothing which can be read in e's namespace has any of these words.
func (e *env) expectNoMentionOf(secrets ...string) {
	e.Helper()
	readable := e.Kubectl("get", "-n", e.Namespace, "pods,podgroups.scheduling.x-k8s.io,ganggroups,events.events.k8s.io", "-o", "json")
	for line := range strings.Lines(readable) {
		for _, secret := range secrets {
			if strings.Contains(line, secret) {
				e.Errorf("namespace %s can read %s", e.Namespace, strings.TrimSpace(line))
			}
		}
	}
}

func TestAVictimLearnsOnlyTheKindAndUIDOfAnotherTenantsPreemptor(t *testing.T) {
	t.Parallel()
	for name, preempt := range map[string]func(*env, ...func(*corev1.Pod)) metav1.Object{
		"PodGroup": func(other *env, options ...func(*corev1.Pod)) metav1.Object {
			group := other.AddPodGroup("merger", 1)
			other.AddMember("merger", 4, options...)
			return group
		},
		"Pod": func(other *env, options ...func(*corev1.Pod)) metav1.Object { return other.AddPod(4, options...) },
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.AddNode(4)
			victims := append(e.AddGang("job", 3, 1, slowToStop), e.AddPod(1, slowToStop))
			e.AwaitRunning(victims...)
			other, here := e.neighbour()
			preemptor := preempt(other, here, priority(high))
			described := fmt.Sprintf(`a %s of another namespace \(UID %s\)`, name, preemptor.GetUID())
			e.AwaitEvent("Preempted", described, victims...)
			e.awaitTerminating(victims...)
			e.expectNoMentionOf(other.Namespace, "merger")

			e.LetStop(victims...)
			e.AddGang("again", 1, 1)
			e.AwaitStatus("again", "the preemptor in its way", func(s scheduling.PodGroupStatus) bool {
				return len(s.BlockedBy) == 1 && s.BlockedBy[0] == scheduling.Reference{Kind: name, UID: preemptor.GetUID()}
			})
			e.expectNoMentionOf(other.Namespace, "merger")
		})
	}
}

func TestLenderAndBorrowerLearnNoNamesOfEachOther(t *testing.T) {
	e := parallel(t)
	occupant, holder := e.addLender()
	other, here := e.neighbour()
	other.AwaitEvent("FailedScheduling", "room held for a PodGroup of another namespace", other.AddPod(2, here))
	other.AddPodGroup("late", 1)
	other.AddMember("late", 2, here)
	other.AwaitReason("late", scheduling.ReasonUnschedulable, "room is held for a PodGroup of another namespace")
	other.AddPodGroup("secret", 1, promising(moment))
	borrower := other.AddMember("secret", 2, here)
	other.AwaitRunning(borrower)
	e.awaitLoans(1)
	e.expectNoMentionOf(other.Namespace, "secret-", `"secret"`)

	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitBound(holder...)
	other.AwaitEvent("Overstayed", "a PodGroup of another namespace .* lent its room", borrower)
	// Its own pods select the nodes by the name of the lender's namespace.
	other.expectNoMentionOf(e.Namespace+"/", `"namespace": "`+e.Namespace, "holder-", `"holder"`)
}
