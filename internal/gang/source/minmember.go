package source

import (
	"cmp"
	"fmt"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// applyMinMembers completes a new definition with what follows from its templates' minMember.
// The controller has put that into the groups that it makes, so a size is missing only from those that others write.
func (c *Catalog) applyMinMembers(definition *gang.Definition) {
	for _, leaf := range definition.Root.Leaves() {
		if pg := c.podGroups[leaf.Ref]; pg != nil {
			c.applyMinMember(definition, leaf, pg)
		}
	}
}

func (c *Catalog) applyMinMember(definition *gang.Definition, leaf *gang.Spec, pg *schedulingv1alpha1.PodGroup) {
	template, _ := c.templates.of(pg)
	ofUnknownKind := Managed(pg) && workload.IsOfUnknownKind(pg)
	if ofUnknownKind {
		// Nothing says whether such a controller has stopped or will replace a pod, so its group is like one that is written by hand.
		definition.FollowsWorkload = false
	}
	sized := template != nil && template.MinMember > 0
	switch {
	case sized && pg.Spec.MinMember == 0:
		leaf.MinMember = int(template.MinMember)
	case ofUnknownKind && pg.Spec.MinMember == 0:
		definition.Obstacle = cmp.Or(definition.Obstacle, gang.Diagnosis{Reason: schedulingv1alpha1.ReasonWaitingForTemplate,
			Message: fmt.Sprintf("GangTemplate %s has no minMember, and nothing else gives the size of this gang", c.templates.nameOf(pg))})
	}
	ownSize := !Managed(pg) && pg.Spec.MinMember > 0
	if sized && !ownSize && leaf == definition.Root && leaf.MinMember == 1 && template.MinMember == 1 {
		makeIndependent(definition)
	}
}

// makeIndependent is for a gang whose members do not miss each other.
func makeIndependent(definition *gang.Definition) {
	definition.Independent = true
	definition.Policy.Repair = 0
	definition.Policy.MemberLossPolicy = schedulingv1alpha1.MemberLossKeep
}
