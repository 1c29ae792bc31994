package scheduling

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// nextSecond makes what is created afterwards younger: timestamps have no finer grain.
func nextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

func TestFreedRoomGoesToTheFirstInOrder(t *testing.T) {
	t.Parallel()
	type pods = []*corev1.Pod
	for name, queue := range map[string]func(*env) (first, second pods){
		"priority beats age": func(e *env) (pods, pods) {
			older := e.AddGang("older", 2, 1)
			nextSecond()
			return e.AddGang("urgent", 2, 1, priority(high)), older
		},
		"age runs from quorum": func(e *env) (pods, pods) {
			e.AddPodGroup("early-start", 2)
			early := e.AddMember("early-start", 1)
			nextSecond()
			complete := e.AddGang("early-quorum", 2, 1)
			e.awaitUnschedulable(complete...)
			nextSecond()
			return complete, pods{early, e.AddMember("early-start", 1)}
		},
		"a gang waits at its lowest priority": func(e *env) (pods, pods) {
			e.AddPodGroup("mixed", 2)
			mixed := pods{e.AddMember("mixed", 1, priority(top)), e.AddMember("mixed", 1)}
			nextSecond()
			return e.AddGang("even", 2, 1, priority(high)), mixed
		},
		"an older plain pod beats a gang": func(e *env) (pods, pods) {
			plain := e.AddPod(2)
			nextSecond()
			return pods{plain}, e.AddGang("job", 2, 1)
		},
		"a plain pod of higher priority beats a gang": func(e *env) (pods, pods) {
			job := e.AddGang("job", 2, 1)
			return pods{e.AddPod(2, priority(high))}, job
		},
		"a minimum beats older surplus": func(e *env) (pods, pods) {
			e.AwaitRunning(e.AddGang("elastic", 1, 0)...)
			surplus := e.AddMembers("elastic", 1, 2)
			nextSecond()
			return e.AddGang("job", 2, 1), surplus
		},
		"a lost member beats age": func(e *env) (pods, pods) {
			failing := e.AddNode(2)
			e.AddPodGroup("broken", 2, repairFor(0))
			running := pods{e.AddMember("broken", 2, on(failing)), e.AddMember("broken", 0, on(e.AddNode(0)))}
			e.AwaitRunning(running...)
			e.Edit(failing, func() { cordoned(failing) })
			older := e.AddGang("older", 2, 1)
			nextSecond()
			e.SetPhase(corev1.PodFailed, running[0])
			return e.AddMembers("broken", 1, 2), older
		},
		"age beats a raised minMember": (*env).raiseMinMember,
		"a gang that failed keeps its age": func(e *env) (pods, pods) {
			return e.rerunAfter(func(member *corev1.Pod) { e.SetPhase(corev1.PodFailed, member) })
		},
		"a gang that was preempted keeps its age": func(e *env) (pods, pods) {
			return e.rerunAfter(func(*corev1.Pod) { e.AwaitBound(e.AddPod(1, priority(high))) })
		},
		"a gang that finished starts at the back": func(e *env) (pods, pods) {
			rerun, rival := e.rerunAfter(func(member *corev1.Pod) { e.SetPhase(corev1.PodSucceeded, member) })
			return rival, rerun
		},
		"an older gang beats a plain pod": func(e *env) (pods, pods) {
			job := e.AddGang("job", 2, 1)
			e.awaitUnschedulable(job...)
			nextSecond()
			return job, pods{e.AddPod(2)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			occupant := e.AddPod(2, on(e.AddNode(2)), priority(top))
			first, second := queue(e)
			e.awaitUnschedulable(first...)
			e.awaitUnschedulable(second...)
			e.DeleteAndWait(occupant)
			e.AwaitBound(first...)
			e.expectUnbound(second...)
		})
	}
}

// Each of them fails anew when the one before it takes the room, and so is backing off when the room comes free again.
func TestAYoungerGangPassesNoneOfALineOfPlainPods(t *testing.T) {
	e := parallel(t)
	running := e.AddPod(2, on(e.AddNode(2)))
	line := e.AddPods(5, 2)
	e.awaitUnschedulable(line...)
	nextSecond()
	job := e.AddGang("job", 1, 2)
	e.awaitUnschedulable(job...)
	for len(line) > 0 {
		e.SetPhase(corev1.PodSucceeded, running)
		e.Eventually(func() error {
			for _, pod := range slices.Concat(job, line) {
				if e.Refresh(pod); pod.Spec.NodeName != "" {
					running = pod
					return nil
				}
			}
			return errors.New("nobody starts")
		})
		if running == job[0] {
			e.Fatalf("the gang has passed %v", names(line))
		}
		e.AwaitRunning(running)
		line = slices.DeleteFunc(line, func(pod *corev1.Pod) bool { return pod == running })
	}
	e.SetPhase(corev1.PodSucceeded, running)
	e.AwaitBound(job...)
}

// raiseMinMember lets a running gang grow after another has begun to wait. Each needs 2 GPUs.
func (e *env) raiseMinMember() (older, growth []*corev1.Pod) {
	e.Helper()
	group := e.AddPodGroup("growing", 1)
	e.AwaitRunning(e.AddMember("growing", 0))
	older = e.AddGang("older", 2, 1)
	nextSecond()
	e.Edit(group, func() { group.Spec.MinMember = 2 })
	return older, e.AddMembers("growing", 1, 2)
}

// rerunAfter runs a gang on a node of its own, lets a rival arrive, and ends the run. The next run and the rival need 2 GPUs each, and not on that node.
func (e *env) rerunAfter(end func(member *corev1.Pod)) (rerun, rival []*corev1.Pod) {
	e.Helper()
	own := e.AddNode(2)
	first := e.AddGang("job", 1, 2)
	e.AwaitRunning(first...)
	nextSecond()
	elsewhere := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{own.Name}},
			}}},
		}}}
	}
	rival = e.AddGang("rival", 1, 2, elsewhere)
	nextSecond()
	end(first[0])
	return e.AddMembers("job", 1, 2, elsewhere), rival
}

func TestALimitOfOverADayGetsAGangAheadOnlyBehindAnAgeingGang(t *testing.T) {
	t.Parallel()
	// For the turn, such a limit counts as none does.
	const twoDays = 2 * 24 * 3600
	limited := func(e *env) []*corev1.Pod { return e.AddGang("short", 2, 1, limit(twoDays), selectingRack("ours")) }
	promised := func(e *env) []*corev1.Pod { return e.addPromisingGang("short", moment, selectingRack("ours")) }
	for name, c := range map[string]struct {
		ageingRack string
		short      claimant
		getsAhead  bool
	}{
		"a limit":                          {"ours", limited, true},
		"a promise, which nobody enforces": {"ours", promised, false},
		"a gang ages in another pool":      {"theirs", limited, false},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			// The ageing gang holds the second node, whose end it knows, so nobody has to borrow on the first.
			node := e.AddNode(3, in(rack, "ours"))
			occupant := e.AddPod(2, on(node))
			e.AddPod(1, on(node))
			e.AddPod(3, on(e.AddNode(3, in(rack, c.ageingRack))), limit(forever))
			e.addAgeingGang("large", 1, 3, selectingRack(c.ageingRack))
			first := e.AddGang("older", 2, 1, selectingRack("ours"))
			e.awaitUnschedulable(first...)
			second := c.short(e)
			e.awaitUnschedulable(second...)
			if c.getsAhead {
				first, second = second, first
			}
			e.SetPhase(corev1.PodSucceeded, occupant)
			e.AwaitBound(first...)
			e.expectUnbound(second...)
		})
	}
}

func TestInterleavedGangsTakeTurnsWithoutATimeout(t *testing.T) {
	t.Parallel()
	for _, mode := range []scheduling.Mode{scheduling.ModeStrict, scheduling.ModeNonStrict} {
		t.Run(string(mode), func(t *testing.T) {
			e := parallel(t)
			e.AddNodes(2, 3)
			waiting := map[string][]*corev1.Pod{"red": nil, "green": nil, "blue": nil}
			for name := range waiting {
				e.AddPodGroup(name, 4, nonStrict(forever), func(group *scheduling.PodGroup) { group.Spec.Mode = mode })
			}
			for range 4 {
				for name := range waiting {
					waiting[name] = append(waiting[name], e.AddMember(name, 1))
				}
			}
			for len(waiting) > 0 {
				name := e.awaitFirstToStart(waiting)
				winner := waiting[name]
				delete(waiting, name)
				e.AwaitRunning(winner...)
				for _, others := range waiting {
					e.expectUnbound(others...)
				}
				e.SetPhase(corev1.PodSucceeded, winner...)
			}
		})
	}
}

// awaitFirstToStart waits until one of the groups has a bound member.
func (e *env) awaitFirstToStart(groups map[string][]*corev1.Pod) (winner string) {
	e.Helper()
	e.Eventually(func() error {
		for name := range groups {
			members, err := cluster.Members(e.Context(), e.Namespace, name)
			e.Must(err)
			if len(testcluster.Bound(members)) > 0 {
				winner = name
				return nil
			}
		}
		return fmt.Errorf("none of %d gangs starts", len(groups))
	})
	return winner
}
