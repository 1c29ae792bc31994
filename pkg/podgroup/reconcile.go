package podgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// errStale means that the API server has shown the caches to be behind.
var errStale = errors.New("the cache is behind the API server")

// statusUpdate keeps a server with the older PodGroup schema from warning about each field that it drops.
var statusUpdate = metav1.UpdateOptions{FieldValidation: metav1.FieldValidationIgnore}

// Reconcile brings one gang's status up to date, if that is due, and applies its memberLossPolicy.
func (r *reconciler) Reconcile(ctx context.Context, key gang.Ref) (reconcile.Result, error) {
	now := time.Now()
	taken, wait := r.pacer.take(key, now)
	if wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	observed := r.tracker.observe(key, now)
	if observed == nil {
		r.quotas.forget(key)
		return reconcile.Result{}, nil
	}
	waitsForBinds := r.pacer.yields(taken, now) && !observed.broken() && !observed.isSuspended()
	waitsToSettle := observed.isTransient() && now.Sub(taken.first) < maxSettle
	if waitsForBinds || waitsToSettle {
		r.pacer.putBack(key, taken)
		return reconcile.Result{RequeueAfter: settleTime}, nil
	}
	// A status that cannot be written must not keep a broken gang on its nodes.
	writeErr := r.writeStatus(ctx, observed, now)
	deletionDue, err := r.applyLossPolicy(ctx, observed, now)
	err = cmp.Or(err, writeErr)
	if err == nil {
		if next := gang.Earliest(deletionDue, gang.Earliest(observed.nextSettling(now), observed.runEndsAt)); !next.IsZero() {
			return reconcile.Result{RequeueAfter: next.Sub(now)}, nil
		}
		return reconcile.Result{}, nil
	}
	r.pacer.putBack(key, taken)
	if errors.Is(err, errStale) {
		klog.FromContext(ctx).V(2).Info("Waiting for the cache to catch up")
		return reconcile.Result{RequeueAfter: settleTime}, nil
	}
	return reconcile.Result{}, err
}

// writeStatus tries every object of the gang, and returns the first error.
func (r *reconciler) writeStatus(ctx context.Context, observed *observedGang, now time.Time) (err error) {
	builder := statusBuilder{observed: observed, quotaRefusal: r.quotas.refusing(ctx, observed), now: now}
	for _, group := range observed.groups {
		err = cmp.Or(err, r.writePodGroup(ctx, group.podGroup, builder.podGroupStatus(group)))
	}
	if observed.gangGroup == nil {
		return err
	}
	gg := *observed.gangGroup
	gg.Status = builder.gangGroupStatus()
	if equality.Semantic.DeepEqual(gg.Status, observed.gangGroup.Status) {
		return err
	}
	written, updateErr := r.groups.LockstepV1alpha1().GangGroups(gg.Namespace).UpdateStatus(ctx, &gg, statusUpdate)
	if updateErr == nil {
		r.warnIfDegraded(ctx, source.KindGangGroup, written, observed.gangGroup.Status.Conditions, written.Status.Conditions)
	}
	return cmp.Or(err, updateError(updateErr, "GangGroup", &gg))
}

func (r *reconciler) writePodGroup(ctx context.Context, cached *schedulingv1alpha1.PodGroup, status schedulingv1alpha1.PodGroupStatus) error {
	stored := status
	if r.olderSchema.Load() {
		stored = communityFields(status)
	}
	if equality.Semantic.DeepEqual(stored, cached.Status) {
		return nil
	}
	pg := *cached
	pg.Status = status
	written, err := r.groups.SchedulingV1alpha1().PodGroups(pg.Namespace).UpdateStatus(ctx, &pg, statusUpdate)
	if err != nil {
		return updateError(err, "PodGroup", &pg)
	}
	r.warnIfDegraded(ctx, source.KindPodGroup, written, cached.Status.Conditions, written.Status.Conditions)
	if written.Status.ObservedGeneration == 0 {
		known := r.olderSchema.Swap(true)
		if !known {
			r.fieldsDropped <- struct{}{}
		}
	}
	return nil
}

// communityFields returns what the older PodGroup schema keeps of a status.
func communityFields(s schedulingv1alpha1.PodGroupStatus) schedulingv1alpha1.PodGroupStatus {
	return schedulingv1alpha1.PodGroupStatus{
		Phase: s.Phase, Running: s.Running, Succeeded: s.Succeeded, Failed: s.Failed,
		OccupiedBy: s.OccupiedBy, ScheduleStartTime: s.ScheduleStartTime,
	}
}

func updateError(err error, kind string, obj client.Object) error {
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return nil
	case apierrors.IsConflict(err):
		return errStale
	}
	return fmt.Errorf("update the status of %s %s: %w", kind, klog.KObj(obj), err)
}
