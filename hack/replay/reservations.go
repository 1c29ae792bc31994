package main

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
)

// reservation is a NodeReservation on the trace's clock.
type reservation struct {
	// Reservation is what the scheduler is told.
	*calendar.Reservation
	// announced is not before the first submission. end is never for a reservation that has none.
	announced, start, end seconds
	// nodes is filled in once the cluster is built.
	nodes sets.Set[string]
}

// setReservations puts the objects on the trace's clock. Some of them must come within its time.
func (t *trace) setReservations(objects []*lockstepv1alpha1.NodeReservation) error {
	horizon := t.horizon()
	for _, object := range objects {
		if r := t.onClock(object); r.end > r.announced && max(r.announced, r.start-seconds(r.Drain/time.Second)) <= horizon {
			t.reservations = append(t.reservations, r)
		} else {
			t.unusedReservations = append(t.unusedReservations, object.Name)
		}
	}
	if len(t.reservations) == 0 {
		return fmt.Errorf("no NodeReservation is in force between the submission of the first job, at %s, and the latest end of one, at %s; "+
			"give the time of the first submission with -start, and check metadata.creationTimestamp", t.dateOf(0), t.dateOf(horizon))
	}
	return nil
}

func (t trace) onClock(object *lockstepv1alpha1.NodeReservation) reservation {
	at := func(moment time.Time) seconds { return seconds(moment.Unix() - t.began) }
	r := reservation{Reservation: calendar.ReservationOf(object), start: at(object.Spec.Start.Time), end: never}
	r.Start = r.start.time()
	if !r.End.IsZero() {
		r.end = at(r.End)
		r.End = r.end.time()
	}
	if created := object.CreationTimestamp; !created.IsZero() {
		r.announced = max(at(created.Time), 0)
	}
	return r
}

// horizon returns when the last job would reach its limit, or else its end, if none had to wait.
func (t trace) horizon() (last seconds) {
	for _, j := range t.jobs {
		last = max(last, j.submit+max(j.longestRun(), j.runTime()))
	}
	return last
}

// cordonTime returns the last moment at which a cordon is sure to keep off all jobs that could still run at the
// start. That is the longest limit of any job before it, and no earlier than the announcement.
func (t trace) cordonTime(r reservation) seconds {
	var longest seconds
	for _, j := range t.jobs {
		if j.longestRun() == noLimit {
			return r.announced
		}
		longest = max(longest, j.longestRun())
	}
	return max(r.start-longest, r.announced)
}

// dateOf writes a moment of the trace as the reservations' file would.
func (t trace) dateOf(s seconds) string { return dateText(time.Unix(t.began+int64(s), 0)) }

func dateText(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }

// realTimes replaces the starts and ends that the scheduler knows with those in the file.
func (t trace) realTimes() *strings.Replacer {
	var pairs []string
	for _, r := range t.reservations {
		pairs = append(pairs, dateText(r.Start), t.dateOf(r.start))
		if r.end != never {
			pairs = append(pairs, dateText(r.End), t.dateOf(r.end))
		}
	}
	return strings.NewReplacer(pairs...)
}
