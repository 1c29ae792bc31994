package queue

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// mostRunsAtLimit is how many runs in a row may end at their Team's limit. A Job gives up after as many by default, but
// some operators, and a Job whose policy ignores the failure, would try again for ever.
const mostRunsAtLimit = 7

// startSkew is how far apart the kubelets may have started the members of a gang, and so may end them.
const startSkew = time.Minute

// RunsAtLimit counts the runs of one job that have ended at their Team's limit.
type RunsAtLimit struct {
	// Owner tells the job from the next one under the same groups.
	Owner types.UID
	Count int
}

// note is for a member that has reached its limit. pod is its last version that ran. Only the first of a run counts.
func (r *RunsAtLimit) note(e *entry, m *member, pod *corev1.Pod) {
	if e.history.restart.outOfTime || e.Independent || !gang.HasTeamLimit(m.limit.Applied(pod)) {
		return
	}
	if owner := ownerOf(e, m); owner != r.Owner && !e.hasMemberOf(r.Owner) {
		*r = RunsAtLimit{Owner: owner}
	}
	if r.Owner != "" {
		r.Count++
	}
}

// ownerOf returns the UID of the job that a member is of, or "". Groups that are made from a workload are for
// that one alone, though its pods may have new controllers after each restart.
func ownerOf(e *entry, m *member) types.UID {
	if e.FollowsWorkload {
		return e.Root.UID
	}
	return m.counted().Controller
}

// hasMemberOf reports whether one of the gang's members that waits or runs is of that job. It is false for an empty UID.
func (e *entry) hasMemberOf(owner types.UID) bool {
	for m := range e.all {
		isLive := m.pending() || m.onNode()
		if isLive && owner != "" && ownerOf(e, m) == owner {
			return true
		}
	}
	return false
}

// limitsOf returns what a Team imposes on the members that a gang asks for under root.
func limitsOf(e *entry, team runlimit.Team, root *plan.Part) runlimit.Run {
	var pending, running []*corev1.Pod
	joinsTeamLimit := false
	for m := range e.all {
		switch {
		case m.pending():
			pending = append(pending, m.pod)
		case m.onNode():
			pod := m.limit.Applied(m.pod)
			running = append(running, pod)
			joinsTeamLimit = joinsTeamLimit || gang.HasTeamLimit(pod)
		}
	}
	switch {
	case team == (runlimit.Team{}) && !joinsTeamLimit:
		return runlimit.Run{}
	case len(running) == 0, e.Independent:
		var toCome []*corev1.Pod
		for _, leaf := range root.Leaves() {
			if leaf.Placeholders.Count > 0 {
				toCome = append(toCome, leaf.Placeholders.Sample.Pod)
			}
		}
		return team.NewRun(pending, toCome)
	case !e.repairing() && followsSuccess(e, pending):
		return team.Staggered(pending, running)
	}
	return team.Joining(pending, running, e.latestStart())
}

// followsSuccess reports whether the pending members come after some that have succeeded, as a Job's later pods do.
func followsSuccess(e *entry, pending []*corev1.Pod) bool {
	controllers := sets.New[types.UID]()
	for i, g := range e.groups {
		if e.Groups[i].Life == gang.Batch && g.counts.Run().CleanedUp > 0 {
			return true
		}
		for m := range g.counts.Current() {
			if m.State == gang.Succeeded {
				controllers.Insert(m.Controller)
			}
		}
	}
	return slices.ContainsFunc(pending, func(pod *corev1.Pod) bool {
		controller := metav1.GetControllerOfNoCopy(pod)
		return controller != nil && controllers.Has(controller.UID)
	})
}

// latestStart stands for the start of the members whose bind has yet to show.
func (e *entry) latestStart() (latest time.Time) {
	for m := range e.all {
		latest = gang.Latest(latest, m.releasedAt)
	}
	return gang.Latest(latest, e.began())
}

// limitObstacle says why its Team's limit keeps a gang from starting any member, or is zero.
func limitObstacle(e *entry, now time.Time) gang.Diagnosis {
	runs := e.history.runsAtLimit
	soon := now
	if e.history.restart.outOfTime {
		soon = now.Add(startSkew)
	}
	hasGivenUp := runs.Count >= mostRunsAtLimit && e.summary.limits != (runlimit.Run{})
	var message string
	switch {
	case e.summary.limits.IsOver(soon):
		message = "its run has reached the limit that its Team sets; it can start again once all its members have stopped"
	case hasGivenUp && !e.Running() && e.summary.key.Promoted == 0 && e.hasMemberOf(runs.Owner):
		message = fmt.Sprintf("%d runs in a row have ended at the limit that its Team sets, so it is not started again; submit it anew, or have it promoted", runs.Count)
	default:
		return gang.Diagnosis{}
	}
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonRunLimitReached, Message: message}
}
