package gang

import (
	"cmp"
	"fmt"
	"slices"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Source shows the groups and members of one namespace. What does not exist is nil.
type Source interface {
	PodGroup(name string) *schedulingv1alpha1.PodGroup
	GangGroup(name string) *lockstepv1alpha1.GangGroup
	// Listing returns the GangGroups that list the PodGroup, in any order.
	Listing(podGroup string) []*lockstepv1alpha1.GangGroup
	// Roster is never nil.
	Roster(podGroup string) *Roster
}

// Gang is what starts together: a GangGroup, or a PodGroup that is in none.
type Gang struct {
	// GangGroup is nil for a PodGroup on its own.
	GangGroup *lockstepv1alpha1.GangGroup
	// Groups are the gang's own PodGroups, in the order listed. A listed one that is missing or
	// belongs to another GangGroup is not among them.
	Groups []Group
	// Obstacle says why the gang cannot start whatever its members do. It is zero if nothing does.
	Obstacle Diagnosis
}

// Group is one PodGroup of a gang.
type Group struct {
	Name string
	// PodGroup is nil only where members name a PodGroup that does not exist.
	PodGroup *schedulingv1alpha1.PodGroup
	Roster   *Roster
}

// MinMember returns the group's minimum, which is at least 1.
func (g Group) MinMember() int {
	if g.PodGroup == nil {
		return 1
	}
	return max(int(g.PodGroup.Spec.MinMember), 1)
}

// Resolve returns the gang that the named PodGroup is part of.
func Resolve(src Source, podGroup string) Gang {
	pg := src.PodGroup(podGroup)
	if gg := Owner(src, pg); gg != nil {
		return ResolveGangGroup(src, gg)
	}
	g := Gang{Groups: []Group{{Name: podGroup, PodGroup: pg, Roster: src.Roster(podGroup)}}}
	switch {
	case pg == nil:
		g.Obstacle = Diagnosis{ReasonPodGroupNotFound, fmt.Sprintf("PodGroup %s does not exist", podGroup)}
	case pg.Spec.GangGroup == nil:
	case src.GangGroup(pg.Spec.GangGroup.Name) == nil:
		g.Obstacle = Diagnosis{schedulingv1alpha1.ReasonWaitingForGangGroup,
			fmt.Sprintf("GangGroup %s does not exist", pg.Spec.GangGroup.Name)}
	default:
		g.Obstacle = Diagnosis{schedulingv1alpha1.ReasonWaitingForGangGroup,
			fmt.Sprintf("GangGroup %s does not list PodGroup %s", pg.Spec.GangGroup.Name, podGroup)}
	}
	return g
}

// ResolveGangGroup returns the gang that gg describes.
func ResolveGangGroup(src Source, gg *lockstepv1alpha1.GangGroup) Gang {
	g := Gang{GangGroup: gg}
	var conflict, missing Diagnosis
	for _, ref := range gg.Spec.PodGroups {
		pg := src.PodGroup(ref.Name)
		if pg == nil {
			missing = cmp.Or(missing, Diagnosis{schedulingv1alpha1.ReasonWaitingForGangGroup,
				fmt.Sprintf("PodGroup %s of GangGroup %s does not exist", ref.Name, gg.Name)})
		} else if owner := ownerName(src, pg); owner != gg.Name {
			conflict = cmp.Or(conflict, Diagnosis{schedulingv1alpha1.ReasonConflict,
				fmt.Sprintf("GangGroup %s lists PodGroup %s, which belongs to GangGroup %s", gg.Name, ref.Name, owner)})
		} else {
			g.Groups = append(g.Groups, Group{Name: ref.Name, PodGroup: pg, Roster: src.Roster(ref.Name)})
		}
	}
	g.Obstacle = cmp.Or(conflict, missing)
	return g
}

// Owner returns the GangGroup that pg belongs to, or nil. pg may be nil.
func Owner(src Source, pg *schedulingv1alpha1.PodGroup) *lockstepv1alpha1.GangGroup {
	if pg == nil {
		return nil
	}
	name := ownerName(src, pg)
	for _, gg := range src.Listing(pg.Name) {
		if gg.Name == name {
			return gg
		}
	}
	return nil
}

// ownerName is the GangGroup that pg names, else the oldest that lists it.
func ownerName(src Source, pg *schedulingv1alpha1.PodGroup) string {
	if pg.Spec.GangGroup != nil {
		return pg.Spec.GangGroup.Name
	}
	listing := src.Listing(pg.Name)
	if len(listing) == 0 {
		return ""
	}
	return slices.MinFunc(listing, func(a, b *lockstepv1alpha1.GangGroup) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).Name
}

// Occupying returns the number of the gang's members that have a node and have not ended.
func (g Gang) Occupying() int {
	return g.sum((*Roster).occupying)
}

func (g Gang) sum(of func(*Roster) int) (n int) {
	for _, group := range g.Groups {
		n += of(group.Roster)
	}
	return n
}
