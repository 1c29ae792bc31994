package coscheduling

import (
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/usage"
)

// The results of an attempt.
const (
	resultStarted       = "started"
	resultUnschedulable = "unschedulable"
	resultAborted       = "aborted"
	resultError         = "error"
)

// metrics is also the collector of the gauges, which are read from the queue at each scrape.
type metrics struct {
	engine                *engine
	attempts              *prometheus.CounterVec
	start, planning       prometheus.Histogram
	victims, bindFailures prometheus.Counter
	loans, overstays      prometheus.Counter
	usage                 *usage.Meter

	waiting, heldMembers, heldResources, backlog *prometheus.Desc
	idleDevices, borrowedDevices                 *prometheus.Desc
}

func newMetrics(e *engine) *metrics {
	m := &metrics{
		engine: e,
		usage:  usage.NewMeter(),
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "lockstep_attempts_total", Help: "Attempts to start a gang or its surplus members, by result.",
		}, []string{"result"}),
		start: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "lockstep_gang_start_duration_seconds", Help: "Time from a gang's quorum to the release of its binds.",
			Buckets: prometheus.ExponentialBuckets(0.01, 3, 16),
		}),
		planning: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "lockstep_planning_duration_seconds", Help: "Time to plan one attempt, the choice of victims included.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 3, 13),
		}),
		victims: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "lockstep_preemption_victims_total", Help: "Pods evicted for a gang or a plain pod.",
		}),
		bindFailures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "lockstep_bind_failures_total", Help: "Binds of released members that failed and are retried.",
		}),
		loans: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "lockstep_loans_total", Help: "Starts of gangs, surplus members and plain pods in room that is held for another gang.",
		}),
		overstays: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "lockstep_overstay_evictions_total", Help: "Gangs and plain pods evicted from borrowed room because they were past their promise.",
		}),
		idleDevices:     prometheus.NewDesc("lockstep_held_idle_devices", "Devices that are free, and that others may not use because they are held.", []string{"resource"}, nil),
		borrowedDevices: prometheus.NewDesc("lockstep_borrowed_devices", "Devices of the pods that have borrowed from a gang which still waits.", []string{"resource"}, nil),
		waiting:         prometheus.NewDesc("lockstep_gangs_waiting", "Gangs that have waiting members, by reason.", []string{"reason"}, nil),
		heldMembers:     prometheus.NewDesc("lockstep_held_members", "Members for which room is held, by the kind of hold.", []string{"kind"}, nil),
		heldResources:   prometheus.NewDesc("lockstep_held_resources", "Room held for gangs, in cores, bytes or devices.", []string{"resource"}, nil),
		backlog:         prometheus.NewDesc("lockstep_write_backlog", "Events, pod conditions and statuses that are still to be written.", nil, nil),
	}
	for _, result := range []string{resultStarted, resultUnschedulable, resultAborted, resultError} {
		m.attempts.WithLabelValues(result)
	}
	return m
}

func (m *metrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{m, m.attempts, m.start, m.planning, m.victims, m.bindFailures, m.loans, m.overstays, m.usage}
}

func (m *metrics) count(effects *loop.Effects) {
	for _, event := range effects.Events {
		if event.Reason == queue.ReasonBorrowing {
			m.loans.Inc()
		}
	}
	for _, eviction := range effects.Evictions {
		m.overstays.Add(float64(eviction.Overstayers))
	}
}

func (m *metrics) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.waiting, m.heldMembers, m.heldResources, m.idleDevices, m.borrowedDevices, m.backlog} {
		descs <- desc
	}
}

// Collect reports zeros on a standby, so that sums over replicas are right.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	var waiting map[string]int
	var held hold.ByNode
	var borrowers []*corev1.Pod
	if m.engine.leading.Load() {
		waiting = read(m.engine.rules, (*queue.Queue).Waiting)
		held = m.engine.Holds().ByNode
		borrowers = read(m.engine.rules, (*queue.Queue).Borrowers)
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, reason := range []string{
		gang.ReasonPodGroupNotFound, schedulingv1alpha1.ReasonWaitingForMembers, schedulingv1alpha1.ReasonWaitingForGangGroup,
		schedulingv1alpha1.ReasonWaitingForTemplate, schedulingv1alpha1.ReasonConflict, schedulingv1alpha1.ReasonUnschedulable, schedulingv1alpha1.ReasonReserving,
		queue.ReasonExceedsQuota, schedulingv1alpha1.ReasonExceedsTeamMax, schedulingv1alpha1.ReasonRunLimitReached, corev1.PodReasonSchedulerError,
	} {
		gauge(m.waiting, float64(waiting[reason]), reason)
	}
	members := map[hold.Purpose]int{}
	resources := map[corev1.ResourceName]float64{corev1.ResourceCPU: 0, corev1.ResourceMemory: 0}
	for _, holds := range held {
		for _, h := range holds {
			members[h.Purpose]++
			for name, quantity := range gang.Requests(h.Pod) {
				resources[name] += quantity.AsApproximateFloat64()
			}
		}
	}
	for _, purpose := range hold.Purposes() {
		gauge(m.heldMembers, float64(members[purpose]), string(purpose))
	}
	for name, value := range resources {
		gauge(m.heldResources, value, string(name))
	}
	for name, count := range m.idle(held) {
		gauge(m.idleDevices, float64(count), string(name))
	}
	for name, count := range gang.Devices(borrowers...) {
		gauge(m.borrowedDevices, float64(count), string(name))
	}
	gauge(m.backlog, float64(m.engine.rules.backlog()))
}

// idle counts the held devices that no pod uses.
func (m *metrics) idle(held hold.ByNode) map[corev1.ResourceName]int64 {
	idle := map[corev1.ResourceName]int64{}
	for name, holds := range held {
		node, exists := m.engine.scheduler.Cluster.CachedNode(name)
		if !exists {
			continue
		}
		var standIns []*corev1.Pod
		for _, info := range m.engine.scheduler.Cluster.StandInsNow(node, holds) {
			standIns = append(standIns, info.Pod)
		}
		for device, count := range gang.Devices(standIns...) {
			free := node.GetAllocatable().GetScalarResources()[device] - node.GetRequested().GetScalarResources()[device]
			idle[device] += max(min(count, free), 0)
		}
	}
	return idle
}
