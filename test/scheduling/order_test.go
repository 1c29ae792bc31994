package scheduling

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// nextSecond makes what is created afterwards younger: timestamps have no finer grain.
func nextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

func TestFreedRoomGoesToTheFirstInOrder(t *testing.T) {
	type pods = []*corev1.Pod
	for name, queue := range map[string]func(*arena) (first, second pods){
		"priority beats age": func(a *arena) (pods, pods) {
			older := a.gang("older", 2, 1)
			nextSecond()
			return a.gang("urgent", 2, 1, priority(high)), older
		},
		"age runs from quorum": func(a *arena) (pods, pods) {
			a.group("early-start", 2)
			early := a.member("early-start", 1)
			nextSecond()
			complete := a.gang("early-quorum", 2, 1)
			a.unschedulable(complete...)
			nextSecond()
			return complete, pods{early, a.member("early-start", 1)}
		},
		"a gang waits at its lowest priority": func(a *arena) (pods, pods) {
			a.group("mixed", 2)
			mixed := pods{a.member("mixed", 1, priority(top)), a.member("mixed", 1)}
			nextSecond()
			return a.gang("even", 2, 1, priority(high)), mixed
		},
		"an older plain pod beats a gang": func(a *arena) (pods, pods) {
			plain := a.pod(2)
			nextSecond()
			return pods{plain}, a.gang("job", 2, 1)
		},
		"a plain pod of higher priority beats a gang": func(a *arena) (pods, pods) {
			job := a.gang("job", 2, 1)
			return pods{a.pod(2, priority(high))}, job
		},
		"an older gang beats a plain pod": func(a *arena) (pods, pods) {
			job := a.gang("job", 2, 1)
			a.unschedulable(job...)
			nextSecond()
			return job, pods{a.pod(2)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			occupant := a.pod(2, on(a.node(2)), priority(top))
			first, second := queue(a)
			a.unschedulable(first...)
			a.unschedulable(second...)
			a.remove(occupant)
			a.binds(first...)
			a.unbound(second...)
		})
	}
}

func TestInterleavedGangsTakeTurnsWithoutATimeout(t *testing.T) {
	for _, mode := range []scheduling.Mode{scheduling.ModeStrict, scheduling.ModeNonStrict} {
		t.Run(string(mode), func(t *testing.T) {
			a := parallel(t)
			a.nodes(2, 3)
			waiting := map[string][]*corev1.Pod{"red": nil, "green": nil, "blue": nil}
			for name := range waiting {
				a.group(name, 4, nonStrict(forever), func(group *scheduling.PodGroup) { group.Spec.Mode = mode })
			}
			for range 4 {
				for name := range waiting {
					waiting[name] = append(waiting[name], a.member(name, 1))
				}
			}
			for len(waiting) > 0 {
				name := a.firstToStart(waiting)
				winner := waiting[name]
				delete(waiting, name)
				a.runs(winner...)
				for _, others := range waiting {
					a.unbound(others...)
				}
				a.end(corev1.PodSucceeded, winner...)
			}
		})
	}
}

// firstToStart waits until one of the groups has a bound member.
func (a *arena) firstToStart(groups map[string][]*corev1.Pod) (winner string) {
	a.Helper()
	a.eventually(func() error {
		for name := range groups {
			members, err := cluster.Members(a.Context(), a.name, name)
			a.must(err)
			if len(testcluster.Bound(members)) > 0 {
				winner = name
				return nil
			}
		}
		return fmt.Errorf("none of %d gangs starts", len(groups))
	})
	return winner
}
