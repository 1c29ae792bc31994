package page

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// rowsPerPage bounds every list.
const rowsPerPage = 100

type line struct {
	Filter jobFilter
	States []choice
	Rows   []jobRow
	Pager  pager
	// Empty is what to say if there are no rows.
	Empty string
}

// stateFilter is one choice of the line's states.
type stateFilter struct {
	value, label, empty string
	has                 func(*view.Job) bool
}

// stateFilters has the default first.
var stateFilters = []stateFilter{
	{"", "Active", "Nothing runs or waits. A job shows here once its pods have the label lockstep-scheduler.io/gang, or ask for devices.", (*view.Job).IsActive},
	{"running", "Running", "Nothing runs.", func(job *view.Job) bool { return job.State == view.Running }},
	{"waiting", "Waiting", "Nothing waits.", func(job *view.Job) bool { return job.State == view.Waiting }},
	{"stopped", "Stopped", "No job has stopped. One that has stays here for as long as its workload exists.", func(job *view.Job) bool { return !job.IsActive() }},
}

func lineOf(s *snapshot, a address) line {
	jobs, form := filterJobs(s, a)
	chosen := stateFilters[max(slices.IndexFunc(stateFilters, func(f stateFilter) bool { return f.value == a.get("state") }), 0)]
	l := line{Filter: form, Empty: chosen.empty}
	if form.IsSet {
		l.Empty = "No job in this state matches the filter."
	}
	for _, state := range stateFilters {
		var count int64
		for _, job := range jobs {
			if state.has(job) {
				count++
			}
		}
		l.States = append(l.States, choice{Label: state.label + " " + number(count), Value: state.value, Chosen: state.value == chosen.value})
	}
	jobs, l.Pager = paged(slices.DeleteFunc(jobs, func(job *view.Job) bool { return !chosen.has(job) }), rowsPerPage, a)
	for _, job := range jobs {
		l.Rows = append(l.Rows, rowOf(s, job))
	}
	return l
}

// jobRow is a job in a list.
type jobRow struct {
	UID                    types.UID
	Link, Title, Namespace string
	Owner                  string
	Colour                 colour
	State                  view.State
	Place, Devices         string
	// Time is for how long it has been in its state, and Outlook by when that will change.
	Time, Limit, Outlook string
	Notes                []string
}

func rowOf(s *snapshot, job *view.Job) jobRow {
	row := jobRow{
		UID:       job.Object.UID,
		Link:      jobLink(job.Object.UID),
		Title:     job.Title(),
		Namespace: job.Namespace,
		Owner:     job.Owner(),
		Colour:    s.colours.of(job.Owner()),
		State:     job.State,
		Place:     view.Place(job.Position),
		Devices:   view.ShortDevices(job.Devices),
		Time:      view.Span(s.Now.Sub(job.Since)),
		Limit:     view.Limit(job.LimitSeconds),
		Notes:     notesOn(job),
	}
	switch {
	case !job.IsActive():
		row.Time += " ago"
	case job.State == view.Running && job.EndsBy.After(s.Now):
		row.Outlook = "ends by " + view.Clock(job.EndsBy, s.Now)
	case job.State == view.Waiting && job.LatestStart.After(s.Now):
		row.Outlook = "starts by " + view.Clock(job.LatestStart, s.Now)
	}
	return row
}

func notesOn(job *view.Job) (notes []string) {
	switch last := job.LastRun(); {
	case job.HeldNodeCount > 0:
		notes = append(notes, "holds room")
	case job.Reason != "":
		notes = append(notes, job.Reason)
	case !job.IsActive() && last != nil && last.Reason != "" && string(last.Reason) != string(job.State):
		notes = append(notes, string(last.Reason))
	}
	if len(job.Awaited) > 0 {
		notes = append(notes, "waits for "+view.ShortDevices(job.Awaited)+" more")
	}
	if job.Promoted {
		notes = append(notes, "promoted")
	}
	if job.IsActive() && job.Guarantee == schedulingv1alpha1.GuaranteeOver {
		notes = append(notes, "over guarantee")
	}
	return notes
}
