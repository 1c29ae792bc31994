package placement

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const (
	// holdAhead is how long before the end of a maintenance a gang that waits for it begins to hold room. Only jobs
	// with a limit can borrow that room, so the other nodes that it needs must not be held for all of a distant window.
	holdAhead = 24 * time.Hour
	// mostLeaps bounds how often a gang looks past all the reservations that are in its way, only to meet further ones.
	mostLeaps = 3
)

// foresight finds the end of a reservation from which a gang has room in sight.
type foresight struct {
	planner *Planner
	request *plan.Request
	// blockers are the reservations that have been in the gang's way so far.
	blockers []*calendar.Reservation
}

// opening is a plan for a start at the end of some reservation.
type opening struct {
	at       time.Time
	decision *plan.Decision
	// stay is the one that the decision is for.
	stay calendar.Stay
}

func (o *opening) hasRoomInSight() bool {
	d := o.decision
	return !d.Hopeless() && !d.NoRoomInSight && d.TooLateAt.IsZero()
}

// foresee plans the gang from the first end of one of its blockers at which it has room in sight, beginning with firstEnd.
// It also returns the reservation that ends then. Both are nil if there is no room, or if the gang neither ages nor is to be told whom it waits for.
func (p *Planner) foresee(ctx context.Context, request *plan.Request, firstEnd time.Time, blockers []*calendar.Reservation) (*plan.Decision, *calendar.Reservation, error) {
	if firstEnd.IsZero() || (!request.Ages && !request.Forecast) {
		return nil, nil, nil
	}
	f := &foresight{planner: p, request: request, blockers: blockers}
	found, err := f.search(ctx, firstEnd)
	if found == nil || err != nil {
		return nil, nil, err
	}
	endsThen := func(r *calendar.Reservation) bool { return r.End.Equal(found.at) }
	return found.decision, f.blockers[slices.IndexFunc(f.blockers, endsThen)], nil
}

// search returns nil if it finds no opening with room in sight. After each that has none, it leaps to the last end of those in the way then.
func (f *foresight) search(ctx context.Context, firstEnd time.Time) (*opening, error) {
	tried, err := f.planFrom(ctx, firstEnd)
	if err != nil || tried.hasRoomInSight() {
		return tried, err
	}
	for range mostLeaps {
		next := f.planner.blockersOf(tried.stay, visitorsOf(f.request), nil)
		f.blockers = slices.Concat(f.blockers, next)
		_, lastEnd := endsOf(next)
		if lastEnd.IsZero() {
			break
		}
		later, err := f.planFrom(ctx, lastEnd)
		if err != nil {
			return nil, err
		}
		if later.hasRoomInSight() {
			return f.bringForward(ctx, tried.at, later)
		}
		tried = later
	}
	return nil, nil
}

// bringForward bisects the ends that a leap has passed over. The gang may not need the nodes that open last.
func (f *foresight) bringForward(ctx context.Context, tooEarly time.Time, best *opening) (*opening, error) {
	ends := endsBetween(f.blockers, tooEarly, best.at)
	for len(ends) > 0 {
		middle := len(ends) / 2
		sooner, err := f.planFrom(ctx, ends[middle])
		if err != nil {
			return nil, err
		}
		if sooner.hasRoomInSight() {
			best = sooner
			ends = ends[:middle]
		} else {
			ends = ends[middle+1:]
		}
	}
	return best, nil
}

// planFrom plans the gang for a start at the given time, and lets it hold room for that if the time is near.
func (f *foresight) planFrom(ctx context.Context, at time.Time) (*opening, error) {
	later := deferred(f.request)
	later.Stay = f.request.Stay.At(at)
	// The room that it has retained will not be held for that long.
	later.Stay.Retained = nil
	later.Forecast = true
	holdsFrom := at.Add(-holdAhead)
	// A hold would keep a namespace from the nodes that are reserved for it.
	takesFromOwner := func(r *calendar.Reservation) bool { return r.HasEnded(at) && !r.IsMaintenance() }
	mayHold := f.request.Ages && !slices.ContainsFunc(f.blockers, takesFromOwner)
	later.Ages = mayHold && !f.request.Now.Before(holdsFrom)
	d, stay, err := f.decideAfterMaintenance(ctx, later)
	if err != nil {
		return nil, err
	}
	if mayHold && !later.Ages {
		d.RetryAt = gang.Earliest(d.RetryAt, holdsFrom)
	}
	return &opening{at: at, decision: d, stay: stay}, nil
}

// decideAfterMaintenance is for a deferred request. It counts on the nodes being back in service whose maintenance has ended by then.
func (f *foresight) decideAfterMaintenance(ctx context.Context, request plan.Request) (*plan.Decision, calendar.Stay, error) {
	t := trial.New(ctx, f.planner.cluster)
	defer t.Rollback(t.Checkpoint())
	returnToService(t, func(node *corev1.Node) bool {
		return slices.ContainsFunc(f.blockers, func(r *calendar.Reservation) bool {
			return r.IsMaintenance() && r.HasEnded(request.Stay.From) && r.Selector.Matches(labels.Set(node.Labels))
		})
	})
	return f.planner.decideInTime(ctx, request)
}

// endsOf returns the first and the last end of some reservations. Both are zero if none has one.
func endsOf(reservations []*calendar.Reservation) (first, last time.Time) {
	for _, r := range reservations {
		first = gang.Earliest(first, r.End)
		last = gang.Latest(last, r.End)
	}
	return first, last
}

// endsBetween returns the ends of some reservations that lie strictly between two times, in order and each once.
func endsBetween(reservations []*calendar.Reservation, after, before time.Time) (ends []time.Time) {
	for _, r := range reservations {
		if r.End.After(after) && r.End.Before(before) {
			ends = append(ends, r.End)
		}
	}
	slices.SortFunc(ends, time.Time.Compare)
	return slices.CompactFunc(ends, time.Time.Equal)
}

// deferred returns a request by which the gang neither starts, nor evicts, nor holds free room.
func deferred(request *plan.Request) plan.Request {
	later := *request
	later.Deferred = true
	later.Gathers = false
	later.AddedAfter = time.Time{}
	later.Weakest = nil
	return later
}
