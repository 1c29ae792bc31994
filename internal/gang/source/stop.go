package source

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// StopOf returns why a group's workload has stopped, or nil. w is the group's spec.workload, and may be nil.
func StopOf(w *schedulingv1alpha1.Workload) *schedulingv1alpha1.Stop {
	if w == nil {
		return nil
	}
	return w.Stopped
}

// ResumeTimeOf returns when a group was last resumed, or zero. From then on it counts as a new one. w may be nil.
func ResumeTimeOf(w *schedulingv1alpha1.Workload) time.Time {
	if w == nil {
		return time.Time{}
	}
	return gang.TimeOf(w.ResumeTime)
}

// LivePodGroup returns pg, or nil if that is nil or stopped. To whatever places or admits pods, a stopped group does not exist.
func LivePodGroup(pg *schedulingv1alpha1.PodGroup) *schedulingv1alpha1.PodGroup {
	if pg == nil || StopOf(pg.Spec.Workload) != nil {
		return nil
	}
	return pg
}

// LiveGangGroup is [LivePodGroup] for a GangGroup.
func LiveGangGroup(gg *lockstepv1alpha1.GangGroup) *lockstepv1alpha1.GangGroup {
	if gg == nil || StopOf(gg.Spec.Workload) != nil {
		return nil
	}
	return gg
}

// SaysStopped reports whether a group's conditions were written while it was stopped. After a resumption they say nothing about it.
func SaysStopped(conditions []metav1.Condition) bool {
	scheduled := meta.FindStatusCondition(conditions, schedulingv1alpha1.ConditionScheduled)
	if scheduled == nil {
		return false
	}
	switch scheduled.Reason {
	case schedulingv1alpha1.ReasonSuspended, schedulingv1alpha1.ReasonSucceeded, schedulingv1alpha1.ReasonFailed:
		return true
	}
	return false
}

// createdOf returns when a group was made, or last resumed.
func createdOf(group metav1.Object, w *schedulingv1alpha1.Workload) time.Time {
	return gang.Latest(group.GetCreationTimestamp().Time, ResumeTimeOf(w))
}

// stopObstacle keeps a gang from all but having its status written while one of its groups is stopped. gg may be nil.
func stopObstacle(gg *lockstepv1alpha1.GangGroup, podGroups []*schedulingv1alpha1.PodGroup) gang.Diagnosis {
	stopped := func(kind, name string) gang.Diagnosis {
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonWaitingForGangGroup, Message: fmt.Sprintf("the workload of %s %s has stopped", kind, name)}
	}
	if gg != nil && StopOf(gg.Spec.Workload) != nil {
		return stopped(KindGangGroup, gg.Name)
	}
	for _, pg := range podGroups {
		if StopOf(pg.Spec.Workload) != nil {
			return stopped(KindPodGroup, pg.Name)
		}
	}
	return gang.Diagnosis{}
}
