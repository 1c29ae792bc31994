package grouper

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// unknownKind begins the kind of a key that names a controller which Lockstep does not read. The controller's UID follows.
const unknownKind = "controller "

func keyOfUnknown(namespace, name string, uid types.UID) gang.Ref {
	return gang.Ref{Kind: unknownKind + string(uid), Namespace: namespace, Name: name}
}

// reconcileUnknown keeps the PodGroup of a controller that is known only from its pods. Their template gives the size,
// and the garbage collector deletes the group with the controller.
func (g *Grouper) reconcileUnknown(ctx context.Context, key gang.Ref, pods map[Pod]int, have groups) (reconcile.Result, error) {
	uid, unknown := strings.CutPrefix(key.Kind, unknownKind)
	if !unknown {
		// No pod is a member of a group that such an owner has.
		_, err := g.apply(ctx, have, groups{})
		return reconcile.Result{}, err
	}
	// Without pods, the group says what they were.
	var last Pod
	var size int32
	for _, pg := range have.podGroups {
		owner := pg.OwnerReferences[0]
		last = Pod{controller: workload.Controller{APIVersion: owner.APIVersion, Kind: owner.Kind}, template: templateOf(pg)}
		size = pg.Spec.MinMember
	}
	if len(pods) > 0 {
		last = slices.MaxFunc(slices.Collect(maps.Keys(pods)), func(a, b Pod) int {
			return cmp.Or(cmp.Compare(a.template, b.template), cmp.Compare(a.controller.Kind, b.controller.Kind), cmp.Compare(a.controller.APIVersion, b.controller.APIVersion))
		})
	}
	minMember, exists := g.minMemberOf(key.Namespace, last.template)
	awaitsTemplate := !exists && last.template != "" && last.template != lockstepv1alpha1.AutoTemplate
	// A pod that nothing has made has no others to wait for.
	alone := last.bare && minMember != 1
	sizeless := minMember == 0 && !awaitsTemplate
	if alone || sizeless {
		g.events.forget(key)
		_, err := g.apply(ctx, have, groups{})
		return reconcile.Result{}, err
	}
	api := last.controller.API()
	w := &workload.Workload{
		Meta:       metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: types.UID(uid)},
		Roles:      []workload.Role{{Size: 1, Spare: math.MaxInt32 - 1, Template: last.template}},
		MinMembers: workload.MinMembers{last.template: minMember},
	}
	want, problems := groupsFor(api, w, pods, have)
	if awaitsTemplate {
		// The group is there to name the template. While it has no size it does not start, whoever sees the template first.
		for _, pg := range want.podGroups {
			pg.Spec.MinMember = size
		}
	}
	retry, err := g.settle(ctx, key, api, w, state{pods, have}, want, problems)
	return retryIf(retry), err
}
