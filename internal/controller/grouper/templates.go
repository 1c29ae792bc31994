package grouper

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
	lockstepinformers "github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions/lockstep/v1alpha1"
)

// watchTemplates makes the informer from which the GangTemplates' minMember is read.
func (g *Grouper) watchTemplates() error {
	g.templates = lockstepinformers.NewGangTemplateInformer(g.config.Groups, metav1.NamespaceAll, 0, nil)
	_, err := g.templates.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, initial bool) {
			// Nothing is reconciled before the first list is complete.
			if !initial {
				g.templateChanged(obj)
			}
		},
		UpdateFunc: func(old, obj any) {
			if old.(*lockstepv1alpha1.GangTemplate).Spec.MinMember != obj.(*lockstepv1alpha1.GangTemplate).Spec.MinMember {
				g.templateChanged(obj)
			}
		},
		DeleteFunc: g.templateChanged,
	})
	if err != nil {
		return fmt.Errorf("watch the GangTemplates: %w", err)
	}
	return nil
}

// templateChanged queues the workloads whose pods or groups name a template.
func (g *Grouper) templateChanged(obj any) {
	name, err := cache.DeletionHandlingObjectToName(obj)
	if err != nil {
		return
	}
	for _, key := range g.pods.naming(name) {
		g.queue.Add(key)
	}
	for _, obj := range g.config.PodGroups.GetStore().List() {
		if pg := obj.(*schedulingv1alpha1.PodGroup); pg.Namespace == name.Namespace && templateOf(pg) == name.Name {
			if key, made := workloadOf(pg); made {
				g.queue.Add(key)
			}
		}
	}
}

func templateOf(pg *schedulingv1alpha1.PodGroup) string {
	if pg.Spec.GangTemplate == nil {
		return ""
	}
	return pg.Spec.GangTemplate.Name
}

// minMemberOf returns 0 for a template that has none.
func (g *Grouper) minMemberOf(namespace, template string) (minMember int32, exists bool) {
	// A store's only errors are about keys.
	obj, exists, _ := g.templates.GetStore().GetByKey(cache.NewObjectName(namespace, template).String())
	if !exists {
		return 0, false
	}
	return obj.(*lockstepv1alpha1.GangTemplate).Spec.MinMember, true
}

// withMinMembers returns w with the minMember of each template that it, its pods or its groups name.
func (g *Grouper) withMinMembers(w *workload.Workload, pods map[Pod]int, have groups) *workload.Workload {
	changed := *w
	changed.MinMembers = workload.MinMembers{}
	add := func(template string) {
		if minMember, _ := g.minMemberOf(w.Meta.Namespace, template); minMember > 0 {
			changed.MinMembers[template] = minMember
		}
	}
	for _, role := range w.Roles {
		add(role.Template)
	}
	for pod := range pods {
		add(pod.template)
	}
	for _, pg := range have.podGroups {
		add(templateOf(pg))
	}
	return &changed
}
