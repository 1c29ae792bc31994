package hold_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

func TestAReplacementReportsOnlyWhatChangesForOthers(t *testing.T) {
	ageing := func(pod types.UID, edit func(*hold.Hold)) *hold.Hold {
		h := &hold.Hold{
			Owner: holder, Purpose: hold.Ageing, Pod: gang.Requesting(nil, "", pod, "n", 0),
			From: at(100), Terms: &hold.Terms{}, Awaited: []types.UID{"a", "b"},
		}
		edit(h)
		return h
	}
	for name, tc := range map[string]struct {
		edit         func(*hold.Hold)
		freed, taken int
	}{
		"the same room for another member": {func(*hold.Hold) {}, 0, 0},
		"an earlier start":                 {func(h *hold.Hold) { h.From = at(99) }, 0, 0},
		"a later start":                    {func(h *hold.Hold) { h.From = at(101) }, 1, 0},
		"the owner preempts":               {func(h *hold.Hold) { h.Terms.Evicts.Preempts = true }, 1, 0},
		"fewer pods are awaited":           {func(h *hold.Hold) { h.Awaited = []types.UID{"a"} }, 0, 0},
		"another pod is awaited":           {func(h *hold.Hold) { h.Awaited = []types.UID{"c"} }, 1, 0},
		"another node":                     {func(h *hold.Hold) { h.Pod.Spec.NodeName = "other" }, 1, 1},
		"another key":                      {func(h *hold.Hold) { h.Key.Since = at(1) }, 1, 1},
		"another purpose":                  {func(h *hold.Hold) { h.Purpose = hold.Gathering }, 1, 1},
	} {
		ledger := hold.NewLedger()
		ledger.Put(ageing("first", func(*hold.Hold) {}))
		ledger.Put(&hold.Hold{Owner: holder, Purpose: hold.Repair, Pod: gang.Requesting(nil, "", "lost", "n", 0)})
		change := ledger.Replace(holder.Ref, hold.Purpose.Planned, []*hold.Hold{ageing("second", tc.edit)})
		if len(change.Freed) != tc.freed || len(change.Taken) != tc.taken {
			t.Errorf("%s: %d holds are freed and %d taken, want %d and %d", name, len(change.Freed), len(change.Taken), tc.freed, tc.taken)
		}
		if n := ledger.Count(holder.Ref, hold.Any); n != 2 {
			t.Errorf("%s: the owner has %d holds, want the new one and the repair", name, n)
		}
	}
}

func TestNoPolicyHoldsRoomBeyondTheAdministratorsBounds(t *testing.T) {
	limits := hold.Limits{MaxHold: time.Minute, MaxAgeing: time.Hour, Timeout: 24 * time.Hour, Repair: 24 * time.Hour}
	for _, purpose := range hold.Purposes() {
		want := limits.MaxHold
		if purpose == hold.Ageing {
			want = limits.MaxAgeing
		}
		if got := purpose.Limit(limits); got != want {
			t.Errorf("room is held for %s for %v, want %v", purpose, got, want)
		}
	}
}
