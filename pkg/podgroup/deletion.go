package podgroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// parallelDeletions is the number of members that one gang deletes at a time.
const parallelDeletions = 8

var memberLossDeletions = prometheus.NewCounter(prometheus.CounterOpts{
	Name: "lockstep_member_loss_deletions_total",
	Help: "Members deleted under memberLossPolicy DeleteGroup because their gang stayed below its minimum.",
})

// applyLossPolicy deletes the bound members of a gang whose time for repair is up, or returns when it will be.
func (r *reconciler) applyLossPolicy(ctx context.Context, observed *observedGang, now time.Time) (time.Time, error) {
	brokenGroup, due := observed.dueForDeletion(now)
	if brokenGroup == nil {
		return time.Time{}, nil
	}
	if due.After(now) {
		return due, nil
	}
	// The groups are read last, so that what the scheduler says about the replacements is as fresh as it can be.
	if err := r.confirmMembers(ctx, observed); err != nil {
		return time.Time{}, err
	}
	if err := r.confirmWorkload(ctx, brokenGroup); err != nil {
		return time.Time{}, err
	}
	if err := r.confirmGroups(ctx, observed); err != nil {
		return time.Time{}, err
	}
	deletion, members := observed.planDeletion(brokenGroup)
	klog.FromContext(ctx).Info("Deleting the members of a broken gang", "members", len(members), "cause", deletion.cause.Message)
	r.tracker.beginDeletion(observed, deletion)
	var requests errgroup.Group
	requests.SetLimit(parallelDeletions)
	for _, m := range members {
		requests.Go(func() error { return r.deleteMember(ctx, m, deletion.cause.Message) })
	}
	if err := requests.Wait(); err != nil {
		return time.Time{}, err
	}
	r.tracker.endDeletion(observed, deletion, time.Now())
	return time.Time{}, nil
}

// confirmMembers reads the gang's members from the API server, and returns errStale unless they are the observed ones.
func (r *reconciler) confirmMembers(ctx context.Context, observed *observedGang) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.kube.CoreV1().Pods(observed.gang.Root.Namespace).List(ctx, options)
	})
	pages.PageBufferSize = 1
	groups := map[gang.Ref]*gang.Members{}
	unseen := 0
	for _, group := range observed.groups {
		groups[group.Ref] = group.Members
		unseen += group.Members.Len()
	}
	// No selector finds the members of a group that is made from a workload.
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		live := r.options.store(obj.(*corev1.Pod)).member
		if live == nil || groups[live.Group] == nil {
			return nil
		}
		if cached := groups[live.Group].Get(live.UID); !ptr.Equal(cached, live) {
			return errStale
		}
		unseen--
		return nil
	})
	if err != nil {
		return fmt.Errorf("list the members of %s: %w", observed.gang.Root.Ref, err)
	}
	if unseen != 0 {
		return errStale
	}
	return nil
}

// confirmWorkload returns errStale if the gang's groups are made from a workload that has shrunk or stopped since.
func (r *reconciler) confirmWorkload(ctx context.Context, brokenGroup *observedGroup) error {
	current, err := r.grouper.StillNeeds(ctx, brokenGroup.podGroup)
	if err == nil && !current {
		return errStale
	}
	return err
}

// confirmGroups is confirmMembers for the gang's definition, and for what the scheduler has stored about it.
func (r *reconciler) confirmGroups(ctx context.Context, observed *observedGang) error {
	live, err := r.readGroups(ctx, observed)
	if err != nil {
		return err
	}
	definition := live.Gang(observed.gang.Root.Ref)
	sameSpec := func(leaf *gang.Spec, cached *observedGroup) bool {
		return leaf.UID == cached.UID && live.PodGroup(leaf.Ref).Generation == cached.podGroup.Generation
	}
	stored, _ := live.SchedulerStatus(observed.gang.Root.Ref)
	status := ptr.Deref(stored, schedulingv1alpha1.SchedulerStatus{})
	if definition == nil || definition.Obstacle != observed.gang.Obstacle || definition.Policy != observed.gang.Policy ||
		!slices.EqualFunc(definition.Root.Leaves(), observed.groups, sameSpec) || status.UnplaceableMember != observed.scheduler.UnplaceableMember {
		return errStale
	}
	return nil
}

// readGroups returns a catalog of the observed PodGroups, of every GangGroup that might claim them, and of the templates.
func (r *reconciler) readGroups(ctx context.Context, observed *observedGang) (*source.Catalog, error) {
	live := source.NewCatalog(r.options.Args)
	namespace := observed.gang.Root.Namespace
	gangGroups, err := r.groups.LockstepV1alpha1().GangGroups(namespace).List(ctx, metav1.ListOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list the GangGroups of %s: %w", namespace, err)
	}
	for _, gg := range gangGroups.Items {
		live.SetGangGroup(source.GangGroupRef(namespace, gg.Name), &gg)
	}
	templates, err := r.groups.LockstepV1alpha1().GangTemplates(namespace).List(ctx, metav1.ListOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list the GangTemplates of %s: %w", namespace, err)
	}
	for _, template := range templates.Items {
		live.SetTemplate(types.NamespacedName{Namespace: namespace, Name: template.Name}, &template)
	}
	for _, group := range observed.groups {
		pg, err := r.groups.SchedulingV1alpha1().PodGroups(namespace).Get(ctx, group.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, errStale
		}
		if err != nil {
			return nil, fmt.Errorf("get %s: %w", group.Ref, err)
		}
		// The members that name a template have just been confirmed.
		pg.Spec.GangTemplate = cmp.Or(pg.Spec.GangTemplate, &schedulingv1alpha1.GangTemplateReference{Name: group.template})
		live.SetPodGroup(group.Ref, pg)
	}
	return live, nil
}

func (r *reconciler) deleteMember(ctx context.Context, m *gang.Member, message string) error {
	pod := klog.KRef(m.Group.Namespace, m.Name)
	err := r.untrack(ctx, m)
	if err == nil {
		err = r.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(m.UID)))
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("delete member %s: %w", pod, err)
	}
	memberLossDeletions.Inc()
	r.warn(ctx, corev1.ObjectReference{APIVersion: "v1", Kind: gang.KindPod, Namespace: pod.Namespace, Name: pod.Name, UID: m.UID},
		"Delete", gang.Diagnosis{Reason: schedulingv1alpha1.ReasonGroupDeleted, Message: message})
	return nil
}

// untrack keeps a Job from counting a member that is about to be deleted, which could otherwise complete its index by exiting with 0.
// The loss that has led to the deletion has been counted, so a Job that keeps losing members still fails in the end.
func (r *reconciler) untrack(ctx context.Context, m *gang.Member) error {
	if !m.Job.Tracked {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "$deleteFromPrimitiveList/finalizers": [%q]}}`, m.UID, batchv1.JobTrackingFinalizer)
	_, err := r.kube.CoreV1().Pods(m.Group.Namespace).Patch(ctx, m.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
