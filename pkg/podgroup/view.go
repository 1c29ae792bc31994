package podgroup

import (
	"time"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// view is one gang at one moment. Everything that the controller writes or deletes follows from it alone.
type view struct {
	gang.Gang
	groups []*groupView
	quorum gang.Quorum
	// gangGroup is nil for a PodGroup on its own.
	gangGroup *lockstepv1alpha1.GangGroup
	// scheduler is what the scheduler has stored about the gang. It is zero if that is nothing.
	scheduler schedulingv1alpha1.SchedulerStatus
	// quota, unless empty, says which ResourceQuota refuses the missing members.
	quota string
	// maxHold bounds how long DeleteGroup waits for a replacement to become possible.
	maxHold time.Duration
}

type groupView struct {
	gang.Group
	gang.GroupQuorum
	history
	podGroup *schedulingv1alpha1.PodGroup
	// template is the name of its GangTemplate, or "".
	template string
	// outages says what is wrong with those of its members' nodes that cannot run pods.
	outages map[string]string
}

// count returns the number of the run's members that are in any of the states.
func (g *groupView) count(states ...gang.PodState) int { return g.Members.Count(states...) }

// countWhere returns the number of the run's members that match and are not being deleted.
func (g *groupView) countWhere(match func(*gang.Member) bool) (n int) {
	for m := range g.Members.Current() {
		if m.State != gang.Terminating && match(m) {
			n++
		}
	}
	return n
}

// foreign counts the members that name another scheduler, bound or not.
func (g *groupView) foreign() int { return g.countWhere(func(m *gang.Member) bool { return !m.Ours }) }

func (v *view) foreign() (n int) {
	for _, group := range v.groups {
		n += group.foreign()
	}
	return n
}
