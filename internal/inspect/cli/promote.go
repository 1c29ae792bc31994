package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

func (p *plugin) promote() *cobra.Command {
	var asked target
	var undo bool
	command := &cobra.Command{
		Use:   "promote (TYPE/NAME | TYPE NAME | NAME)",
		Short: "Move a waiting gang to the front of the line",
		Long: "Give a waiting gang the first turn of its priority. It evicts nobody for that, and passes no guarantee or higher priority.\n" +
			"This takes the right to patch a group's status, which the roles edit and admin do not have.",
		Example:           "  kubectl lockstep promote job/train -n vision",
		Args:              asked.parse,
		ValidArgsFunction: p.completeJobs(isPromotable),
		RunE:              func(command *cobra.Command, _ []string) error { return p.runPromote(command.Context(), asked, undo) },
	}
	command.Flags().BoolVar(&undo, "undo", false, "Take the promotion back")
	return command
}

// isPromotable is also true of a gang that runs, and waits for room to grow or for a replacement.
func isPromotable(job *view.Job) bool {
	return !job.IsPlainPod() && (job.State == view.Waiting || job.Position > 0)
}

func (p *plugin) runPromote(ctx context.Context, asked target, undo bool) error {
	reader, namespace, err := p.connect()
	if err != nil {
		return err
	}
	objects, err := reader.Read(ctx, cluster.Needs{Jobs: true, Namespace: namespace})
	if err != nil {
		return err
	}
	c := view.New(objects, time.Now())
	found, err := p.find(ctx, c, asked, namespace, false)
	if err != nil {
		return err
	}
	job, err := theWaitingGang(asked, found.jobs)
	if err != nil {
		return err
	}
	outcome := "promoted"
	if undo {
		if len(job.PromotedGroups) == 0 {
			return fmt.Errorf("%s has not been promoted", job.Title())
		}
		outcome = "is no longer promoted"
		err = reader.Demote(ctx, job)
	} else {
		// A promotion from before the wait does not count, and the caller's clock may be slow.
		err = reader.Promote(ctx, job, gang.Latest(c.Now, job.Since))
	}
	if err != nil {
		return err
	}
	out := &output{}
	out.sentence("", job.Title()+" "+outcome)
	return p.write(out)
}

func theWaitingGang(asked target, jobs []*view.Job) (*view.Job, error) {
	var waiting []*view.Job
	var titles []string
	for _, job := range jobs {
		if isPromotable(job) {
			waiting = append(waiting, job)
			titles = append(titles, job.Title())
		}
	}
	switch {
	case len(waiting) == 1:
		return waiting[0], nil
	case len(waiting) > 1:
		return nil, fmt.Errorf("%s has %d gangs that wait: name one, such as %s", asked, len(waiting), titles[0])
	case len(jobs) == 0:
		return nil, fmt.Errorf("%s has no gang that waits", asked)
	case jobs[0].IsPlainPod():
		return nil, fmt.Errorf("%s is no gang, and a plain pod cannot be promoted", asked)
	}
	return nil, fmt.Errorf("%s does not wait: its state is %s", jobs[0].Title(), jobs[0].State)
}
