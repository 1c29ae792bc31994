package usage

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// meterScript samples a meter on a clock of its own.
type meterScript struct {
	*testing.T
	*Meter
	now     time.Time
	deleted string
}

func newMeterScript(t *testing.T) *meterScript {
	return &meterScript{T: t, Meter: NewMeter(), now: time.Unix(1_000_000, 0)}
}

func (s *meterScript) after(d time.Duration, uses ...share.NamespaceUsage) {
	s.now = s.now.Add(d)
	s.Sample(share.Usage{Namespaces: uses}, func(name string) bool { return name != s.deleted }, s.now)
}

// expect compares the series of one metric, each given as the values of its labels and then its own.
func (s *meterScript) expect(name string, want ...string) {
	s.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(s.Meter)
	families, err := registry.Gather()
	if err != nil {
		s.Fatal(err)
	}
	var got []string
	for _, family := range families {
		for _, series := range family.GetMetric() {
			var values []string
			for _, label := range series.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == name {
				got = append(got, fmt.Sprint(strings.Join(values, ","), " ", series.GetGauge().GetValue()+series.GetCounter().GetValue()))
			}
		}
	}
	if !slices.Equal(got, want) {
		s.Errorf("%s is %q, want %q", name, got, want)
	}
}

func using(team, namespace string, used, waiting int64) share.NamespaceUsage {
	return share.NamespaceUsage{Team: team, Namespace: namespace, Resource: "gpu", Used: used, Waiting: waiting}
}

func TestDeviceSecondsGoToTheTeamThatHadTheNamespace(t *testing.T) {
	s := newMeterScript(t)
	s.after(0, using("old", "a", 4, 9))
	s.after(10*time.Second, using("new", "a", 2, 1))
	s.after(3*time.Second, using("new", "a", 8, 1))
	s.expect("lockstep_device_seconds_total", "a,gpu,new 6", "a,gpu,old 40")
	s.expect("lockstep_devices_in_use", "a,gpu,new 8", "a,gpu,old 0")
	s.expect("lockstep_devices_waiting", "a,gpu,new 1", "a,gpu,old 0")
}

func TestSeriesOfGoneAndIdleNamespacesGo(t *testing.T) {
	s := newMeterScript(t)
	waits := using("", "waits", 0, 1)
	s.after(0, using("", "gone", 1, 0), using("", "idle", 1, 0), waits)
	s.CountReclaimed("", "idle")
	s.CountReclaimed("", "unseen")
	s.deleted = "gone"
	s.after(time.Second, waits)
	s.after(goneLife, waits)
	s.expect("lockstep_device_seconds_total", "gone,gpu, 1", "idle,gpu, 1", "waits,gpu, 0")
	s.after(time.Second, waits)
	s.expect("lockstep_device_seconds_total", "idle,gpu, 1", "waits,gpu, 0")
	s.expect("lockstep_reclaimed_pods_total", "idle, 1", "unseen, 1", "waits, 0")
	s.after(idleLife, waits)
	s.expect("lockstep_device_seconds_total", "waits,gpu, 0")
	s.expect("lockstep_reclaimed_pods_total", "waits, 0")
}

func TestTwoNamesForOneResourceDoNotFailTheScrape(t *testing.T) {
	s := newMeterScript(t)
	first := share.EntryUsage{Entry: share.Entry{Resource: "a.io/gpu", Guaranteed: 4}, Used: 5, Over: 2}
	second := share.EntryUsage{Entry: share.Entry{Resource: "a.io/gpu", Guaranteed: 9}}
	s.Sample(share.Usage{Teams: []share.TeamUsage{{Team: &share.Team{Name: "t"}, Devices: []share.EntryUsage{first, second}}}}, nil, s.now)
	s.expect("lockstep_team_guaranteed_devices", ",a.io/gpu,t 4")
	s.expect("lockstep_team_within_devices", ",a.io/gpu,t 3")
	s.expect("lockstep_team_over_devices", ",a.io/gpu,t 2")
}
