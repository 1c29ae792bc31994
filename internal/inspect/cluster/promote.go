package cluster

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// Promote gives a gang the first turn of its priority.
func (r *Reader) Promote(ctx context.Context, job *view.Job, at time.Time) error {
	return r.setPromotedAt(ctx, job, job.Object, `"`+at.UTC().Format(time.RFC3339)+`"`)
}

// Demote takes a promotion back. It may be on any of the gang's groups.
func (r *Reader) Demote(ctx context.Context, job *view.Job) error {
	for _, group := range job.PromotedGroups {
		if err := r.setPromotedAt(ctx, job, group, "null"); err != nil {
			return err
		}
	}
	return nil
}

// setPromotedAt takes the value as JSON.
func (r *Reader) setPromotedAt(ctx context.Context, job *view.Job, group view.Object, value string) (err error) {
	patch := []byte(`{"status":{"promotedAt":` + value + `}}`)
	if group.Kind == source.KindGangGroup {
		_, err = r.groups.LockstepV1alpha1().GangGroups(job.Namespace).Patch(ctx, group.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	} else {
		_, err = r.groups.SchedulingV1alpha1().PodGroups(job.Namespace).Patch(ctx, group.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("you may not promote %s, since that takes the right to patch a %s's status: ask an administrator", job.Title(), group.Kind)
	}
	return r.explain(err)
}
