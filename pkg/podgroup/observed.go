package podgroup

import (
	"slices"
	"time"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// observedGang is one gang as the controller sees it at one moment. Everything that the controller writes or deletes follows from it alone.
type observedGang struct {
	gang   gang.Gang
	groups []*observedGroup
	quorum gang.Quorum
	// gangGroup is nil for a PodGroup on its own.
	gangGroup *lockstepv1alpha1.GangGroup
	// scheduler is what the scheduler has stored about the gang. It is zero if that is nothing.
	scheduler schedulingv1alpha1.SchedulerStatus
	// maxHold bounds how long DeleteGroup waits for a replacement to become possible.
	maxHold time.Duration
	// runs is for the status of the root. runEndsAt, unless zero, is when the last of them ends if nothing changes.
	runs      schedulingv1alpha1.RunsStatus
	runEndsAt time.Time
}

// observedGroup is one PodGroup of an [observedGang].
type observedGroup struct {
	gang.Group
	quorum   gang.GroupQuorum
	history  history
	podGroup *schedulingv1alpha1.PodGroup
	// template is the name of its GangTemplate, or "".
	template string
	// outages says what is wrong with those of its members' nodes that cannot run pods.
	outages map[string]string
}

// count returns the number of the run's members that are in any of the states.
func (g *observedGroup) count(states ...gang.PodState) int { return g.Members.Count(states...) }

// countWhere returns the number of the run's members that match and are not being deleted.
func (g *observedGroup) countWhere(match func(*gang.Member) bool) (n int) {
	for m := range g.Members.Current() {
		if m.State != gang.Terminating && match(m) {
			n++
		}
	}
	return n
}

// foreign counts the members that name another scheduler, bound or not.
func (g *observedGroup) foreign() int {
	return g.countWhere(func(m *gang.Member) bool { return !m.Ours })
}

func (o *observedGang) foreign() (n int) {
	for _, group := range o.groups {
		n += group.foreign()
	}
	return n
}

// awaitsCreation reports whether the gang has started, and lacks only members that its placeholders stand for.
func (o *observedGang) awaitsCreation() bool {
	return o.gang.Running() && o.quorum.Expected() > 0 && o.quorum.Present() == 0
}

// isTransient reports whether the gang is in a state that it will probably leave by itself in a moment:
// complete and not yet answered for, or reported as bound and still starting.
func (o *observedGang) isTransient() bool {
	if o.quorum.Met() && o.quorum.Need() > 0 && !o.awaitsCreation() {
		return o.scheduler.Reason == ""
	}
	return slices.ContainsFunc(o.groups, func(g *observedGroup) bool {
		return g.podGroup.Status.Phase == schedulingv1alpha1.PhaseScheduling && g.phase() == schedulingv1alpha1.PhaseScheduling
	})
}
