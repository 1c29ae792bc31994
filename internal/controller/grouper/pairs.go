package grouper

import (
	"fmt"
	"slices"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// joinPair puts the PodGroup of one half of a pair into their GangGroup, which the head owns. It returns why it does not, if that is a mistake.
func (g *Grouper) joinPair(kind *watchedKind, w *workload.Workload, want groups) []workload.Problem {
	if w.Pair == nil || w.Stop != nil {
		return nil
	}
	api := kind.API()
	halves := []string{w.Pair.Head, w.Pair.Workers}
	for _, name := range halves {
		// A half that is not known yet is waited for.
		half := kind.get(gang.Ref{Namespace: w.Meta.Namespace, Name: name})
		if half == nil || len(half.Roles) == 0 {
			continue
		}
		template := half.Roles[0].Template
		if template == "" && slices.ContainsFunc(w.Roles, func(role workload.Role) bool { return role.Template != "" }) {
			return []workload.Problem{{Reason: workload.ReasonNotAGang, Message: fmt.Sprintf(
				"the pods of %s %s lack the label %s, so the head and the workers do not start together; put it on the %s, which passes it to both",
				api.Kind, name, lockstepv1alpha1.GangLabel, w.Parent.Kind)}}
		}
		if minMember, _ := g.minMemberOf(w.Meta.Namespace, template); minMember == 1 {
			return nil
		}
	}
	gg := &lockstepv1alpha1.GangGroup{}
	for _, name := range halves {
		gg.Spec.PodGroups = append(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: workload.Identity{Kind: api.Name(), Name: name}.PodGroupName()})
	}
	name := workload.Identity{Kind: api.Name(), Name: w.Pair.Head}.GangGroupName("pair")
	for _, pg := range want.podGroups {
		pg.Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: name}
		if w.Meta.Name == w.Pair.Head {
			gg.ObjectMeta = *pg.ObjectMeta.DeepCopy()
			gg.Name = name
			gg.Spec.Workload = pg.Spec.Workload.DeepCopy()
			want.gangGroups[name] = gg
		}
	}
	return nil
}
