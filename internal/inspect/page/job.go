package page

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// jobStory is the view of one job. It is zero if there is no such job.
type jobStory struct {
	jobRow
	view.Story
	Details []detail
	// InTheWay has the jobs that have or hold its room, and Strangers counts those that the reader cannot see.
	InTheWay  []jobRow
	Strangers int64
	// Runs has the latest first.
	Runs []runRow
	// Racks has the first of the nodes on which it runs or holds room, and MoreNodes counts the rest.
	Racks     []rackCard
	MoreNodes int64
	Legend    legend
}

// detail is an entry of a list of properties.
type detail struct{ Name, Value string }

type runRow struct {
	Queued, Waited, Started, Ran, Devices string
	Outcome, Message                      string
	// For names the job for which it was evicted, and ForLink leads there if the reader can see it.
	For, ForLink string
}

func jobOf(s *snapshot, a address) jobStory {
	job := s.Job(types.UID(a.get("uid")))
	if job == nil {
		return jobStory{}
	}
	story := jobStory{jobRow: rowOf(s, job), Story: s.Explain(job), Details: detailsOf(job)}
	for _, other := range job.BlockedBy {
		blocker := s.Job(other.UID)
		if blocker == nil {
			story.Strangers++
		} else if !slices.ContainsFunc(story.InTheWay, func(row jobRow) bool { return row.UID == blocker.Object.UID }) {
			story.InTheWay = append(story.InTheWay, rowOf(s, blocker))
		}
	}
	for _, run := range slices.Backward(job.Runs) {
		story.Runs = append(story.Runs, runRowOf(s, job, run))
	}
	if kinds := view.MostFirst(job.Devices); s.nodesRead && job.IsActive() && len(kinds) > 0 {
		story.addNodes(s, s.rackMap(kinds[0]))
	}
	return story
}

func detailsOf(job *view.Job) []detail {
	priority := ""
	if job.Priority != nil {
		priority = strconv.Itoa(int(*job.Priority))
	}
	return withValues(
		detail{"Namespace", job.Namespace},
		detail{"Team", job.Team},
		detail{"User", job.User},
		detail{"Pods", number(int64(job.Pods))},
		detail{"Devices", view.Devices(job.Devices)},
		detail{"Limit", view.Limit(job.LimitSeconds)},
		detail{"Priority", priority},
		detail{"Guarantee", string(job.Guarantee)},
		detail{job.Object.Kind, job.Object.Name},
	)
}

func withValues(details ...detail) []detail {
	return slices.DeleteFunc(details, func(d detail) bool { return d.Value == "" })
}

func runRowOf(s *snapshot, job *view.Job, run view.Run) runRow {
	row := runRow{Queued: view.Clock(run.Queued, s.Now), Devices: view.ShortDevices(run.Devices), Outcome: string(run.Reason), Message: run.Message}
	if run.Ended.IsZero() {
		run.Ended = s.Now
		row.Outcome = string(job.State)
	}
	row.Waited = view.Span(run.Waited())
	if !run.Started.IsZero() {
		row.Started = view.Clock(run.Started, s.Now)
		row.Ran = view.Span(run.Ran())
	}
	if other := run.EvictedFor; other != nil {
		row.For = other.Describe(job.Namespace)
		if s.Job(other.UID) != nil {
			row.ForLink = jobLink(other.UID)
		}
	}
	return row
}

func (j *jobStory) addNodes(s *snapshot, m *view.RackMap) {
	isOwn := func(use view.Use) bool { return use.UID == j.UID }
	racks := keepNodes(m.Racks, func(node *view.NodeUse) bool {
		return slices.ContainsFunc(node.UsedBy, isOwn) || slices.ContainsFunc(node.HeldFor, isOwn)
	})
	shown, pages := pagedNodes(racks, at("job"))
	p := newPainter(s, m, isOwn)
	j.Racks = p.cards(shown)
	j.MoreNodes = pages.Total - pages.Last
	j.Legend = legend{Marks: p.marks()}
}
