package queue

import (
	"testing"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

func TestAgeOverASuspension(t *testing.T) {
	arrival := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	const waited = 30 * time.Minute
	for name, c := range map[string]struct {
		started, handWritten bool
		away, want           time.Duration
	}{
		"a short suspension counts":    {away: time.Minute, want: waited + time.Minute},
		"only the first hour does":     {away: 48 * time.Hour, want: waited + time.Hour},
		"forgotten after a week":       {away: 8 * 24 * time.Hour},
		"a gang that had started":      {away: time.Minute, started: true},
		"a group that its user writes": {away: time.Minute, handWritten: true},
	} {
		t.Run(name, func(t *testing.T) {
			createdAt := func(created time.Time) *entry {
				root := &gang.Spec{Ref: gang.Ref{Namespace: "team", Name: "train"}, Created: created, MinMember: 1}
				return &entry{Gang: gang.New(&gang.Definition{Root: root, FollowsWorkload: !c.handWritten}, func(gang.Ref) *gang.Members { return &gang.Members{} })}
			}
			var former formerAges
			before := createdAt(arrival)
			before.history.age.forNewRun(nil, arrival)
			if c.started {
				before.history.age.noteRelease(nil, true, time.Time{})
			}
			former.remember(before, arrival.Add(waited))

			resumed := arrival.Add(waited + c.away)
			after := createdAt(resumed)
			former.passOn(after)
			// The second time is for a gang that is summed up again.
			for range 2 {
				if got := resumed.Sub(after.history.age.forNewRun(nil, resumed)); got != c.want {
					t.Errorf("the gang's age is %v, want %v", got, c.want)
				}
			}
		})
	}
}
