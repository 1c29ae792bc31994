package coscheduling

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// followAdmission has informers, which the scheduler starts, keep r up to date with what shapes the pods that placeholders stand for.
// It returns what is done once r knows the objects that exist.
func followAdmission(factory informers.SharedInformerFactory, r *rules) ([]cache.DoneChecker, error) {
	limitRanges := factory.Core().V1().LimitRanges()
	limits, limitsErr := follow(limitRanges.Informer(), r, func(q *queue.Queue, name cache.ObjectName, now time.Time) {
		// A lister's only error is NotFound, and it comes with nil.
		limitRange, _ := limitRanges.Lister().LimitRanges(name.Namespace).Get(name.Name)
		q.Gangs.Set(r.catalog.SetLimitRange(name.AsNamespacedName(), limitRange, now), now)
	})
	runtimeClasses := factory.Node().V1().RuntimeClasses()
	classes, classesErr := follow(runtimeClasses.Informer(), r, func(q *queue.Queue, name cache.ObjectName, now time.Time) {
		class, _ := runtimeClasses.Lister().Get(name.Name)
		q.Gangs.Set(r.catalog.SetRuntimeClass(name.Name, class), now)
	})
	claimTemplates := factory.Resource().V1().ResourceClaimTemplates()
	templates, templatesErr := follow(claimTemplates.Informer(), r, func(q *queue.Queue, name cache.ObjectName, now time.Time) {
		template, _ := claimTemplates.Lister().ResourceClaimTemplates(name.Namespace).Get(name.Name)
		q.Gangs.Set(r.catalog.SetClaimTemplate(name.AsNamespacedName(), template), now)
	})
	if err := errors.Join(limitsErr, classesErr, templatesErr); err != nil {
		return nil, fmt.Errorf("watch the LimitRanges, RuntimeClasses and ResourceClaimTemplates: %w", err)
	}
	return []cache.DoneChecker{limits.HasSyncedChecker(), classes.HasSyncedChecker(), templates.HasSyncedChecker()}, nil
}
