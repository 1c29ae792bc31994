package podgroup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// parallelDeletions is the number of members that one gang deletes at a time.
const parallelDeletions = 8

var memberLossDeletions = prometheus.NewCounter(prometheus.CounterOpts{
	Name: "lockstep_member_loss_deletions_total",
	Help: "Members deleted under memberLossPolicy DeleteGroup because their gang stayed below its minimum.",
})

// applyLossPolicy deletes the bound members of a gang whose time for repair is up, or returns how much of it is left.
func (r *reconciler) applyLossPolicy(ctx context.Context, key gangKey, v *view, now time.Time) (time.Duration, error) {
	culprit, due := v.condemned()
	if culprit == nil {
		return 0, nil
	}
	if due.After(now) {
		return due.Sub(now), nil
	}
	if err := r.confirm(ctx, key, v); err != nil {
		return 0, err
	}
	c, members := v.planClearing(culprit)
	klog.FromContext(ctx).Info("Deleting the members of a broken gang", "members", len(members), "cause", c.cause.Message)
	r.witness.beginClearing(v, c)
	var deletions errgroup.Group
	deletions.SetLimit(parallelDeletions)
	for _, pod := range members {
		deletions.Go(func() error { return r.deleteMember(ctx, pod, c.cause.Message) })
	}
	if err := deletions.Wait(); err != nil {
		return 0, err
	}
	r.witness.endClearing(v, c, time.Now())
	return 0, nil
}

// confirm reads the gang from the API server, and returns errStale unless that is what the view shows.
func (r *reconciler) confirm(ctx context.Context, key gangKey, v *view) error {
	live, err := r.readGroups(ctx, key.Namespace, v)
	if err != nil {
		return err
	}
	g, found := live.resolve(key)
	sameSpec := func(a, b gang.Group) bool {
		return a.PodGroup.UID == b.PodGroup.UID && a.PodGroup.Generation == b.PodGroup.Generation
	}
	if !found || g.Obstacle != v.Obstacle || g.Policy(r.options.Args) != v.policy || !slices.EqualFunc(g.Groups, v.Groups, sameSpec) {
		return errStale
	}
	for _, group := range v.groups {
		pods, err := r.readMembers(ctx, group.PodGroup)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(pods, group.pods, alike) {
			return errStale
		}
	}
	return nil
}

// readGroups returns a catalog of the view's PodGroups and of every GangGroup that might claim them.
func (r *reconciler) readGroups(ctx context.Context, namespace string, v *view) (catalog, error) {
	live := newCatalog()
	gangGroups, err := r.groups.LockstepV1alpha1().GangGroups(namespace).List(ctx, metav1.ListOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return live, fmt.Errorf("list the GangGroups of %s: %w", namespace, err)
	}
	var errs []error
	for i := range gangGroups.Items {
		errs = append(errs, live.gangGroups.Add(&gangGroups.Items[i]))
	}
	for _, group := range v.groups {
		pg, err := r.groups.SchedulingV1alpha1().PodGroups(namespace).Get(ctx, group.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return live, errStale
		}
		if err != nil {
			return live, fmt.Errorf("get PodGroup %s/%s: %w", namespace, group.Name, err)
		}
		errs = append(errs, live.podGroups.Add(pg))
	}
	return live, errors.Join(errs...)
}

// readMembers returns a PodGroup's members, by name.
func (r *reconciler) readMembers(ctx context.Context, pg *schedulingv1alpha1.PodGroup) ([]*corev1.Pod, error) {
	if len(pg.Name) > validation.LabelValueMaxLength {
		return nil, nil // It can have none, and the API server would refuse the selector.
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.kube.CoreV1().Pods(pg.Namespace).List(ctx, options)
	})
	pages.PageBufferSize = 1
	var pods []*corev1.Pod
	selector := metav1.ListOptions{LabelSelector: schedulingv1alpha1.PodGroupLabel + "=" + pg.Name}
	err := pages.EachListItem(ctx, selector, func(obj runtime.Object) error {
		pods = append(pods, newMember(obj.(*corev1.Pod)).pod())
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the members of PodGroup %s: %w", klog.KObj(pg), err)
	}
	slices.SortFunc(pods, byName)
	return pods, nil
}

func (r *reconciler) deleteMember(ctx context.Context, pod *corev1.Pod, message string) error {
	err := r.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("delete member %s: %w", klog.KObj(pod), err)
	}
	memberLossDeletions.Inc()

	// A recorder would drop Events from a large gang, and at shutdown.
	_, err = r.kube.EventsV1().Events(pod.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{GenerateName: pod.Name + "-"},
		EventTime:           metav1.NowMicro(),
		ReportingController: controllerName,
		ReportingInstance:   controllerName,
		Type:                corev1.EventTypeWarning,
		Action:              "Delete",
		Reason:              schedulingv1alpha1.ReasonGroupDeleted,
		Regarding:           corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Note:                gang.Bounded(message),
	}, metav1.CreateOptions{})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not record the deletion of a member", "pod", klog.KObj(pod))
	}
	return nil
}
