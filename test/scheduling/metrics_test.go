package scheduling

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// metric returns the value of a counter or gauge, or the count of a histogram. No metric has more than one label.
func (e *env) metric(name, label string) float64 {
	e.Helper()
	families, err := e.scheduler.Metrics(e.Context())
	e.Must(err)
	for _, series := range families[name].GetMetric() {
		if label == "" || series.GetLabel()[0].GetValue() == label {
			return series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return 0
}

func (e *env) awaitMetric(name, label string, want float64) {
	e.Helper()
	e.Eventually(func() error {
		if got := e.metric(name, label); got != want {
			return fmt.Errorf("%s{%s} is %v, want %v", name, label, got, want)
		}
		return nil
	})
}

func (e *env) awaitMetricAboveZero(name, label string) {
	e.Helper()
	e.Eventually(func() error {
		if e.metric(name, label) == 0 {
			return fmt.Errorf("%s{%s} has counted nothing", name, label)
		}
		return nil
	})
}

func TestMetricsFollowAGangFromWaitingToStart(t *testing.T) {
	e := alone(t)
	e.startOwnScheduler()
	e.AddNode(1)
	e.AddPodGroup("job", 2)
	first := e.AddMember("job", 1)
	e.awaitMetric("lockstep_gangs_waiting", scheduling.ReasonWaitingForMembers, 1)
	second := e.AddMember("job", 1)
	e.awaitMetric("lockstep_gangs_waiting", scheduling.ReasonUnschedulable, 1)
	e.awaitMetric("lockstep_gangs_waiting", scheduling.ReasonWaitingForMembers, 0)
	e.awaitMetricAboveZero("lockstep_attempts_total", "unschedulable")

	e.AddNode(1)
	e.AwaitBound(first, second)
	e.awaitMetric("lockstep_gangs_waiting", scheduling.ReasonUnschedulable, 0)
	e.awaitMetric("lockstep_attempts_total", "started", 1)
	e.awaitMetric("lockstep_gang_start_duration_seconds", "", 1)
	e.awaitMetric("lockstep_write_backlog", "", 0)
}

func TestMembersCountInKubeSchedulersOwnLatency(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	// No plain pod is to be counted.
	e.BeforeAddPod = nil
	e.AddNode(2)
	e.AwaitBound(e.AddGang("job", 2, 1)...)
	e.awaitMetric("scheduler_pod_scheduling_sli_duration_seconds", "", 2)
}

// expectEveryReleasedMetric has to be called during a loan, since some metrics have no series without one.
func (e *env) expectEveryReleasedMetric(t *testing.T) {
	t.Helper()
	released, err := os.ReadFile(testcluster.Path("hack", "compat", "released", "metrics.txt"))
	fixture.Must(t, err)
	served, err := e.scheduler.Metrics(t.Context())
	fixture.Must(t, err)
	names := regexp.MustCompile(`(?m)^lockstep-scheduler (\w+):`).FindAllStringSubmatch(string(released), -1)
	if len(names) == 0 {
		t.Fatal("the record lists no metric of the scheduler")
	}
	for _, name := range names {
		if served[name[1]] == nil {
			t.Errorf("%s is not served", name[1])
		}
	}
}

func TestMetricsShowEachKindOfHoldUntilItEnds(t *testing.T) {
	// Each case holds one GPU for one member, and returns what ends the hold.
	for kind, hold := range map[string]func(*env) (end func()){
		"gathering": func(e *env) func() {
			occupant := e.AddPod(1, on(e.AddNode(2)))
			e.AddPodGroup("job", 2, nonStrict(forever))
			e.AddMembers("job", 2, 1)
			return func() { e.DeleteAndWait(occupant) }
		},
		"ageing": func(e *env) func() {
			occupant := e.AddPod(1, on(e.AddNode(1)))
			e.AddPodGroup("job", 1, reserveAfter(0))
			e.AddMember("job", 1)
			return func() { e.DeleteAndWait(occupant) }
		},
		"preemption": func(e *env) func() {
			before := e.metric("lockstep_preemption_victims_total", "")
			victim := e.AddPod(1, on(e.AddNode(1)), slowToStop)
			e.AddGang("job", 1, 1, priority(high))
			e.awaitMetric("lockstep_preemption_victims_total", "", before+1)
			return func() { e.LetStop(victim) }
		},
		"bind": func(e *env) func() {
			e.AddNode(2)
			refusal := e.refuse(e.bindsOf("job-1"))
			e.AddGang("job", 2, 1)
			e.awaitMetricAboveZero("lockstep_bind_failures_total", "")
			return refusal.Lift
		},
		"repair": func(e *env) func() {
			e.SetPhase(corev1.PodFailed, e.addRunningGang(repairFor(forever))[0])
			return func() { e.AddMember("job", 1) }
		},
	} {
		t.Run(kind, func(t *testing.T) {
			e := alone(t)
			end := hold(e)
			e.awaitMetric("lockstep_held_members", kind, 1)
			e.awaitMetric("lockstep_held_resources", string(testcluster.GPU), 1)
			end()
			e.awaitMetric("lockstep_held_members", kind, 0)
			e.awaitMetric("lockstep_held_resources", string(testcluster.GPU), 0)
		})
	}
}

func TestMetricsFollowALoan(t *testing.T) {
	const gpu = string(testcluster.GPU)
	e := parallel(t)
	e.startOwnScheduler()
	occupant, holder := e.addLender()
	e.awaitMetric("lockstep_held_idle_devices", gpu, 1)
	e.awaitMetric("lockstep_loans_total", "", 0)

	e.AwaitBound(e.addPromisingGang("borrower", 1)...)
	e.awaitMetric("lockstep_loans_total", "", 1)
	e.awaitMetric("lockstep_borrowed_devices", gpu, 2)
	e.awaitMetric("lockstep_held_idle_devices", gpu, 0)
	e.expectEveryReleasedMetric(t)
	e.awaitMetric("lockstep_overstay_evictions_total", "", 0)

	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitBound(holder...)
	e.awaitMetric("lockstep_overstay_evictions_total", "", 1)
	e.awaitMetric("lockstep_borrowed_devices", gpu, 0)
	e.awaitMetric("lockstep_loans_total", "", 1)
}
