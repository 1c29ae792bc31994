package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

func (p *plugin) queue() *cobra.Command {
	return p.attach(&cobra.Command{
		Use:   "queue",
		Short: "List what runs, and what waits in the order of the line",
		Long: "List the gangs, and the plain pods with devices, that run or wait.\n\n" +
			"POS is the place among those that wait for the same nodes. TIME is how long a job has run, or waited.",
	}, listing{needs: jobsAndNames, formats: usualFormats, print: printQueue})
}

// jobsAndNames reads all namespaces for the formats that name the jobs of others.
func jobsAndNames(f format) cluster.Needs {
	return cluster.Needs{Jobs: true, AllNamespaces: f != formatDefault && f != formatCSV}
}

func printQueue(c *view.Cluster, o *output) error {
	var jobs []*view.Job
	for _, job := range c.Queue() {
		if o.covers(job.Namespace) {
			jobs = append(jobs, job)
		}
	}
	o.noteGaps(c)
	if !o.isTable() {
		return encodeList(o, jobs)
	}
	if len(jobs) == 0 {
		o.noteNothing("Nothing runs or waits")
		return nil
	}
	type row = *view.Job
	printTable(o, []column[row]{
		{title: "NAMESPACE", cell: func(j row) string { return j.Namespace }, hidden: !o.allNamespaces, elastic: true},
		{title: "NAME", cell: row.Title, elastic: true},
		{title: "TEAM", cell: func(j row) string { return j.Team }, optional: true, elastic: true},
		{title: "USER", cell: func(j row) string { return j.User }, wide: true, optional: true},
		{title: "STATE", cell: stateOf, elastic: true},
		{title: "POS", cell: func(j row) string { return view.Place(j.Position) }},
		{title: "PODS", cell: func(j row) string { return number(j.Pods) }, wide: true},
		{title: "DEVICES", cell: func(j row) string { return devicesOf(j, o) }, elastic: true},
		{title: "TIME", cell: func(j row) string { return view.Span(c.Now.Sub(j.Since)) }},
		{title: "LIMIT", cell: func(j row) string { return view.Limit(j.LimitSeconds) }},
		{title: "LATEST START", cell: func(j row) string { return latestStartOf(j, c.Now) }},
		{title: "PRIORITY", cell: func(j row) string { return optionalNumber(j.Priority) }, wide: true},
		{title: "GUARANTEE", cell: func(j row) string { return string(j.Guarantee) }, wide: true, optional: true},
		{title: "BLOCKED BY", cell: blockersOf, wide: true, optional: true},
	}, jobs)
	return nil
}

// stateOf gives the reason in place of the state where that says more than that there is no room.
func stateOf(job *view.Job) string {
	switch {
	case job.Reason == "", job.State == view.Waiting && job.Reason == schedulingv1alpha1.ReasonUnschedulable:
		return string(job.State)
	case job.State == view.Running && job.Reason != view.ReasonGrowing && job.Reason != view.ReasonPodsLeft:
		return "Incomplete"
	}
	return job.Reason
}

// devicesOf adds what further pods wait for, as in "8 gpu +24".
func devicesOf(job *view.Job, o *output) string {
	var awaited int64
	for _, n := range job.Awaited {
		awaited += n
	}
	if awaited == 0 {
		return o.devices(job.Devices)
	}
	return cmp.Or(o.devices(job.Devices), "0") + " +" + number(awaited)
}

func latestStartOf(job *view.Job, now time.Time) string {
	if !job.LatestStart.IsZero() && job.LatestStart.Before(now) {
		return "overdue"
	}
	return clock(job.LatestStart, now)
}

// blockersOf names the first job in the way, and counts the others.
func blockersOf(job *view.Job) string {
	if len(job.BlockedBy) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(job.BlockedBy[0].Describe(job.Namespace))
	if more := len(job.BlockedBy) - 1; more > 0 {
		text.WriteString(" +" + number(more))
	}
	return text.String()
}
