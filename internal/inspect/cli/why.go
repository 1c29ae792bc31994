package cli

import (
	"github.com/spf13/cobra"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// storiesTold is how many jobs of one workload the default format tells about.
const storiesTold = 3

// answer is what `why` says about one job. Job is nil for a workload that has none.
type answer struct {
	view.Story
	Job *view.Job `json:"job,omitempty"`
}

func (p *plugin) why() *cobra.Command {
	var asked target
	command := &cobra.Command{
		Use:               "why (TYPE/NAME | TYPE NAME | NAME)",
		Short:             "Say why a job waits or has stopped, and what you can do about it",
		Example:           "  kubectl lockstep why job/train\n  kubectl lockstep why pod/train-0-x7k2p -n vision",
		Args:              asked.parse,
		ValidArgsFunction: p.completeJobs(func(*view.Job) bool { return true }),
	}
	return p.attach(command, listing{
		// The other namespaces have the names of the jobs in the way.
		needs:   func(format) cluster.Needs { return cluster.Needs{Jobs: true, AllNamespaces: true} },
		formats: usualFormats,
		print: func(c *view.Cluster, o *output) error {
			found, err := p.find(command.Context(), c, asked, o.namespace, o.allNamespaces)
			if err != nil {
				return err
			}
			return printAnswers(answersFor(c, found), o)
		},
	})
}

func answersFor(c *view.Cluster, found match) (answers []answer) {
	if len(found.jobs) == 0 {
		return []answer{{Story: found.without}}
	}
	for _, job := range found.jobs {
		story := c.Explain(job)
		if found.member != nil {
			story = c.ExplainMember(found.member, job)
		}
		answers = append(answers, answer{Story: story, Job: job})
	}
	return answers
}

func printAnswers(answers []answer, o *output) error {
	if !o.isTable() {
		return encodeList(o, answers)
	}
	for i, a := range answers {
		if i > 0 {
			o.blankLine()
		}
		if i == storiesTold && o.format == formatDefault {
			o.sentence("", "-o wide tells about the other "+number(len(answers)-i)+".")
			break
		}
		if o.allNamespaces && a.Job != nil {
			o.sentence("", "In namespace "+a.Job.Namespace+":")
		}
		o.sentence("", a.Facts[0])
		for _, fact := range a.Facts[1:] {
			o.sentence("  - ", fact)
		}
		if len(a.Advice) > 0 {
			o.sentence("", "What you can do:")
		}
		for _, advice := range a.Advice {
			o.sentence("  - ", advice)
		}
	}
	return nil
}
