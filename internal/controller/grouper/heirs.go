package grouper

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// leave is for the groups of a workload that has gone, or is going. A RayJob has a new cluster for each start, so as their second
// owner it inherits them, and keeps them stopped until those of its next cluster have their runs. Any others are deleted.
func (g *Grouper) leave(ctx context.Context, have groups) (retry bool, _ error) {
	want := newGroups()
	if key, found := have.heir(); found {
		kind := g.kinds[key.Kind]
		heir := kind.get(key)
		if heir == nil || heir.Stop == nil && !have.live().isEmpty() {
			// The cache may have yet to show why the cluster has gone.
			var err error
			if heir, err = kind.fetch(ctx, key); err != nil {
				return false, err
			}
		}
		if heir != nil && !heir.Deleted {
			want = inheritedBy(kind.API(), heir, have)
			retry = g.handOver(key, want)
		}
	}
	_, err := g.apply(ctx, have, want)
	return retry, err
}

// inheritedBy returns the groups as their heir keeps them.
func inheritedBy(api workload.API, heir *workload.Workload, have groups) groups {
	stopOf := func(stored *schedulingv1alpha1.Workload) *schedulingv1alpha1.Stop {
		// A part may be left from a cluster before the last, and then has had no share in the heir's end.
		if stop := source.StopOf(stored); stop != nil && (heir.Stop == nil || stored.Part != "") {
			return stop
		}
		return cmp.Or(heir.Stop, heir.Interim)
	}
	b := &groupBuilder{api: api, workload: heir, have: have, want: newGroups()}
	for _, gg := range have.gangGroups {
		b.stopGangGroup(gg, stopOf(gg.Spec.Workload))
	}
	for _, pg := range have.podGroups {
		b.stopPodGroup(pg, stopOf(pg.Spec.Workload))
	}
	return b.want
}

// handOver passes the runs of the inherited gangs to those that have followed them, and takes out of want the ones whose runs are stored there.
// It reports whether that is yet to come for some.
func (g *Grouper) handOver(heir gang.Ref, want groups) (pending bool) {
	all := g.groupsBy(byHeir, heir)
	roots := all.roots()
	for _, former := range roots {
		latest := slices.MaxFunc(slices.DeleteFunc(slices.Clone(roots), func(other source.Root) bool { return other.Part() != former.Part() }), source.Root.Compare)
		switch {
		case latest.Ref == former.Ref || !want.has(former.Ref):
		case g.config.PassRuns(former.Ref, latest.Ref):
			want.remove(former.Ref)
			all.remove(former.Ref)
		default:
			pending = true
		}
	}
	// The other PodGroups have no runs, and go with their GangGroup.
	maps.DeleteFunc(want.podGroups, func(_ string, pg *schedulingv1alpha1.PodGroup) bool {
		return pg.Spec.GangGroup != nil && all.gangGroups[pg.Spec.GangGroup.Name] == nil
	})
	return pending
}

// heirOf returns the RayJob that owns a group which is made from a workload, if one does.
func heirOf(obj any) (gang.Ref, bool) {
	group, ok := obj.(metav1.Object)
	if !ok || !source.Managed(group) {
		return gang.Ref{}, false
	}
	for _, owner := range group.GetOwnerReferences() {
		if workload.KindNameOf(&owner) == workload.RayJobKind {
			return gang.Ref{Kind: workload.RayJobKind, Namespace: group.GetNamespace(), Name: owner.Name}, true
		}
	}
	return gang.Ref{}, false
}

// heir returns the RayJob that owns some of the groups, if one does.
func (gs groups) heir() (gang.Ref, bool) {
	for _, pg := range gs.podGroups {
		if key, found := heirOf(pg); found {
			return key, true
		}
	}
	for _, gg := range gs.gangGroups {
		if key, found := heirOf(gg); found {
			return key, true
		}
	}
	return gang.Ref{}, false
}

// takeOthers removes the groups that are left from an earlier workload of w's name, and returns them.
func (gs groups) takeOthers(w *workload.Workload) groups {
	return groups{takeNotOwned(gs.podGroups, w), takeNotOwned(gs.gangGroups, w)}
}

func takeNotOwned[G metav1.Object](byName map[string]G, w *workload.Workload) map[string]G {
	taken := map[string]G{}
	for name, group := range byName {
		if !isOwnedBy(group, metav1.OwnerReference{UID: w.Meta.UID}) {
			taken[name] = group
			delete(byName, name)
		}
	}
	return taken
}

// ownersOf returns the owners of a workload's groups. The first is the workload itself.
func ownersOf(api workload.API, w *workload.Workload) []metav1.OwnerReference {
	owners := []metav1.OwnerReference{{
		APIVersion: api.Resource.GroupVersion().String(), Kind: api.Kind, Name: w.Meta.Name, UID: w.Meta.UID, Controller: new(true),
	}}
	if heir := w.Heir; heir != nil {
		owners = append(owners, metav1.OwnerReference{APIVersion: heir.APIVersion, Kind: heir.Kind, Name: heir.Name, UID: heir.UID})
	}
	return owners
}

func isOwnedBy(group metav1.Object, owner metav1.OwnerReference) bool {
	return slices.ContainsFunc(group.GetOwnerReferences(), func(have metav1.OwnerReference) bool { return have.UID == owner.UID })
}

// lacksOwner is true of an orphan, and of a group from before its workload had an heir.
func lacksOwner(existing, want metav1.Object) bool {
	return slices.ContainsFunc(want.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return !isOwnedBy(existing, owner) })
}
