package podgroup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	kubeinformers "k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/controller/demand"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// keepDemand keeps the demand pods until ctx ends. Nothing else in the controller needs the objects that shape a pod to come.
func (r *reconciler) keepDemand(ctx context.Context) {
	factory := kubeinformers.NewSharedInformerFactoryWithOptions(r.kube, 0, kubeinformers.WithTransform(r.options.trim))
	reshape := func(set func(*source.Catalog) []gang.Change) {
		r.tracker.mu.Lock()
		defer r.tracker.mu.Unlock()
		for _, change := range set(r.tracker.catalog) {
			r.markChanged(change.Gang)
		}
	}
	limits, limitsErr := factory.Core().V1().LimitRanges().Informer().AddEventHandler(handle(func(before, after *corev1.LimitRange) {
		reshape(func(c *source.Catalog) []gang.Change {
			return c.SetLimitRange(client.ObjectKeyFromObject(cmp.Or(after, before)), after, time.Now())
		})
	}))
	classes, classesErr := factory.Node().V1().RuntimeClasses().Informer().AddEventHandler(handle(func(before, after *nodev1.RuntimeClass) {
		reshape(func(c *source.Catalog) []gang.Change { return c.SetRuntimeClass(cmp.Or(after, before).Name, after) })
	}))
	claims, claimsErr := factory.Resource().V1().ResourceClaimTemplates().Informer().AddEventHandler(handle(func(before, after *resourcev1.ResourceClaimTemplate) {
		reshape(func(c *source.Catalog) []gang.Change {
			return c.SetClaimTemplate(client.ObjectKeyFromObject(cmp.Or(after, before)), after)
		})
	}))
	err := errors.Join(limitsErr, classesErr, claimsErr)
	if err == nil {
		factory.Start(ctx.Done())
		err = r.demand.Run(ctx, limits.HasSynced, classes.HasSynced, claims.HasSynced)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Autoscalers will not see placeholders")
	}
}

// demandOf returns what autoscalers have to see of a gang besides its members, or nil if that is nothing.
func demandOf(t *memberTracker, ref gang.Ref) *demand.Gang {
	t.mu.Lock()
	defer t.mu.Unlock()
	definition := t.catalog.Gang(ref)
	if definition == nil || !slices.ContainsFunc(definition.Root.Leaves(), func(leaf *gang.Spec) bool { return leaf.Placeholder != nil }) {
		return nil
	}
	g := t.gang(definition)
	quorum := g.Quorum()
	if !quorum.Met() || quorum.Expected() == 0 {
		return nil
	}
	status, _ := t.catalog.SchedulerStatus(ref)
	degraded := slices.ContainsFunc(g.Groups, func(group gang.Group) bool {
		pg := t.catalog.PodGroup(group.Ref)
		return pg != nil && meta.IsStatusConditionTrue(pg.Status.Conditions, schedulingv1alpha1.ConditionDegraded)
	})
	stage, asks := stageOf(ptr.Deref(status, schedulingv1alpha1.SchedulerStatus{}), g.Running(), degraded)
	if !asks {
		return nil
	}
	d := &demand.Gang{Root: g.Root, Stage: stage}
	var lastBind time.Time
	for i, group := range g.Groups {
		share := quorum.Groups[i]
		sample, boundAt := surveyMembers(group.Members)
		lastBind = gang.Latest(lastBind, boundAt)
		d.Groups = append(d.Groups, demand.Group{
			Spec: group.Spec, Placed: min(group.MinMember-share.Need, group.Members.Count(gang.Bound)), Pending: share.Present(), Expected: share.Expected, Sample: sample,
		})
	}
	if !slices.ContainsFunc(d.Groups, func(group demand.Group) bool { return group.Sample.UID != "" }) {
		return nil
	}
	// Members that never come keep nodes no longer than they keep room.
	if stage == demand.Started {
		d.Until = lastBind.Add(t.maxHold)
	}
	return d
}

// stageOf goes by what the scheduler has said about a gang that awaits members. asks is false if more nodes would not help.
func stageOf(status schedulingv1alpha1.SchedulerStatus, running, degraded bool) (stage demand.Stage, asks bool) {
	switch status.Reason {
	case schedulingv1alpha1.ReasonUnschedulable:
		return demand.LacksRoom, true
	case schedulingv1alpha1.ReasonReserving:
		// A gang that has evicted others has its room once those have gone.
		hasEvicted := status.HoldsUntil != nil && status.GathersUntil == nil
		return demand.LacksRoom, !hasEvicted
	case "", schedulingv1alpha1.ReasonPreparing, corev1.PodReasonSchedulerError:
		if running {
			// Nothing says that lost members will be made again, and their replacements ask for room themselves.
			return demand.Started, !degraded
		}
		return demand.Undecided, true
	}
	// The gang exceeds a quota, or its Team's max.
	return demand.Undecided, false
}

// surveyMembers returns the youngest of the members that Lockstep has placed or may place, and the time of the last bind.
func surveyMembers(members *gang.Members) (sample demand.Member, lastBind time.Time) {
	var youngest *gang.Member
	for m := range members.Current() {
		lastBind = gang.Latest(lastBind, m.BoundAt)
		isLive := m.State == gang.Pending || m.State == gang.Bound
		if !isLive || !m.Ours {
			continue
		}
		if youngest == nil || cmp.Or(m.Created.Compare(youngest.Created), cmp.Compare(m.Name, youngest.Name)) > 0 {
			youngest = m
		}
	}
	if youngest != nil {
		sample = demand.Member{Name: youngest.Name, UID: youngest.UID}
	}
	return sample, lastBind
}
