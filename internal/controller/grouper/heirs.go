package grouper

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// leave is for the groups of a workload that has gone, or is going. A RayJob deletes its cluster when it stops, so as their
// second owner it inherits them, and keeps them for as long as it is stopped. Any others are deleted.
func (g *Grouper) leave(ctx context.Context, have groups) error {
	want := newGroups()
	if key, found := heirOf(have); found {
		kind := g.kinds[key.Kind]
		heir := kind.get(key)
		if heir == nil || heir.Stop == nil {
			// The cache may have yet to show the stop.
			var err error
			if heir, err = kind.fetch(ctx, key); err != nil {
				return err
			}
		}
		if heir != nil && heir.Stop != nil {
			want, _ = groupsFor(kind.API(), heir, nil, have)
		}
	}
	_, err := g.apply(ctx, have, want)
	return err
}

// heirOf returns the RayJob that owns some of the groups, if one does.
func heirOf(have groups) (gang.Ref, bool) {
	var all []metav1.Object
	for _, pg := range have.podGroups {
		all = append(all, pg)
	}
	for _, gg := range have.gangGroups {
		all = append(all, gg)
	}
	for _, group := range all {
		for _, owner := range group.GetOwnerReferences() {
			if workload.KindNameOf(&owner) == workload.RayJobKind {
				return gang.Ref{Kind: workload.RayJobKind, Namespace: group.GetNamespace(), Name: owner.Name}, true
			}
		}
	}
	return gang.Ref{}, false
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
