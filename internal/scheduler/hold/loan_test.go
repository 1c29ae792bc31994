package hold_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

func at(seconds int) time.Time { return time.Unix(int64(seconds), 0) }

var holder = gang.ID{Ref: gang.Ref{Name: "holder"}}

func only(h *hold.Hold) hold.Set {
	return hold.Set{Ranking: order.ByTurn, ByNode: hold.ByNode{"n": {h}}}
}

func TestRoomIsLentOnlyIfThatCannotDelayTheHolder(t *testing.T) {
	endsBy := func(seconds int) hold.Pledge {
		return hold.Pledge{StopsQuickly: true, EndsBy: at(seconds), TopPriority: 5}
	}
	lower := hold.Pledge{StopsQuickly: true, TopPriority: 4}
	for name, tc := range map[string]struct {
		purpose  hold.Purpose
		from     time.Time
		preempts bool
		pledge   hold.Pledge
		lent     bool
	}{
		"ends just in time":           {hold.Ageing, at(100), false, endsBy(100), true},
		"ends too late":               {hold.Ageing, at(100), true, endsBy(101), false},
		"ends with the hold":          {hold.Ageing, at(9000), false, endsBy(1000), true},
		"outlasts the hold":           {hold.Ageing, at(9000), false, endsBy(1001), false},
		"the start is not known":      {hold.Ageing, time.Time{}, false, endsBy(1), false},
		"the end is not known":        {hold.Ageing, at(100), false, lower, false},
		"the holder can preempt it":   {hold.Ageing, time.Time{}, true, lower, true},
		"in time, but slow to stop":   {hold.Ageing, at(100), false, hold.Pledge{EndsBy: at(1)}, false},
		"lower, but slow to stop":     {hold.Ageing, time.Time{}, true, hold.Pledge{}, false},
		"the room is not held to age": {hold.Gathering, at(100), true, endsBy(1), false},
	} {
		terms := &hold.Terms{Evicts: rights.ByPriority{Preempts: tc.preempts, Priority: 5}}
		h := &hold.Hold{Owner: holder, Purpose: tc.purpose, Key: order.Key{Priority: 5}, From: tc.from, Until: at(1000), Terms: terms}
		blocking, lent := only(h).Against(hold.Claimant{Pledge: tc.pledge})
		if len(blocking)+len(lent) != 1 || (len(lent) == 1) != tc.lent {
			t.Errorf("%s: %d holds block and %d are lent, want lent: %t", name, len(blocking), len(lent), tc.lent)
		}
	}
}

func TestWhoGoesBeforeTheHolderBorrowsNothing(t *testing.T) {
	holds := only(&hold.Hold{Owner: holder, Purpose: hold.Ageing, From: at(100), Until: at(1000), Terms: &hold.Terms{}})
	blocking, lent := holds.AgainstOn("n", hold.Claimant{Key: order.Key{Priority: 1}, Pledge: hold.Pledge{StopsQuickly: true, EndsBy: at(1)}})
	if len(blocking)+len(lent) > 0 {
		t.Errorf("%d holds block and %d are lent, want none", len(blocking), len(lent))
	}
}

func TestPlainPodPledgesItsLimitAndAGracePeriodOfUpToFiveMinutes(t *testing.T) {
	for grace, quick := range map[int64]bool{0: true, 300: true, 301: false} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{ActiveDeadlineSeconds: new(int64(60)), TerminationGracePeriodSeconds: &grace, Priority: new(int32(3))}}
		if got, want := hold.PledgeOf(pod, at(10)), (hold.Pledge{StopsQuickly: quick, EndsBy: at(70).Add(time.Duration(grace) * time.Second), MadeAt: at(10), TopPriority: 3}); got != want {
			t.Errorf("grace period %d: got %+v, want %+v", grace, got, want)
		}
	}
}
