package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

func (p *plugin) history() *cobra.Command {
	var resource string
	command := p.attach(&cobra.Command{
		Use:   "history",
		Short: "List the runs that have ended",
		Long: "List the runs that have ended, the latest last. A gang keeps its last ten for as long as its workload exists.\n\n" +
			"-o csv is a trace that `make replay` reads.",
	}, listing{
		needs:   jobsAndNames,
		formats: append(slices.Clone(usualFormats), formatCSV),
		print:   func(c *view.Cluster, o *output) error { return printHistory(c, o, resource) },
	})
	command.Flags().StringVar(&resource, "resource", "", "The kind of device that -o csv counts as GPUs; by default the first that status lists")
	return command
}

func printHistory(c *view.Cluster, o *output, resource string) error {
	runs := slices.DeleteFunc(c.History(), func(run view.EndedRun) bool { return !o.covers(run.Namespace) })
	o.noteGaps(c)
	switch {
	case o.format == formatCSV:
		return printTrace(c, o, runs, resource)
	case !o.isTable():
		return encodeList(o, runs)
	case len(runs) == 0:
		o.noteNothing("No run has ended")
		return nil
	}
	type row = view.EndedRun
	printTable(o, []column[row]{
		{title: "NAMESPACE", cell: func(r row) string { return r.Namespace }, hidden: !o.allNamespaces, elastic: true},
		{title: "NAME", cell: func(r row) string { return r.Title }, elastic: true},
		{title: "TEAM", cell: func(r row) string { return r.Team }, wide: true, optional: true},
		{title: "USER", cell: func(r row) string { return r.User }, wide: true, optional: true},
		{title: "PODS", cell: func(r row) string { return number(r.Pods) }, wide: true},
		{title: "DEVICES", cell: func(r row) string { return o.devices(r.Devices) }, elastic: true},
		{title: "WAITED", cell: func(r row) string { return view.Span(r.Waited()) }},
		{title: "RAN", cell: ran},
		{title: "LIMIT", cell: func(r row) string { return view.Limit(r.LimitSeconds) }, wide: true},
		{title: "ENDED", cell: func(r row) string { return clock(r.Ended, c.Now) }},
		{title: "RESULT", cell: func(r row) string { return string(r.Reason) }, elastic: true},
		{title: "MESSAGE", cell: func(r row) string { return r.Message }, wide: true},
	}, runs)
	return nil
}

func ran(run view.EndedRun) string {
	if run.Started.IsZero() {
		return ""
	}
	return view.Span(run.Ran())
}
