package page

import (
	"cmp"
	"slices"
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const day = 24 * time.Hour

// timeRange reaches equally far into the past and the future, and has a tick at each step.
type timeRange struct {
	name        string
	reach, step time.Duration
}

var (
	timeRanges   = []timeRange{{"10m", 10 * time.Minute, 2 * time.Minute}, {"1h", time.Hour, 15 * time.Minute}, defaultRange, {"2d", 2 * day, 12 * time.Hour}, {"7d", 7 * day, 2 * day}}
	defaultRange = timeRange{"12h", 12 * time.Hour, 3 * time.Hour}
)

type timeline struct {
	Filter jobFilter
	Ranges []choice
	Ticks  []tick
	// Windows are the reservations.
	Windows []window
	Lanes   []lane
	Pager   pager
}

type tick struct {
	X     percent
	Label string
}

type window struct {
	stretch
	Name, Nodes   string
	IsMaintenance bool
}

// lane is the runs of one job.
type lane struct {
	jobRow
	Stretches []stretch
	Points    []stretch
}

// stretch is a span or a moment on the timeline. Kind is a class of the style sheet.
type stretch struct {
	Kind, Summary string
	X, Width      percent
}

// axis is the time that the timeline shows.
type axis struct{ from, now, to time.Time }

func timelineOf(s *snapshot, a address) timeline {
	chosen := defaultRange
	if i := slices.IndexFunc(timeRanges, func(r timeRange) bool { return r.name == a.get("range") }); i >= 0 {
		chosen = timeRanges[i]
	}
	x := axis{from: s.Now.Add(-chosen.reach), now: s.Now, to: s.Now.Add(chosen.reach)}
	jobs, form := filterJobs(s, a)
	t := timeline{Filter: form, Ticks: x.ticks(chosen.step)}
	for _, r := range timeRanges {
		t.Ranges = append(t.Ranges, choice{Label: "±" + r.name, Value: r.name, Chosen: r == chosen})
	}
	for _, r := range s.Status().Reservations {
		for _, span := range x.span("window", r.Start.Time, cmp.Or(gang.TimeOf(r.End), x.to), s.DescribeReservation(r)) {
			t.Windows = append(t.Windows, window{span, cmp.Or(r.Name, "Reservation"), gang.Counted(int(r.Nodes), "node"), r.Name != ""})
		}
	}
	jobs, t.Pager = paged(slices.DeleteFunc(jobs, func(job *view.Job) bool { return !x.shows(job) }), rowsPerPage, a)
	for _, job := range jobs {
		t.Lanes = append(t.Lanes, x.laneOf(rowOf(s, job), job))
	}
	return t
}

func (x axis) shows(job *view.Job) bool {
	last := job.LastRun()
	return job.IsActive() || last != nil && (last.Ended.IsZero() || last.Ended.After(x.from))
}

func (x axis) place(t time.Time) percent {
	return min(max(share(int64(t.Sub(x.from)), int64(x.to.Sub(x.from))), 0), 100)
}

// ticks fall on round times of the reader's zone. Those near the ends have no room for a label.
func (x axis) ticks(step time.Duration) (ticks []tick) {
	const margin = 4
	year, month, date := x.from.Date()
	for minutes := 0; ; minutes += int(step.Minutes()) {
		t := time.Date(year, month, date, 0, minutes, 0, 0, x.from.Location())
		place := x.place(t)
		switch {
		case place > 100-margin:
			return ticks
		case place < margin:
		case t.Hour() == 0 && t.Minute() == 0:
			ticks = append(ticks, tick{place, t.Format("Jan 2")})
		default:
			ticks = append(ticks, tick{place, t.Format("15:04")})
		}
	}
}

// span returns what shows of the time from begin to end, if any does. The shortest is still wide enough to see.
func (x axis) span(kind string, begin, end time.Time, summary string) []stretch {
	const thinnest = 0.15
	if end.Before(x.from) || begin.After(x.to) || end.Before(begin) {
		return nil
	}
	return []stretch{{Kind: kind, Summary: summary, X: x.place(begin), Width: max(x.place(end)-x.place(begin), thinnest)}}
}

func (x axis) laneOf(row jobRow, job *view.Job) lane {
	l := lane{jobRow: row}
	for _, run := range job.Runs {
		x.addRun(&l, run)
	}
	switch {
	case job.State == view.Running && job.EndsBy.IsZero():
		l.Stretches = append(l.Stretches, x.span("endless", x.now, x.to, "has no known end")...)
	case job.State == view.Running:
		l.Stretches = append(l.Stretches, x.span("ahead", x.now, job.EndsBy, "ends by "+view.Moment(job.EndsBy, x.now))...)
	case job.State == view.Waiting && job.LatestStart.After(x.now):
		start := job.LatestStart
		summary := "starts by " + view.Moment(start, x.now)
		l.Stretches = append(l.Stretches, x.span("wait", x.now, start, summary)...)
		if job.LimitSeconds > 0 {
			l.Stretches = append(l.Stretches, x.span("ahead", start, start.Add(view.Seconds(job.LimitSeconds)), "then runs for at most "+row.Limit)...)
		}
		l.Points = append(l.Points, x.span("start", start, start, summary)...)
	}
	return l
}

func (x axis) addRun(l *lane, run view.Run) {
	outcome := ""
	if run.Reason != "" {
		outcome = ": " + string(run.Reason)
	}
	run.Ended = cmp.Or(run.Ended, x.now)
	if run.Waited() > 0 {
		l.Stretches = append(l.Stretches, x.span("wait", run.Queued, cmp.Or(run.Started, run.Ended), "waited for "+view.Span(run.Waited()))...)
	}
	if !run.Started.IsZero() {
		summary := "ran for " + view.Span(run.Ran()) + " from " + view.Clock(run.Started, x.now) + outcome
		l.Stretches = append(l.Stretches, x.span("run", run.Started, run.Ended, summary)...)
	}
	if run.Reason != "" && run.Reason != schedulingv1alpha1.RunSucceeded {
		l.Points = append(l.Points, x.span("cut", run.Ended, run.Ended, "ended at "+view.Clock(run.Ended, x.now)+outcome)...)
	}
}
