package source

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// define returns the gang that has the named group at its root, or nil.
func (c *Catalog) define(ref gang.Ref) *gang.Definition {
	if gg := c.gangGroups[ref]; gg != nil {
		return c.defineGangGroup(ref, gg)
	}
	pg := c.podGroups[ref]
	if pg == nil {
		return nil
	}
	if c.ownership.rootOf(ref) != ref {
		return nil
	}
	definition := c.complete(c.leafOf(ref, pg), nil, pg)
	if named := pg.Spec.GangGroup; named != nil {
		definition.Obstacle = waitingForGangGroup("GangGroup %s does not list PodGroup %s", named.Name, pg.Name)
		if c.gangGroups[GangGroupRef(pg.Namespace, named.Name)] == nil {
			definition.Obstacle = waitingForGangGroup("GangGroup %s does not exist", named.Name)
		}
	}
	return definition
}

// defineGangGroup leaves out the listed PodGroups that are missing or belong to another GangGroup.
func (c *Catalog) defineGangGroup(ref gang.Ref, gg *lockstepv1alpha1.GangGroup) *gang.Definition {
	root := &gang.Spec{Ref: ref, UID: gg.UID, Created: createdOf(gg, gg.Spec.Workload), Topology: topologyOf(gg.Spec.Topology)}
	list := c.ownership.lists[ref]
	var owned []*schedulingv1alpha1.PodGroup
	for _, podGroup := range list.owned() {
		pg := c.podGroups[podGroup]
		owned = append(owned, pg)
		root.Children = append(root.Children, c.leafOf(podGroup, pg))
	}
	definition := c.complete(root, gg, owned...)
	switch podGroup := list.obstacle; {
	case podGroup == gang.Ref{}:
	case c.podGroups[podGroup] == nil:
		definition.Obstacle = waitingForGangGroup("PodGroup %s of GangGroup %s does not exist", podGroup.Name, gg.Name)
	default:
		owner := c.ownership.ownerOf(podGroup)
		definition.Obstacle = gang.Diagnosis{Reason: schedulingv1alpha1.ReasonConflict,
			Message: fmt.Sprintf("GangGroup %s lists PodGroup %s, which belongs to GangGroup %s", gg.Name, podGroup.Name, owner.Name)}
	}
	return definition
}

// LineageLabel holds [gang.Definition.Lineage] on the PodGroups that are made from a workload.
const LineageLabel = "lockstep-scheduler.io/lineage"

// complete returns the gang that has the given tree, with what its templates add. gg may be nil, and podGroups are the leaves.
func (c *Catalog) complete(root *gang.Spec, gg *lockstepv1alpha1.GangGroup, podGroups ...*schedulingv1alpha1.PodGroup) *gang.Definition {
	definition := &gang.Definition{Root: root, FollowsWorkload: len(podGroups) > 0 && Managed(podGroups[0]), Obstacle: stopObstacle(gg, podGroups)}
	if definition.FollowsWorkload {
		definition.Lineage = podGroups[0].Labels[LineageLabel]
	}
	var templates []*lockstepv1alpha1.GangTemplateSpec
	for _, pg := range podGroups {
		template, missing := c.templates.of(pg)
		templates = append(templates, template)
		definition.Obstacle = cmp.Or(definition.Obstacle, missing, checkPlaceholder(pg))
	}
	shared := len(slices.Compact(slices.Clone(templates))) == 1
	for i, spec := range root.Leaves() {
		if shared {
			spec = root
		}
		if template := templates[i]; template != nil {
			own := spec.Topology
			inherited := topologyOf(template.Topology)
			spec.Topology = gang.Topology{
				Required: cmp.Or(own.Required, inherited.Required), Preferred: cmp.Or(own.Preferred, inherited.Preferred), Segments: cmp.Or(own.Segments, inherited.Segments),
			}
		}
	}
	if gg != nil {
		definition.PromotedAt = gang.TimeOf(gg.Status.PromotedAt)
	}
	for _, pg := range podGroups {
		definition.PromotedAt = gang.Latest(definition.PromotedAt, gang.TimeOf(pg.Status.PromotedAt))
	}
	definition.Policy = c.policy(gg, podGroups, templates)
	definition.Policy.ExpectedEnd = expectedEndOf(podGroups)
	return definition
}

func waitingForGangGroup(format string, names ...any) gang.Diagnosis {
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonWaitingForGangGroup, Message: fmt.Sprintf(format, names...)}
}

func (c *Catalog) leafOf(ref gang.Ref, pg *schedulingv1alpha1.PodGroup) *gang.Spec {
	return &gang.Spec{
		Ref: ref, UID: pg.UID, Created: createdOf(pg, pg.Spec.Workload),
		MinMember: max(int(pg.Spec.MinMember), 1), MinResources: pg.Spec.MinResources, Topology: topologyOf(pg.Spec.Topology),
		Life: lifeOf(pg), SurplusWaits: pg.Spec.SurplusPolicy == schedulingv1alpha1.SurplusWait,
		FirstRank: int(pg.Spec.FirstRank), SurplusStep: int(pg.Spec.SurplusStep),
		Placeholder: c.placeholders.of(pg),
	}
}

func lifeOf(pg *schedulingv1alpha1.PodGroup) gang.Life {
	if owner := metav1.GetControllerOfNoCopy(pg); owner != nil && Managed(pg) {
		return workload.LifeOf(owner)
	}
	return gang.Fixed
}

// expectedEndOf returns when all of the PodGroups will have ended, or zero if one does not say.
func expectedEndOf(podGroups []*schedulingv1alpha1.PodGroup) (end time.Time) {
	for _, pg := range podGroups {
		if pg.Spec.ExpectedEndTime == nil {
			return time.Time{}
		}
		end = gang.Latest(end, pg.Spec.ExpectedEndTime.Time)
	}
	return end
}

func topologyOf(spec *schedulingv1alpha1.Topology) gang.Topology {
	if spec == nil {
		return gang.Topology{}
	}
	topology := gang.Topology{Required: spec.Required, Preferred: spec.Preferred}
	if spec.Segments != nil {
		topology.Segments = gang.Segments{Size: max(int(spec.Segments.Size), 1), Required: spec.Segments.Required}
	}
	return topology
}

// policy looks each field up in gg, which may be nil, then in the PodGroups, then in their templates, then in the plugin's arguments.
func (c *Catalog) policy(gg *lockstepv1alpha1.GangGroup, podGroups []*schedulingv1alpha1.PodGroup, templates []*lockstepv1alpha1.GangTemplateSpec) (p gang.Policy) {
	// Later calls win.
	overlay := func(spec schedulingv1alpha1.Policy, timeout, expectedRun *int32) {
		p.Mode = cmp.Or(spec.Mode, p.Mode)
		p.MemberLossPolicy = cmp.Or(spec.MemberLossPolicy, p.MemberLossPolicy)
		if timeout != nil && *timeout > 0 {
			p.Timeout = seconds(*timeout)
		}
		if expectedRun != nil && *expectedRun > 0 {
			p.ExpectedRun = seconds(*expectedRun)
		}
		if spec.ReserveAfterSeconds != nil {
			p.ReserveAfter = seconds(*spec.ReserveAfterSeconds)
		}
		if spec.RepairSeconds != nil {
			p.Repair = seconds(*spec.RepairSeconds)
		}
	}
	overlay(c.args.Policy, c.args.ScheduleTimeoutSeconds, nil)
	for _, template := range slices.Backward(templates) {
		if template != nil {
			overlay(template.Policy, template.ScheduleTimeoutSeconds, template.ExpectedRunSeconds)
		}
	}
	for _, pg := range slices.Backward(podGroups) {
		overlay(pg.Spec.Policy, pg.Spec.ScheduleTimeoutSeconds, pg.Spec.ExpectedRunSeconds)
	}
	if gg != nil {
		overlay(gg.Spec.Policy, gg.Spec.ScheduleTimeoutSeconds, gg.Spec.ExpectedRunSeconds)
	}
	return p
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
