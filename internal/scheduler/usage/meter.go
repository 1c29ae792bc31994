package usage

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

const (
	// idleLife is how long the series of a namespace stay after it has last used or waited for the device.
	idleLife = time.Hour
	// goneLife is the same for a namespace that has been deleted. It lets Prometheus see the last values.
	goneLife = 2 * time.Minute
)

var (
	usedDesc = prometheus.NewDesc("lockstep_devices_in_use",
		"Devices that a namespace's pods have, or that are held firmly for them.", []string{"team", "namespace", "resource"}, nil)
	waitingDesc = prometheus.NewDesc("lockstep_devices_waiting",
		"Devices that a namespace's complete gangs and plain pods wait for.", []string{"team", "namespace", "resource"}, nil)
	secondsDesc = prometheus.NewDesc("lockstep_device_seconds_total",
		"A namespace's devices in use, summed over time.", []string{"team", "namespace", "resource"}, nil)

	guaranteedDesc = prometheus.NewDesc("lockstep_team_guaranteed_devices",
		"The guarantee of a Team's entry.", []string{"team", "resource", "nodes"}, nil)
	maxDesc = prometheus.NewDesc("lockstep_team_max_devices",
		"The ceiling of a Team's entry, if it has one.", []string{"team", "resource", "nodes"}, nil)
	withinDesc = prometheus.NewDesc("lockstep_team_within_devices",
		"Devices in use that the guarantee of a Team's entry covers.", []string{"team", "resource", "nodes"}, nil)
	overDesc = prometheus.NewDesc("lockstep_team_over_devices",
		"Devices in use that count for a Team's entry, and that can be reclaimed.", []string{"team", "resource", "nodes"}, nil)
	reclaimedDesc = prometheus.NewDesc("lockstep_reclaimed_pods_total",
		"Pods of a namespace that were evicted for a gang within its guarantee.", []string{"team", "namespace"}, nil)
)

// Meter is the collector of the metrics about teams and namespaces. It reports nothing until it has been given a sample.
type Meter struct {
	mu        sync.Mutex
	sampledAt time.Time
	teams     []share.TeamUsage
	tenants   map[tenant]*tenantSeries
}

// tenant is a namespace, for as long as it belongs to one Team or to none.
type tenant struct{ team, namespace string }

type tenantSeries struct {
	devices   map[corev1.ResourceName]*deviceSeries
	reclaimed float64
	// reclaimedAt is the time of the last sample before the latest victim.
	reclaimedAt time.Time
}

type deviceSeries struct {
	used, waiting int64
	seconds       float64
	activeAt      time.Time
}

// NewMeter returns a meter that has no sample.
func NewMeter() *Meter { return &Meter{tenants: map[tenant]*tenantSeries{}} }

// Sample takes in the use as it is now. The use of the last sample counts for the time since then.
func (m *Meter) Sample(usage share.Usage, namespaceExists func(name string) bool, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, series := range m.tenants {
		life := goneLife
		if namespaceExists(key.namespace) {
			life = idleLife
		}
		for resource, device := range series.devices {
			device.seconds += float64(device.used) * now.Sub(m.sampledAt).Seconds()
			if device.used+device.waiting > 0 {
				device.activeAt = now
			}
			device.used = 0
			device.waiting = 0
			if now.Sub(device.activeAt) > life {
				delete(series.devices, resource)
			}
		}
		if len(series.devices) == 0 && now.Sub(series.reclaimedAt) > life {
			delete(m.tenants, key)
		}
	}
	for _, use := range usage.Namespaces {
		devices := m.series(tenant{use.Team, use.Namespace}).devices
		if devices[use.Resource] == nil {
			devices[use.Resource] = &deviceSeries{}
		}
		devices[use.Resource].used = use.Used
		devices[use.Resource].waiting = use.Waiting
	}
	m.teams = usage.Teams
	m.sampledAt = now
}

// CountReclaimed counts one victim. team is empty if none lists its namespace.
func (m *Meter) CountReclaimed(team, namespace string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	series := m.series(tenant{team, namespace})
	series.reclaimed++
	series.reclaimedAt = m.sampledAt
}

func (m *Meter) series(key tenant) *tenantSeries {
	if m.tenants[key] == nil {
		m.tenants[key] = &tenantSeries{devices: map[corev1.ResourceName]*deviceSeries{}}
	}
	return m.tenants[key]
}

// Describe implements [prometheus.Collector].
func (m *Meter) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{usedDesc, waitingDesc, secondsDesc, reclaimedDesc, guaranteedDesc, maxDesc, withinDesc, overDesc} {
		descs <- desc
	}
}

// Collect implements [prometheus.Collector].
func (m *Meter) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, series := range m.tenants {
		out <- prometheus.MustNewConstMetric(reclaimedDesc, prometheus.CounterValue, series.reclaimed, key.team, key.namespace)
		for resource, device := range series.devices {
			values := []string{key.team, key.namespace, string(resource)}
			out <- gauge(usedDesc, device.used, values)
			out <- gauge(waitingDesc, device.waiting, values)
			out <- prometheus.MustNewConstMetric(secondsDesc, prometheus.CounterValue, device.seconds, values...)
		}
	}
	for _, team := range m.teams {
		collectTeam(out, team)
	}
}

func collectTeam(out chan<- prometheus.Metric, team share.TeamUsage) {
	// A DeviceClass and its extended resource are one resource. A second entry for it counts nothing, and would fail the scrape.
	seen := sets.New[string]()
	for _, use := range team.Devices {
		if seen.Has(use.Describe()) {
			continue
		}
		seen.Insert(use.Describe())
		values := []string{team.Name, string(use.Resource), labels.Set(use.NodeSelector).String()}
		out <- gauge(guaranteedDesc, use.Guaranteed, values)
		out <- gauge(withinDesc, use.Used-use.Over, values)
		out <- gauge(overDesc, use.Over, values)
		if ceiling, capped := use.Ceiling(); capped {
			out <- gauge(maxDesc, ceiling, values)
		}
	}
}

func gauge(desc *prometheus.Desc, value int64, labelValues []string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labelValues...)
}
