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
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// awaitTerminating waits until the pods, which are slow to stop, have been deleted.
func (e *env) awaitTerminating(pods ...*corev1.Pod) {
	e.Helper()
	e.AwaitPods(pods, "terminating", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func TestPreemptionAddsFreedRoomToFreeRoomAndEvictsNoMore(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	occupants := e.AddPods(4, 1, on(e.AddNode(4)))
	e.AwaitBound(e.AddGang("urgent", 4, 1, priority(high))...)
	e.expectSurvivors(2, occupants...)
}

func TestNobodyIsEvictedUnlessTheWholeGangThenFits(t *testing.T) {
	t.Parallel()
	for name, preemptor := range map[string]func(*env) []*corev1.Pod{
		"too large": func(e *env) []*corev1.Pod { return e.AddGang("urgent", 3, 1, priority(high)) },
		"too large with its GangGroup": func(e *env) []*corev1.Pod {
			e.addServersAndWorkers(1)
			return append(e.AddMembers("workers", 2, 1, priority(high)), e.AddMember("servers", 1, priority(high)))
		},
		"preemptionPolicy Never": func(e *env) []*corev1.Pod { return e.AddGang("urgent", 2, 1, priority(highPolite)) },
		"one needed member of low priority": func(e *env) []*corev1.Pod {
			e.AddPodGroup("urgent", 2)
			return []*corev1.Pod{e.AddMember("urgent", 1, priority(high)), e.AddMember("urgent", 1)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			node := e.AddNode(3)
			occupants := append(e.AddPods(2, 1, on(node)), e.AddPod(1, on(node), priority(top)))
			e.awaitUnschedulable(preemptor(e)...)
			e.expectSurvivors(3, occupants...)
		})
	}
}

func TestIncompleteGangEvictsNobody(t *testing.T) {
	e := parallel(t)
	occupant := e.AddPod(2, on(e.AddNode(2)))
	e.AddPodGroup("urgent", 2)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, e.AddMember("urgent", 1, priority(high)))
	e.expectSurvivors(1, occupant)
	e.AwaitBound(e.AddMember("urgent", 1, priority(high)))
}

func TestGangGroupPreemptsAsOne(t *testing.T) {
	e := parallel(t)
	occupants := e.AddPods(4, 1, on(e.AddNode(4)))
	e.addServersAndWorkers(1)
	e.AwaitBound(append(e.AddMembers("workers", 2, 1, priority(high)), e.AddMember("servers", 1, priority(high)))...)
	e.expectSurvivors(1, occupants...)
}

func TestVictimsLearnWhoEvictedThem(t *testing.T) {
	e := parallel(t)
	victim := e.AddPod(2, on(e.AddNode(2)), slowToStop)
	urgent := e.AddGang("urgent", 2, 1, priority(high))
	e.awaitTerminating(victim)
	if _, condition := podutil.GetPodCondition(&victim.Status, corev1.DisruptionTarget); condition == nil || condition.Reason != corev1.PodReasonPreemptionByScheduler {
		t.Errorf("the victim's DisruptionTarget is %+v", condition)
	}
	e.AwaitEvent("Preempted", "urgent", victim)
	e.awaitNominated(urgent...)
	e.AwaitReason("urgent", scheduling.ReasonReserving, "")
}

func TestFreedRoomWaitsForTheGangAndNobodyElseIsEvictedMeanwhile(t *testing.T) {
	e := parallel(t)
	node := e.AddNode(4)
	victims := e.AddPods(2, 1, on(node), slowToStop)
	bystanders := e.AddPods(2, 1, on(node), priority(high))
	// The timeout would pass at once, if it ran while victims terminate.
	e.AddPodGroup("urgent", 2, nonStrict(1))
	urgent := e.AddMembers("urgent", 2, 1, priority(top))
	e.awaitTerminating(victims...)
	e.awaitNominated(urgent...)

	e.LetStop(victims[0])
	e.AwaitGone(victims[0])
	nextSecond()
	comebacks := []*corev1.Pod{e.AddPod(1), e.AddPod(1, priority(highPolite))}
	e.awaitMarked(scheduling.ReasonUnschedulable, 2, comebacks...)
	e.LetStop(victims[1])
	e.AwaitBound(urgent...)
	e.expectSurvivors(2, bystanders...)
	e.expectUnbound(comebacks...)
}

func TestTwoPreemptorsDoNotCountOnTheSameRoom(t *testing.T) {
	e := parallel(t)
	var victims []*corev1.Pod
	for _, node := range e.AddNodes(2, 2) {
		victims = append(victims, e.AddPod(2, on(node), slowToStop))
	}
	first := e.AddGang("first", 2, 1, priority(high))
	e.awaitNominated(first...)
	second := e.AddGang("second", 2, 1, priority(high))
	e.awaitTerminating(victims...)
	e.LetStop(victims...)
	e.AwaitBound(slices.Concat(first, second)...)
}

func TestFreedRoomYieldsToHigherPriority(t *testing.T) {
	e := parallel(t)
	victim := e.AddPod(2, on(e.AddNode(2)), slowToStop)
	urgent := e.AddGang("urgent", 2, 1, priority(high))
	e.awaitNominated(urgent...)
	supreme := e.AddGang("supreme", 2, 1, priority(top))
	e.awaitNominated(supreme...)
	e.LetStop(victim)
	e.AwaitBound(supreme...)
	e.awaitAskingForNodes(urgent...)
}

func TestRefusedEvictionIsRetried(t *testing.T) {
	e := parallel(t)
	victims := e.AddPods(2, 1, on(e.AddNode(2)))
	refusal := e.refuse(e.deletionsOf(victims[0]))
	urgent := e.AddGang("urgent", 2, 1, priority(high))
	e.AwaitHits(refusal, 2)
	e.expectUnbound(urgent...)
	refusal.Lift()
	e.AwaitBound(urgent...)
}

func TestSlowEvictionSparesANewPodOfTheVictimsName(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"patch", "delete"} {
		t.Run(verb, func(t *testing.T) {
			e := parallel(t)
			elsewhere := e.AddNode(0)
			victim := e.AddPod(1, on(e.AddNode(1)))
			slow := e.stall(func(r testcluster.Request) bool {
				return r.Namespace == e.Namespace && r.Name == victim.Name && r.Verb == verb
			}, nil)
			urgent := e.AddGang("urgent", 1, 1, priority(high))
			e.AwaitHits(slow, 1)
			e.DeleteAndWait(victim)
			successor := e.NewPod(victim.Name, "", 0)
			on(elsewhere)(successor)
			e.Create(successor)

			slow.Lift()
			e.AwaitBound(urgent...)
			e.expectSchedulerAwake()
			e.expectSurvivors(1, successor)
			if slices.ContainsFunc(successor.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }) {
				t.Error("the new pod is marked as a victim")
			}
		})
	}
}

// protect puts the pods labelled protected=yes under a budget that allows no disruption.
func (e *env) protect(pods []*corev1.Pod) {
	e.Helper()
	e.AwaitRunning(pods...)
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: e.Meta("budget"), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"protected": "yes"}},
		MinAvailable: new(intstr.Parse(fmt.Sprint(len(pods)))),
	}}
	e.Create(budget)
	e.Await(budget, "every pod counted as healthy", func() bool { return int(budget.Status.CurrentHealthy) == len(pods) })
}

// victimChoices each fill a node of 4 GPUs, of which a preemptor of top priority wants 2.
var victimChoices = map[string]func(*env, fixture.PodOption) (doomed, spared []*corev1.Pod){
	"lower priority first": func(e *env, here fixture.PodOption) (doomed, spared []*corev1.Pod) {
		return e.AddGang("cheap", 2, 1, here), e.AddPods(2, 1, here, priority(high))
	},
	"budgets before priority": func(e *env, here fixture.PodOption) (doomed, spared []*corev1.Pod) {
		spared = e.AddPods(2, 1, here, labelled("protected", "yes"))
		e.protect(spared)
		return e.AddPods(2, 1, here, priority(high)), spared
	},
	"the youngest": func(e *env, here fixture.PodOption) (doomed, spared []*corev1.Pod) {
		spared = e.AddGang("job", 2, 1, here)
		e.AwaitRunning(spared...)
		nextSecond()
		return e.AddPods(2, 1, here), spared
	},
	"surplus members before a gang": func(e *env, here fixture.PodOption) (doomed, spared []*corev1.Pod) {
		spared = e.AddGang("job", 2, 1, here)
		nextSecond()
		return e.AddMembers("job", 2, 1, here), spared
	},
	"two gangs that lose fewer devices than one": func(e *env, here fixture.PodOption) (doomed, spared []*corev1.Pod) {
		doomed = slices.Concat(e.AddGang("solo", 1, 1, here), e.AddGang("single", 1, 1, here))
		nextSecond()
		e.AddPodGroup("large", 2)
		return doomed, []*corev1.Pod{e.AddMember("large", 2, here), e.AddMember("large", 1, on(e.AddNode(1)))}
	},
	"the fewest pods": func(e *env, here fixture.PodOption) (doomed, spared []*corev1.Pod) {
		doomed = e.AddGang("solo", 1, 2, here)
		nextSecond()
		return doomed, e.AddGang("pair", 2, 1, here)
	},
	"a gang goes whole": func(e *env, here fixture.PodOption) (doomed, spared []*corev1.Pod) {
		e.AddPodGroup("job", 5)
		return append(e.AddMembers("job", 4, 1, here), e.AddMember("job", 1, on(e.AddNode(1)))), nil
	},
	"a GangGroup goes whole": func(e *env, here fixture.PodOption) (doomed, spared []*corev1.Pod) {
		e.addServersAndWorkers(1)
		return append(e.AddMembers("workers", 2, 2, here), e.AddMember("servers", 0, here)), nil
	},
	"a gang is evicted at its highest priority": func(e *env, here fixture.PodOption) (doomed, spared []*corev1.Pod) {
		e.AddPodGroup("mixed", 2)
		return e.AddPods(2, 1, here, priority(high)), []*corev1.Pod{e.AddMember("mixed", 2, here), e.AddMember("mixed", 0, here, priority(top))}
	},
}

func TestGangsAndPlainPodsChooseVictimsAlike(t *testing.T) {
	t.Parallel()
	preemptors := map[string]func(*env) []*corev1.Pod{
		"gang":      func(e *env) []*corev1.Pod { return e.AddGang("urgent", 2, 1, priority(top)) },
		"plain pod": func(e *env) []*corev1.Pod { return e.AddPods(1, 2, priority(top)) },
	}
	for choice, fill := range victimChoices {
		for kind, preemptor := range preemptors {
			t.Run(choice+", for a "+kind, func(t *testing.T) {
				e := parallel(t)
				doomed, spared := fill(e, on(e.AddNode(4)))
				e.AwaitBound(preemptor(e)...)
				e.expectSurvivors(len(spared), spared...)
				e.AwaitGone(doomed...)
			})
		}
	}
}

func TestEvictedGangGetsNoRepairHold(t *testing.T) {
	e := parallel(t)
	node := e.AddNode(4)
	e.AddPodGroup("victim", 2, repairFor(forever))
	quick := e.AddMember("victim", 3, on(node))
	slow := e.AddMember("victim", 1, on(node), slowToStop)
	e.AwaitRunning(quick, slow)
	e.AwaitBound(e.AddGang("urgent", 1, 2, priority(high))...)
	e.AwaitGone(quick)
	e.AwaitBound(e.AddPod(1))
}
