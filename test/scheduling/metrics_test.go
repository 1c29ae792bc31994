package scheduling

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// metric returns the value of a counter or gauge, or the count of a histogram. No metric has more than one label.
func (a *arena) metric(name, label string) float64 {
	a.Helper()
	families, err := a.scheduler.Metrics(a.Context())
	a.must(err)
	for _, series := range families[name].GetMetric() {
		if label == "" || series.GetLabel()[0].GetValue() == label {
			return series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return 0
}

func (a *arena) measures(name, label string, want float64) {
	a.Helper()
	a.eventually(func() error {
		if got := a.metric(name, label); got != want {
			return fmt.Errorf("%s{%s} is %v, want %v", name, label, got, want)
		}
		return nil
	})
}

func (a *arena) counts(name, label string) {
	a.Helper()
	a.eventually(func() error {
		if a.metric(name, label) == 0 {
			return fmt.Errorf("%s{%s} has counted nothing", name, label)
		}
		return nil
	})
}

func TestMetricsFollowAGangFromWaitingToStart(t *testing.T) {
	a := alone(t)
	a.ownScheduler()
	a.node(1)
	a.group("job", 2)
	first := a.member("job", 1)
	a.measures("lockstep_gangs_waiting", scheduling.ReasonWaitingForMembers, 1)
	second := a.member("job", 1)
	a.measures("lockstep_gangs_waiting", scheduling.ReasonUnschedulable, 1)
	a.measures("lockstep_gangs_waiting", scheduling.ReasonWaitingForMembers, 0)
	a.counts("lockstep_attempts_total", "unschedulable")

	a.node(1)
	a.binds(first, second)
	a.measures("lockstep_gangs_waiting", scheduling.ReasonUnschedulable, 0)
	a.measures("lockstep_attempts_total", "started", 1)
	a.measures("lockstep_gang_start_duration_seconds", "", 1)
	a.measures("lockstep_write_backlog", "", 0)
}

func TestMetricsShowEachKindOfHoldUntilItEnds(t *testing.T) {
	// Each case holds one GPU for one member, and returns what ends the hold.
	for kind, hold := range map[string]func(*arena) (end func()){
		"gathering": func(a *arena) func() {
			occupant := a.pod(1, on(a.node(2)))
			a.group("job", 2, nonStrict(forever))
			a.members("job", 2, 1)
			return func() { a.remove(occupant) }
		},
		"ageing": func(a *arena) func() {
			occupant := a.pod(1, on(a.node(1)))
			a.group("job", 1, reserveAfter(0))
			a.member("job", 1)
			return func() { a.remove(occupant) }
		},
		"preemption": func(a *arena) func() {
			before := a.metric("lockstep_preemption_victims_total", "")
			victim := a.pod(1, on(a.node(1)), slowToStop)
			a.gang("job", 1, 1, priority(high))
			a.measures("lockstep_preemption_victims_total", "", before+1)
			return func() { a.letStop(victim) }
		},
		"bind": func(a *arena) func() {
			a.node(2)
			refusal := a.refuse(a.bindsOf("job-1"))
			a.gang("job", 2, 1)
			a.counts("lockstep_bind_failures_total", "")
			return refusal.lift
		},
		"repair": func(a *arena) func() {
			a.end(corev1.PodFailed, a.runningGang(repairFor(forever))[0])
			return func() { a.member("job", 1) }
		},
	} {
		t.Run(kind, func(t *testing.T) {
			a := alone(t)
			end := hold(a)
			a.measures("lockstep_held_members", kind, 1)
			a.measures("lockstep_held_resources", string(testcluster.GPU), 1)
			end()
			a.measures("lockstep_held_members", kind, 0)
			a.measures("lockstep_held_resources", string(testcluster.GPU), 0)
		})
	}
}
