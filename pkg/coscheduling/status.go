package coscheduling

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// followStatus shows the reporter each change to the scheduler's part of a group's status, so that it notices when a report is overwritten.
// That takes both versions of each event. The lister may be ahead of them.
func (g groupInformers) followStatus(r *rules) error {
	follow := func(id gang.ID, before, after *schedulingv1alpha1.SchedulerStatus) {
		if before != nil && !equality.Semantic.DeepEqual(before, after) {
			r.Apply(func(now time.Time) { r.loop.Reporter.StatusChanged(id, before, after, now) })
		}
	}
	_, podGroupsErr := g.podGroups.Informer().AddEventHandler(onUpdate(func(before, after *schedulingv1alpha1.PodGroup) {
		follow(gang.ID{Ref: source.PodGroupRef(after.Namespace, after.Name), UID: after.UID}, before.Status.Scheduler, after.Status.Scheduler)
	}))
	_, gangGroupsErr := g.gangGroups.Informer().AddEventHandler(onUpdate(func(before, after *lockstepv1alpha1.GangGroup) {
		follow(gang.ID{Ref: source.GangGroupRef(after.Namespace, after.Name), UID: after.UID}, before.Status.Scheduler, after.Status.Scheduler)
	}))
	return errors.Join(podGroupsErr, gangGroupsErr)
}

func onUpdate[T any](handle func(before, after T)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) { handle(before.(T), after.(T)) }}
}
