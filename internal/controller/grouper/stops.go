package grouper

import (
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// stopAll keeps every group that a stopped workload has. One that has none gets none.
func (b *groupBuilder) stopAll() {
	for _, gg := range b.have.gangGroups {
		b.stopGangGroup(gg, b.workload.Stop)
	}
	for _, pg := range b.have.podGroups {
		b.stopPodGroup(pg, b.workload.Stop)
	}
}

// stopEndedRoles is for the roles whose pods have all ended. The live groups of their replica must be wanted already.
func (b *groupBuilder) stopEndedRoles(id workload.Identity) {
	for _, role := range b.workload.Roles {
		if role.Size == 0 && role.End != nil {
			b.stopRole(id, role, role.End)
		}
	}
}

// stopRole keeps the groups of a role whose workload goes on without it.
func (b *groupBuilder) stopRole(id workload.Identity, role workload.Role, stop *schedulingv1alpha1.Stop) {
	pg := b.existing(id, role)
	if pg == nil {
		return
	}
	if named := pg.Spec.GangGroup; named != nil {
		if source.LiveGangGroup(b.want.gangGroups[named.Name]) != nil {
			// The rest of its gang goes on, and the GangGroup has the runs.
			return
		}
		b.stopGangGroup(b.have.gangGroups[named.Name], stop)
	}
	b.stopPodGroup(pg, stop)
}

// stopPodGroup wants pg as it is, but stopped. It ignores nil, and a group of an earlier workload of the same name.
func (b *groupBuilder) stopPodGroup(pg *schedulingv1alpha1.PodGroup, stop *schedulingv1alpha1.Stop) {
	if pg == nil || !b.owns(pg) {
		return
	}
	stopped := &schedulingv1alpha1.PodGroup{ObjectMeta: *pg.ObjectMeta.DeepCopy(), Spec: pg.Spec}
	stopped.Spec.Workload = b.markStopped(stopped, pg.Spec.Workload, stop)
	b.want.podGroups[pg.Name] = stopped
}

// stopGangGroup is stopPodGroup for a GangGroup.
func (b *groupBuilder) stopGangGroup(gg *lockstepv1alpha1.GangGroup, stop *schedulingv1alpha1.Stop) {
	if gg == nil || !b.owns(gg) {
		return
	}
	stopped := &lockstepv1alpha1.GangGroup{ObjectMeta: *gg.ObjectMeta.DeepCopy(), Spec: gg.Spec}
	stopped.Spec.Workload = b.markStopped(stopped, gg.Spec.Workload, stop)
	b.want.gangGroups[gg.Name] = stopped
}

func (b *groupBuilder) owns(group metav1.Object) bool {
	return isOwnedBy(group, metav1.OwnerReference{UID: b.workload.Meta.UID})
}

// markStopped gives a group its owners and its label, and returns its spec.workload. stored is the one that it has, or nil.
func (b *groupBuilder) markStopped(group metav1.Object, stored *schedulingv1alpha1.Workload, stop *schedulingv1alpha1.Stop) *schedulingv1alpha1.Workload {
	origin := originOf(b.api, b.workload, group.GetLabels()[replicaLabel], nil)
	if stored != nil {
		origin.Part = stored.Part
	}
	origin.Stopped = stop
	// A stage that has completed stays so, whatever becomes of the later ones.
	if earlier := source.StopOf(stored); earlier != nil && earlier.Reason == schedulingv1alpha1.StopSucceeded && stop.Reason != earlier.Reason {
		origin.Stopped = earlier
	}
	group.GetLabels()[schedulingv1alpha1.WorkloadLabel] = labelOf(origin)
	group.SetOwnerReferences(ownersOf(b.api, b.workload))
	return origin
}

// endOf returns how the gang of these roles has ended, or nil unless its groups say that it has.
func (b *groupBuilder) endOf(id workload.Identity, roles []workload.Role) *schedulingv1alpha1.Stop {
	for _, role := range roles {
		if pg := b.existing(id, role); pg != nil {
			if stop := source.StopOf(pg.Spec.Workload); stop != nil && stop.Reason != schedulingv1alpha1.StopSuspended {
				return stop
			}
		}
	}
	return nil
}

// live returns the groups whose status says how their gang stands: all but those that are stopped, or have just been resumed.
func (gs groups) live() groups {
	live := groups{maps.Clone(gs.podGroups), maps.Clone(gs.gangGroups)}
	maps.DeleteFunc(live.podGroups, func(_ string, pg *schedulingv1alpha1.PodGroup) bool {
		return source.LivePodGroup(pg) == nil || source.SaysStopped(pg.Status.Conditions)
	})
	maps.DeleteFunc(live.gangGroups, func(_ string, gg *lockstepv1alpha1.GangGroup) bool {
		return source.LiveGangGroup(gg) == nil || source.SaysStopped(gg.Status.Conditions)
	})
	return live
}

// resumes reports whether a group is to go from stopped to live. Both are its spec.workload, and stored may be nil.
func resumes(stored, wanted *schedulingv1alpha1.Workload) bool {
	return source.StopOf(stored) != nil && wanted.Stopped == nil
}

// maxClockSkew is how far ahead a resumeTime can be that a controller has written.
const maxClockSkew = 10 * time.Minute

// resumeTimeOf returns the resumeTime that a group should have. Each resumption has another, even within the API's one second.
func resumeTimeOf(stored, wanted *schedulingv1alpha1.Workload, now time.Time) *metav1.Time {
	switch {
	case stored == nil:
		return nil
	case source.ResumeTimeOf(stored).Sub(now) > maxClockSkew:
		// Somebody has edited it. The gang would not age until then.
		return new(metav1.NewTime(now))
	case resumes(stored, wanted):
		return new(metav1.NewTime(gang.Latest(now, source.ResumeTimeOf(stored).Add(time.Second))))
	}
	return stored.ResumeTime
}
