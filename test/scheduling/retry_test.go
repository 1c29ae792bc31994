package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func TestRetryCountsBoundMembers(t *testing.T) {
	a := parallel(t)
	a.node(3)
	job := a.gang("job", 3, 1)
	a.runs(job...)
	a.end(corev1.PodFailed, job[0])
	a.reaches("job", scheduling.PhaseFailed)
	a.binds(a.member("job", 1))
	a.reaches("job", scheduling.PhaseRunning)
}

func TestRetryCountsSucceededMembersWhileOneRuns(t *testing.T) {
	a := parallel(t)
	a.node(3)
	job := a.gang("job", 3, 1)
	a.runs(job...)
	a.end(corev1.PodSucceeded, job[0])
	a.end(corev1.PodFailed, job[1])
	a.binds(a.member("job", 1))
}

func TestRetryCountsSucceededMembersOfItsOwnController(t *testing.T) {
	a := parallel(t)
	a.node(3)
	owner := a.newOwner()
	job := a.gang("job", 3, 1, owner)
	a.runs(job...)
	a.end(corev1.PodSucceeded, job[:2]...)
	a.end(corev1.PodFailed, job[2])
	a.binds(a.member("job", 1, owner))
}

func TestRerunIsAGangAgain(t *testing.T) {
	for name, newOwner := range map[string]func(*arena) podOption{
		"another controller": (*arena).newOwner,
		"no controller":      func(*arena) podOption { return func(*corev1.Pod) {} },
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			a.node(3)
			first := a.gang("job", 3, 1, newOwner(a))
			a.runs(first...)
			a.end(corev1.PodSucceeded, first...)
			a.reaches("job", scheduling.PhaseFinished)

			owner := newOwner(a)
			second := a.members("job", 2, 1, owner)
			a.waits(scheduling.ReasonWaitingForMembers, second...)
			a.binds(append(second, a.member("job", 1, owner))...)
			a.reaches("job", scheduling.PhaseRunning)
		})
	}
}
