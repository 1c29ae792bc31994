package source

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Catalog holds the groups of both kinds and their templates, and the gangs that they define. What it returns is shared
// and must not be changed. It is not safe for concurrent use.
type Catalog struct {
	args         *configv1.LockstepArgs
	podGroups    map[gang.Ref]*schedulingv1alpha1.PodGroup
	gangGroups   map[gang.Ref]*lockstepv1alpha1.GangGroup
	ownership    ownership
	gangs        map[gang.Ref]*gang.Definition
	templates    templates
	placeholders placeholders
}

// NewCatalog returns an empty catalog. args must have their defaults.
func NewCatalog(args *configv1.LockstepArgs) *Catalog {
	return &Catalog{
		args:         args,
		podGroups:    map[gang.Ref]*schedulingv1alpha1.PodGroup{},
		gangGroups:   map[gang.Ref]*lockstepv1alpha1.GangGroup{},
		ownership:    newOwnership(),
		gangs:        map[gang.Ref]*gang.Definition{},
		templates:    newTemplates(),
		placeholders: newPlaceholders(),
	}
}

// PodGroup returns the named PodGroup, or nil.
func (c *Catalog) PodGroup(ref gang.Ref) *schedulingv1alpha1.PodGroup { return c.podGroups[ref] }

// GangGroup returns the named GangGroup, or nil.
func (c *Catalog) GangGroup(ref gang.Ref) *lockstepv1alpha1.GangGroup { return c.gangGroups[ref] }

// Gang returns the named gang, or nil. A PodGroup that is in a GangGroup is no gang.
func (c *Catalog) Gang(ref gang.Ref) *gang.Definition { return c.gangs[ref] }

// Gangs returns the names of all gangs, in no order.
func (c *Catalog) Gangs() []gang.Ref { return sets.KeySet(c.gangs).UnsortedList() }

// GangOf returns the gang that the members of a PodGroup are in. That PodGroup need not exist.
func (c *Catalog) GangOf(podGroup gang.Ref) *gang.Definition {
	if c.podGroups[podGroup] == nil {
		return Undefined(podGroup, nil)
	}
	return c.gangs[c.ownership.rootOf(podGroup)]
}

// StoredRun returns the run that the named PodGroup's status records.
func (c *Catalog) StoredRun(podGroup gang.Ref) gang.StoredRun { return RunOf(c.podGroups[podGroup]) }

// SchedulerStatus returns what the scheduler has stored about the named gang. The first is nil if that is nothing.
func (c *Catalog) SchedulerStatus(ref gang.Ref) (*schedulingv1alpha1.SchedulerStatus, schedulingv1alpha1.WaitingStatus) {
	if gg := c.gangGroups[ref]; gg != nil {
		return gg.Status.Scheduler, gg.Status.WaitingStatus
	}
	if pg := c.podGroups[ref]; pg != nil {
		return pg.Status.Scheduler, pg.Status.WaitingStatus
	}
	return nil, schedulingv1alpha1.WaitingStatus{}
}

// sameSpec is true across the status writes that make up most updates.
func sameSpec(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration()
}

// SetPodGroup records the named PodGroup as it is now, with nil if it is gone. It returns the gangs that
// may have changed, which is none if only the status has, but for a promotion.
func (c *Catalog) SetPodGroup(ref gang.Ref, pg *schedulingv1alpha1.PodGroup) []gang.Change {
	old := c.podGroups[ref]
	delete(c.podGroups, ref)
	if pg != nil {
		c.podGroups[ref] = pg
	}
	if old != nil && pg != nil && sameSpec(old, pg) && old.Status.PromotedAt.Equal(pg.Status.PromotedAt) {
		return nil
	}
	if pg == nil {
		c.templates.forgetGroup(ref)
	}
	c.placeholders.setPodGroup(ref, pg)
	return c.redefine(c.ownership.setPodGroup(ref, pg))
}

// SetGangGroup is [Catalog.SetPodGroup] for a GangGroup.
func (c *Catalog) SetGangGroup(ref gang.Ref, gg *lockstepv1alpha1.GangGroup) []gang.Change {
	old := c.gangGroups[ref]
	delete(c.gangGroups, ref)
	if gg != nil {
		c.gangGroups[ref] = gg
	}
	if old != nil && gg != nil && sameSpec(old, gg) && old.Status.PromotedAt.Equal(gg.Status.PromotedAt) {
		return nil
	}
	return c.redefine(c.ownership.setGangGroup(ref, gg))
}

// redefine works out the named gangs again.
func (c *Catalog) redefine(gangs sets.Set[gang.Ref]) (changes []gang.Change) {
	for _, ref := range slices.SortedFunc(maps.Keys(gangs), gang.Ref.Compare) {
		definition := c.define(ref)
		delete(c.gangs, ref)
		if definition != nil {
			c.applyMinMembers(definition)
			c.gangs[ref] = definition
		}
		changes = append(changes, gang.Change{Gang: ref, Definition: definition})
	}
	return changes
}
