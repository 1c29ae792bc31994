package grouper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// reasonNameTaken is for a workload whose group would have the name of one that somebody else has written.
const reasonNameTaken = "NameTaken"

// apply makes the groups that a workload has into those that it should have. It returns a problem for each name that is taken.
// A PodGroup names its GangGroup and waits for it, so they can be written in any order.
func (g *Grouper) apply(ctx context.Context, have, want groups) ([]workload.Problem, error) {
	gangGroups := groupKind[*lockstepv1alpha1.GangGroup, lockstepv1alpha1.GangGroupSpec]{
		name: source.KindGangGroup, store: g.config.GangGroups.GetStore(),
		client: func(namespace string) groupClient[*lockstepv1alpha1.GangGroup] {
			return g.config.Groups.LockstepV1alpha1().GangGroups(namespace)
		},
		spec:     func(gg *lockstepv1alpha1.GangGroup) lockstepv1alpha1.GangGroupSpec { return gg.Spec },
		origin:   func(gg *lockstepv1alpha1.GangGroup) *schedulingv1alpha1.Workload { return gg.Spec.Workload },
		observed: func(gg *lockstepv1alpha1.GangGroup) int64 { return gg.Status.ObservedGeneration },
	}
	podGroups := groupKind[*schedulingv1alpha1.PodGroup, schedulingv1alpha1.PodGroupSpec]{
		name: source.KindPodGroup, store: g.config.PodGroups.GetStore(),
		client: func(namespace string) groupClient[*schedulingv1alpha1.PodGroup] {
			return g.config.Groups.SchedulingV1alpha1().PodGroups(namespace)
		},
		spec:     func(pg *schedulingv1alpha1.PodGroup) schedulingv1alpha1.PodGroupSpec { return pg.Spec },
		origin:   func(pg *schedulingv1alpha1.PodGroup) *schedulingv1alpha1.Workload { return pg.Spec.Workload },
		observed: func(pg *schedulingv1alpha1.PodGroup) int64 { return pg.Status.ObservedGeneration },
	}
	taken, err := gangGroups.apply(ctx, have.gangGroups, want.gangGroups)
	takenToo, errToo := podGroups.apply(ctx, have.podGroups, want.podGroups)
	return append(taken, takenToo...), errors.Join(err, errToo)
}

// groupKind is one of the two kinds of group. S is its spec.
type groupKind[G metav1.Object, S any] struct {
	name   string
	store  cache.Store
	client func(namespace string) groupClient[G]
	spec   func(G) S
	origin func(G) *schedulingv1alpha1.Workload
	// observed returns the generation that the status describes.
	observed func(G) int64
}

type groupClient[G metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (G, error)
	Create(context.Context, G, metav1.CreateOptions) (G, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (G, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

func (k groupKind[G, S]) apply(ctx context.Context, have, want map[string]G) (taken []workload.Problem, err error) {
	for name, group := range have {
		if _, wanted := want[name]; !wanted {
			err = errors.Join(err, k.delete(ctx, group))
		}
	}
	for _, group := range want {
		// A store's only errors are about keys.
		obj, exists, _ := k.store.Get(group)
		existing, _ := obj.(G)
		switch {
		case !exists && k.origin(group).Stopped != nil:
			// Somebody has just deleted it, and its runs with it.
		case !exists:
			_, createErr := k.client(group.GetNamespace()).Create(ctx, group, metav1.CreateOptions{})
			err = errors.Join(err, k.describe("create", group, createErr))
		case !source.Managed(existing):
			taken = append(taken, workload.Problem{Reason: reasonNameTaken, Message: fmt.Sprintf(
				"%s %s was not made by Lockstep, so it is left as it is and applies to these pods; delete it to have one made", k.name, group.GetName())})
		case !sameOwner(group, existing):
			// It is left from an earlier workload of the same name. The watch event of its deletion brings this one back.
			err = errors.Join(err, k.delete(ctx, existing))
		case resumes(k.origin(existing), k.origin(group)) && k.observed(existing) != existing.GetGeneration():
			// The status has yet to end the run, and to drop what must not be read back. The watch event of that write brings this one back.
		default:
			k.origin(group).ResumeTime = resumeTimeOf(k.origin(existing), k.origin(group), time.Now())
			if lacksOwner(existing, group) || lacksLabel(existing, group) || !equality.Semantic.DeepEqual(k.spec(existing), k.spec(group)) {
				err = errors.Join(err, k.replaceSpec(ctx, existing, group))
			}
		}
	}
	return taken, err
}

func (k groupKind[G, S]) delete(ctx context.Context, group G) error {
	err := k.client(group.GetNamespace()).Delete(ctx, group.GetName(), *metav1.NewPreconditionDeleteOptions(string(group.GetUID())))
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return k.describe("delete", group, err)
}

// replaceSpec patches, so that it neither conflicts with a write of the status nor drops what others have added to the metadata.
// It leaves a spec alone that is newer than the cache's, since it could undo a stop. The watch event of that spec brings the workload back.
func (k groupKind[G, S]) replaceSpec(ctx context.Context, existing, want G) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	operations := []operation{
		{"replace", "/metadata/uid", existing.GetUID()}, {"test", "/metadata/generation", existing.GetGeneration()},
		{"add", "/metadata/ownerReferences", want.GetOwnerReferences()}, {"add", "/spec", k.spec(want)},
	}
	if lacksLabel(existing, want) {
		path := "/metadata/labels/" + strings.ReplaceAll(schedulingv1alpha1.WorkloadLabel, "/", "~1")
		operations = append(operations, operation{"add", path, want.GetLabels()[schedulingv1alpha1.WorkloadLabel]})
	}
	patch, err := json.Marshal(operations)
	if err != nil {
		return k.describe("change", want, err)
	}
	stored, err := k.client(want.GetNamespace()).Patch(ctx, want.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{})
	if err == nil && k.origin(want).Stopped != nil && k.origin(stored) == nil {
		// The CRD is older than this program, and has dropped the stop. The group would go on holding its room.
		return k.delete(ctx, stored)
	}
	if apierrors.IsNotFound(err) || (apierrors.IsInvalid(err) && k.hasChanged(ctx, existing)) {
		return nil
	}
	return k.describe("change", want, err)
}

// hasChanged asks the API server whether a group's spec is no longer the cached one. A patch whose test fails gets the same answer as an invalid spec.
func (k groupKind[G, S]) hasChanged(ctx context.Context, cached G) bool {
	stored, err := k.client(cached.GetNamespace()).Get(ctx, cached.GetName(), metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	return stored.GetUID() != cached.GetUID() || stored.GetGeneration() != cached.GetGeneration()
}

// lacksLabel reports whether a group has yet to be labelled with the name of its workload.
func lacksLabel(existing, want metav1.Object) bool {
	return existing.GetLabels()[schedulingv1alpha1.WorkloadLabel] != want.GetLabels()[schedulingv1alpha1.WorkloadLabel]
}

func (k groupKind[G, S]) describe(verb string, group G, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s %s: %w", verb, k.name, group.GetName(), err)
}

// refusalIn returns the problem for an error that a retry will not mend, or nil.
func refusalIn(err error) *workload.Problem {
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return &workload.Problem{Reason: workload.ReasonGangCannotForm, Message: "Lockstep could not " + err.Error()}
	}
	return nil
}
