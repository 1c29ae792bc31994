package view

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// order sorts the jobs. The Overview has the exact order of the front of the line. Behind that, a gang's status has only a rounded position.
func (c *Cluster) order() {
	front := map[types.UID]int{}
	if overview := c.objects.Overview; overview != nil {
		for i, uid := range overview.Status.Line.Front {
			front[uid] = i
		}
	}
	placeAtFront := func(job *Job) int {
		if place, found := front[job.Object.UID]; found {
			return place
		}
		return math.MaxInt
	}
	slices.SortFunc(c.Jobs, func(a, b *Job) int {
		order := cmp.Compare(section(a), section(b))
		switch {
		case order != 0:
			return order
		case a.State == Waiting:
			order = cmp.Or(cmp.Compare(placeAtFront(a), placeAtFront(b)), behindTheFront(a, b))
		case a.State == Running:
			order = a.Since.Compare(b.Since)
		default:
			order = b.Since.Compare(a.Since)
		}
		if order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Part, b.Part), cmp.Compare(a.Object.UID, b.Object.UID))
	})
}

func section(job *Job) int {
	switch job.State {
	case Running:
		return 0
	case Waiting:
		return 1
	default:
		return 2
	}
}

func behindTheFront(a, b *Job) int {
	return cmp.Or(
		cmp.Compare(positionOrLast(a), positionOrLast(b)),
		cmp.Compare(standing(a), standing(b)),
		cmp.Compare(ptr.Deref(b.Priority, 0), ptr.Deref(a.Priority, 0)),
		a.Since.Compare(b.Since),
	)
}

// positionOrLast puts plain pods after the gangs that have a position, and the gangs that are in no line after those.
func positionOrLast(job *Job) int32 {
	switch {
	case job.Position > 0:
		return job.Position
	case job.IsPlainPod():
		return math.MaxInt32 - 1
	}
	return math.MaxInt32
}

func standing(job *Job) int {
	if job.Guarantee == schedulingv1alpha1.GuaranteeWithin {
		return 0
	}
	return 1
}

// Queue returns the jobs that run, and then those that wait.
func (c *Cluster) Queue() []*Job {
	end := slices.IndexFunc(c.Jobs, func(job *Job) bool { return !job.IsActive() })
	if end < 0 {
		return c.Jobs
	}
	return c.Jobs[:end]
}

// EndedRun is a run with the job that it belongs to.
type EndedRun struct {
	Namespace string `json:"namespace"`
	// Title is as in [Job.Title].
	Title  string `json:"title"`
	Object Object `json:"object"`
	Team   string `json:"team,omitempty"`
	Run
}

// History returns the runs that have ended, the latest last.
func (c *Cluster) History() (runs []EndedRun) {
	for _, job := range c.Jobs {
		for _, run := range job.Runs {
			if !run.Ended.IsZero() {
				runs = append(runs, EndedRun{Namespace: job.Namespace, Title: job.Title(), Object: job.Object, Team: job.Team, Run: run})
			}
		}
	}
	slices.SortStableFunc(runs, func(a, b EndedRun) int { return a.Ended.Compare(b.Ended) })
	return runs
}
