package main

import (
	"testing"

	"github.com/lockstep-scheduler/lockstep/hack/soak/history"
	"github.com/lockstep-scheduler/lockstep/hack/soak/observer"
)

func TestAKnownFailureExcusesOnlyItsRulesAndItsWorkloads(t *testing.T) {
	all := knownFailures
	t.Cleanup(func() { knownFailures = all })
	knownFailures = []knownFailure{{"ordered", []observer.Rule{observer.Idle}, func(_ *history.History, w *history.Workload) bool { return w.Ordered }}}
	h := &history.History{Workloads: []*history.Workload{{Name: "amber-a", Ordered: true}, {Name: "amber-b"}}}
	for finding, want := range map[observer.Finding]bool{
		{Rule: observer.Idle, Subject: "amber-a"}:     true,
		{Rule: observer.Idle, Subject: "amber-b"}:     false,
		{Rule: observer.Deadlock, Subject: "amber-a"}: false,
		{Rule: observer.Idle, Subject: "amber"}:       false,
	} {
		if got := match(h, finding) != nil; got != want {
			t.Errorf("%+v is excused: %t, want %t", finding, got, want)
		}
	}
}
