package scheduling

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// terminating waits until the pods, which are slow to stop, have been deleted.
func (a *arena) terminating(pods ...*corev1.Pod) {
	a.Helper()
	a.awaitEach(pods, "terminating", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func (a *arena) letStop(pods ...*corev1.Pod) {
	a.Helper()
	for _, pod := range pods {
		a.edit(pod, func() { delete(pod.Annotations, testcluster.SlowToStop) })
	}
}

func TestPreemptionAddsFreedRoomToFreeRoomAndEvictsNoMore(t *testing.T) {
	a := parallel(t)
	a.node(2)
	occupants := a.pods(4, 1, on(a.node(4)))
	a.binds(a.gang("urgent", 4, 1, priority(high))...)
	a.survive(2, occupants...)
}

func TestNobodyIsEvictedUnlessTheWholeGangThenFits(t *testing.T) {
	for name, preemptor := range map[string]func(*arena) []*corev1.Pod{
		"too large": func(a *arena) []*corev1.Pod { return a.gang("urgent", 3, 1, priority(high)) },
		"too large with its GangGroup": func(a *arena) []*corev1.Pod {
			a.serversAndWorkers(1)
			return append(a.members("workers", 2, 1, priority(high)), a.member("servers", 1, priority(high)))
		},
		"preemptionPolicy Never": func(a *arena) []*corev1.Pod { return a.gang("urgent", 2, 1, priority(highPolite)) },
		"one needed member of low priority": func(a *arena) []*corev1.Pod {
			a.group("urgent", 2)
			return []*corev1.Pod{a.member("urgent", 1, priority(high)), a.member("urgent", 1)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			node := a.node(3)
			occupants := append(a.pods(2, 1, on(node)), a.pod(1, on(node), priority(top)))
			a.unschedulable(preemptor(a)...)
			a.survive(3, occupants...)
		})
	}
}

func TestIncompleteGangEvictsNobody(t *testing.T) {
	a := parallel(t)
	occupant := a.pod(2, on(a.node(2)))
	a.group("urgent", 2)
	a.waits(scheduling.ReasonWaitingForMembers, a.member("urgent", 1, priority(high)))
	a.survive(1, occupant)
	a.binds(a.member("urgent", 1, priority(high)))
}

func TestGangGroupPreemptsAsOne(t *testing.T) {
	a := parallel(t)
	occupants := a.pods(4, 1, on(a.node(4)))
	a.serversAndWorkers(1)
	a.binds(append(a.members("workers", 2, 1, priority(high)), a.member("servers", 1, priority(high)))...)
	a.survive(1, occupants...)
}

func TestVictimsLearnWhoEvictedThem(t *testing.T) {
	a := parallel(t)
	victim := a.pod(2, on(a.node(2)), slowToStop)
	urgent := a.gang("urgent", 2, 1, priority(high))
	a.terminating(victim)
	if _, condition := podutil.GetPodCondition(&victim.Status, corev1.DisruptionTarget); condition == nil || condition.Reason != corev1.PodReasonPreemptionByScheduler {
		t.Errorf("the victim's DisruptionTarget is %+v", condition)
	}
	a.told("Preempted", "urgent", victim)
	a.reserving(2, urgent...)
	a.reports("urgent", scheduling.ReasonReserving, "")
}

func TestFreedRoomWaitsForTheGangAndNobodyElseIsEvictedMeanwhile(t *testing.T) {
	a := parallel(t)
	node := a.node(4)
	victims, bystanders := a.pods(2, 1, on(node), slowToStop), a.pods(2, 1, on(node), priority(high))
	// The timeout would pass at once, if it ran while victims terminate.
	a.group("urgent", 2, nonStrict(1))
	urgent := a.members("urgent", 2, 1, priority(top))
	a.terminating(victims...)
	a.reserving(2, urgent...)

	a.letStop(victims[0])
	a.evicted(victims[0])
	nextSecond()
	comebacks := []*corev1.Pod{a.pod(1), a.pod(1, priority(highPolite))}
	a.marked(scheduling.ReasonUnschedulable, 2, comebacks...)
	a.letStop(victims[1])
	a.binds(urgent...)
	a.survive(2, bystanders...)
	a.unbound(comebacks...)
}

func TestTwoPreemptorsDoNotCountOnTheSameRoom(t *testing.T) {
	a := parallel(t)
	var victims []*corev1.Pod
	for _, node := range a.nodes(2, 2) {
		victims = append(victims, a.pod(2, on(node), slowToStop))
	}
	first := a.gang("first", 2, 1, priority(high))
	a.reserving(2, first...)
	second := a.gang("second", 2, 1, priority(high))
	a.terminating(victims...)
	a.letStop(victims...)
	a.binds(slices.Concat(first, second)...)
}

func TestFreedRoomYieldsToHigherPriority(t *testing.T) {
	a := parallel(t)
	victim := a.pod(2, on(a.node(2)), slowToStop)
	urgent := a.gang("urgent", 2, 1, priority(high))
	a.reserving(2, urgent...)
	supreme := a.gang("supreme", 2, 1, priority(top))
	a.reserving(2, supreme...)
	a.letStop(victim)
	a.binds(supreme...)
	a.unschedulable(urgent...)
}

func TestRefusedEvictionIsRetried(t *testing.T) {
	a := parallel(t)
	victims := a.pods(2, 1, on(a.node(2)))
	refusal := a.refuse(a.deletionsOf(victims[0]))
	urgent := a.gang("urgent", 2, 1, priority(high))
	refusal.strikes(2)
	a.unbound(urgent...)
	refusal.lift()
	a.binds(urgent...)
}

// protect puts the pods labelled protected=yes under a budget that allows no disruption.
func (a *arena) protect(pods []*corev1.Pod) {
	a.Helper()
	a.runs(pods...)
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: a.meta("budget"), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"protected": "yes"}},
		MinAvailable: new(intstr.Parse(fmt.Sprint(len(pods)))),
	}}
	a.create(budget)
	a.eventually(func() error {
		if a.refresh(budget); int(budget.Status.CurrentHealthy) != len(pods) {
			return fmt.Errorf("the budget does not cover its pods yet: %+v", budget.Status)
		}
		return nil
	})
}

// victimChoices each fill a node of 4 GPUs, of which a preemptor of top priority wants 2.
var victimChoices = map[string]func(*arena, podOption) (doomed, spared []*corev1.Pod){
	"lower priority first": func(a *arena, here podOption) (doomed, spared []*corev1.Pod) {
		return a.gang("cheap", 2, 1, here), a.pods(2, 1, here, priority(high))
	},
	"budgets before priority": func(a *arena, here podOption) (doomed, spared []*corev1.Pod) {
		spared = a.pods(2, 1, here, labelled("protected", "yes"))
		a.protect(spared)
		return a.pods(2, 1, here, priority(high)), spared
	},
	"plain pods before a gang": func(a *arena, here podOption) (doomed, spared []*corev1.Pod) {
		doomed = a.pods(2, 1, here)
		return doomed, a.gang("job", 2, 1, here)
	},
	"surplus members before a gang": func(a *arena, here podOption) (doomed, spared []*corev1.Pod) {
		spared = a.gang("job", 2, 1, here)
		nextSecond()
		return a.members("job", 2, 1, here), spared
	},
	"one gang rather than two": func(a *arena, here podOption) (doomed, spared []*corev1.Pod) {
		return a.gang("pair", 2, 1, here), slices.Concat(a.gang("solo", 1, 1, here), a.gang("single", 1, 1, here))
	},
	"a gang goes whole": func(a *arena, here podOption) (doomed, spared []*corev1.Pod) {
		a.group("job", 5)
		return append(a.members("job", 4, 1, here), a.member("job", 1, on(a.node(1)))), nil
	},
	"a GangGroup goes whole": func(a *arena, here podOption) (doomed, spared []*corev1.Pod) {
		a.serversAndWorkers(1)
		return append(a.members("workers", 2, 2, here), a.member("servers", 0, here)), nil
	},
	"a gang is evicted at its highest priority": func(a *arena, here podOption) (doomed, spared []*corev1.Pod) {
		a.group("mixed", 2)
		return a.pods(2, 1, here, priority(high)), []*corev1.Pod{a.member("mixed", 2, here), a.member("mixed", 0, here, priority(top))}
	},
}

func TestGangsAndPlainPodsChooseVictimsAlike(t *testing.T) {
	preemptors := map[string]func(*arena) []*corev1.Pod{
		"gang":      func(a *arena) []*corev1.Pod { return a.gang("urgent", 2, 1, priority(top)) },
		"plain pod": func(a *arena) []*corev1.Pod { return a.pods(1, 2, priority(top)) },
	}
	for choice, fill := range victimChoices {
		for kind, preemptor := range preemptors {
			t.Run(choice+", for a "+kind, func(t *testing.T) {
				a := parallel(t)
				doomed, spared := fill(a, on(a.node(4)))
				a.binds(preemptor(a)...)
				a.survive(len(spared), spared...)
				a.evicted(doomed...)
			})
		}
	}
}

func TestEvictedGangGetsNoRepairHold(t *testing.T) {
	a := parallel(t)
	node := a.node(4)
	a.group("victim", 2, repairFor(forever))
	quick, slow := a.member("victim", 3, on(node)), a.member("victim", 1, on(node), slowToStop)
	a.runs(quick, slow)
	a.binds(a.gang("urgent", 1, 2, priority(high))...)
	a.evicted(quick)
	a.binds(a.pod(1))
}
