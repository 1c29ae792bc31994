package main

import (
	"slices"

	"github.com/lockstep-scheduler/lockstep/hack/soak/history"
	"github.com/lockstep-scheduler/lockstep/hack/soak/observer"
)

// knownFailure is a fault of Lockstep that has yet to be mended. It excuses some rules, for the workloads that it can hit.
type knownFailure struct {
	name  string
	rules []observer.Rule
	hits  func(*history.History, *history.Workload) bool
}

var (
	waitsWrongly  = []observer.Rule{observer.NeverRuns, observer.RolloutStuck, observer.Idle, observer.NotPreempting, observer.Overtaken, observer.WrongMessage}
	startsWrongly = []observer.Rule{observer.StartedInPart, observer.EvictedInVain}
	missesSuccess = []observer.Rule{observer.WrongStatus, observer.GroupDeletedEarly, observer.Idle, observer.NeverRuns, observer.NotPreempting}
)

// knownFailures is the one list of them. Whoever mends one deletes its entry.
var knownFailures = []knownFailure{
	{"a lost pod is not replaced while growth waits", []observer.Rule{observer.WaitsForGrowth}, anyWorkload},
	{"workloads split a quota", []observer.Rule{observer.QuotaSplit}, anyWorkload},
	{"DeleteGroup completes a Job whose pods exit with 0", []observer.Rule{observer.DeletionCompletes}, anyWorkload},
	{"a Deployment's rolling update hangs", []observer.Rule{observer.RolloutStuck}, func(_ *history.History, w *history.Workload) bool {
		return w.Kind == history.Deployment && !w.Recreates
	}},
	{"a service's pod that exits with 0 counts as completed", []observer.Rule{observer.StartedInPart, observer.EvictedInVain, observer.WrongStatus}, func(h *history.History, w *history.Workload) bool {
		return w.Kind == history.Deployment && w.ExitsClean && h.Has(history.ShutDown)
	}},
	{"a deleted pod that completes its index counts as lost", missesSuccess, func(h *history.History, w *history.Workload) bool {
		podsAreDeleted := w.DeleteGroup || h.Has(history.DeletePod, history.Drain, history.CutOff)
		return w.Kind == history.Job && w.ExitsClean && podsAreDeleted
	}},
	{"a placeholder lacks what a RuntimeClass tolerates", waitsWrongly, func(h *history.History, w *history.Workload) bool {
		return w.Ordered && w.Sandboxed && h.Pool.Tainted
	}},
	{"a placeholder lacks anti-affinities, and the requests of a LimitRange", startsWrongly, func(_ *history.History, w *history.Workload) bool {
		return w.Ordered && (w.Apart || w.Tenant.DefaultCPUs > 0)
	}},
	{"segments do not count from ordinals.start", append(slices.Concat(waitsWrongly, startsWrongly), observer.TopologyBroken), func(_ *history.History, w *history.Workload) bool {
		return w.FirstOrdinal > 0 && w.SegmentSize > 0
	}},
}

func anyWorkload(*history.History, *history.Workload) bool { return true }

// match returns nil for a finding that no known failure explains.
func match(h *history.History, f observer.Finding) *knownFailure {
	workload := h.Workload(f.Subject)
	i := slices.IndexFunc(knownFailures, func(k knownFailure) bool {
		return workload != nil && slices.Contains(k.rules, f.Rule) && k.hits(h, workload)
	})
	if i < 0 {
		return nil
	}
	return &knownFailures[i]
}
