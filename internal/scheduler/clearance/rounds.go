package clearance

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
)

// budget is some writes, and some nodes to look at. A node counts once for each reservation that selects it.
type budget struct{ writes, nodes int }

var (
	// perRound bounds a round. Reservations that are new or edited get forNewSpecs of that before all others.
	perRound    = budget{writes: 50, nodes: 100_000}
	forNewSpecs = budget{writes: 40, nodes: 80_000}
)

func (b budget) reaches(limit budget) bool { return b.writes >= limit.writes || b.nodes >= limit.nodes }

// Rounds chooses the statuses to write, a bounded number at a time. Its zero value is ready for use.
type Rounds struct {
	// lastTurn has the value of turns at which each reservation was last looked at.
	lastTurn map[string]int64
	turns    int64
}

type candidate struct {
	calendar.Window
	stored   *lockstepv1alpha1.NodeReservation
	lastTurn int64
}

func (c *candidate) hasNewSpec() bool { return c.stored.Status.ObservedGeneration != c.Generation }

// Next returns copies of the reservations whose status has to be written now, with that status. Those that have not been
// looked at for the longest come first, so a write that keeps failing holds up no other. stored returns nil for one that is gone.
func (r *Rounds) Next(nodes *Nodes, windows []calendar.Window, stored func(name string) *lockstepv1alpha1.NodeReservation, now time.Time) (writes []*lockstepv1alpha1.NodeReservation) {
	candidates := r.candidates(windows, stored, now)
	r.lastTurn = make(map[string]int64, len(candidates))
	var spent budget
	look := func(c *candidate) {
		r.turns++
		r.lastTurn[c.Name] = r.turns
		spent.nodes += len(c.Nodes)
		if status := nodes.StatusOf(c.Window, now); !equality.Semantic.DeepEqual(status, c.stored.Status) {
			changed := *c.stored
			changed.Status = status
			writes = append(writes, &changed)
			spent.writes++
		}
	}
	var later []*candidate
	for _, c := range candidates {
		if c.hasNewSpec() && !spent.reaches(forNewSpecs) {
			look(c)
		} else {
			later = append(later, c)
		}
	}
	for i, c := range later {
		if i == 0 || !spent.reaches(perRound) {
			look(c)
		} else {
			r.lastTurn[c.Name] = c.lastTurn
		}
	}
	return writes
}

// candidates leaves out the reservations that say that they have ended, and those whose window is of another version.
func (r *Rounds) candidates(windows []calendar.Window, stored func(name string) *lockstepv1alpha1.NodeReservation, now time.Time) (candidates []*candidate) {
	for _, w := range windows {
		c := &candidate{Window: w, stored: stored(w.Name), lastTurn: r.lastTurn[w.Name]}
		if c.stored == nil || c.stored.UID != w.UID || c.stored.Generation != w.Generation {
			continue
		}
		isFinal := w.HasEnded(now) && c.stored.Status.Phase == lockstepv1alpha1.ReservationEnded && !c.hasNewSpec()
		if !isFinal {
			candidates = append(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(a.lastTurn, b.lastTurn) })
	return candidates
}
