package hold_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

func at(seconds int) time.Time { return time.Unix(int64(seconds), 0) }

func TestRoomIsLentOnlyIfThatCannotDelayTheHolder(t *testing.T) {
	endsBy := func(seconds int) hold.Pledge {
		return hold.Pledge{StopsQuickly: true, EndsBy: at(seconds), TopPriority: 5}
	}
	lower := hold.Pledge{StopsQuickly: true, TopPriority: 4}
	for name, tc := range map[string]struct {
		terms  *hold.Terms
		pledge hold.Pledge
		lent   bool
	}{
		"ends just in time":           {&hold.Terms{NeededAt: at(100)}, endsBy(100), true},
		"ends too late":               {&hold.Terms{NeededAt: at(100), Preempts: true}, endsBy(101), false},
		"ends with the hold":          {&hold.Terms{NeededAt: at(9000)}, endsBy(1000), true},
		"outlasts the hold":           {&hold.Terms{NeededAt: at(9000)}, endsBy(1001), false},
		"the start is not known":      {&hold.Terms{}, endsBy(1), false},
		"the end is not known":        {&hold.Terms{NeededAt: at(100)}, lower, false},
		"the holder can preempt it":   {&hold.Terms{Preempts: true}, lower, true},
		"in time, but slow to stop":   {&hold.Terms{NeededAt: at(100)}, hold.Pledge{EndsBy: at(1)}, false},
		"lower, but slow to stop":     {&hold.Terms{Preempts: true}, hold.Pledge{}, false},
		"the room is not held to age": {nil, endsBy(1), false},
	} {
		h := &hold.Hold{Gang: gang.Ref{Name: "holder"}, Kind: hold.Ageing, Precedence: gang.Precedence{Priority: 5}, Until: at(1000), Terms: tc.terms}
		if tc.terms == nil {
			h.Kind = hold.Gathering
		}
		blocking, lent := hold.View{"n": {h}}.Against(hold.Claimant{Pledge: tc.pledge})
		if len(blocking)+len(lent) != 1 || (len(lent) == 1) != tc.lent {
			t.Errorf("%s: %d holds block and %d are lent, want lent: %t", name, len(blocking), len(lent), tc.lent)
		}
	}
}

func TestWhoGoesBeforeTheHolderBorrowsNothing(t *testing.T) {
	view := hold.View{"n": {{Gang: gang.Ref{Name: "holder"}, Kind: hold.Ageing, Until: at(1000), Terms: &hold.Terms{NeededAt: at(100)}}}}
	blocking, lent := view.AgainstOn("n", hold.Claimant{Precedence: gang.Precedence{Priority: 1}, Pledge: hold.Pledge{StopsQuickly: true, EndsBy: at(1)}})
	if len(blocking)+len(lent) > 0 {
		t.Errorf("%d holds block and %d are lent, want none", len(blocking), len(lent))
	}
}

func TestPlainPodPledgesItsLimitAndAGracePeriodOfUpToFiveMinutes(t *testing.T) {
	for grace, quick := range map[int64]bool{0: true, 300: true, 301: false} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{ActiveDeadlineSeconds: new(int64(60)), TerminationGracePeriodSeconds: &grace, Priority: new(int32(3))}}
		if got, want := hold.PledgeOf(pod, at(10)), (hold.Pledge{StopsQuickly: quick, EndsBy: at(70), MadeAt: at(10), TopPriority: 3}); got != want {
			t.Errorf("grace period %d: got %+v, want %+v", grace, got, want)
		}
	}
}

func TestTermsLendMoreIfTheStartMovesBackOrTheHolderPreempts(t *testing.T) {
	old := &hold.Terms{NeededAt: at(100)}
	for name, tc := range map[string]struct {
		terms, old *hold.Terms
		more       bool
	}{
		"the same":       {old, old, false},
		"earlier":        {&hold.Terms{NeededAt: at(99)}, old, false},
		"later":          {&hold.Terms{NeededAt: at(101)}, old, true},
		"known at last":  {old, &hold.Terms{}, true},
		"preempts":       {&hold.Terms{Preempts: true}, old, true},
		"begins to age":  {old, nil, true},
		"no longer ages": {nil, old, false},
	} {
		if got := tc.terms.LendsMore(tc.old); got != tc.more {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
