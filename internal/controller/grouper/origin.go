package grouper

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// originOf returns what the groups of one of w's gangs say about their workload. gang is a [workload.Role.Gang].
func originOf(api workload.API, w *workload.Workload, replica, gang string) *schedulingv1alpha1.Workload {
	kind := api.Kind
	name := w.Meta.Name
	// Each run of a CronJob is a job of its own to its user.
	if w.Parent != nil && w.Parent.Kind != workload.CronJobKind {
		kind = w.Parent.Kind
		name = w.Parent.Name
	}
	// An owner reference may say anything.
	return &schedulingv1alpha1.Workload{
		Kind: cut(kind, validation.DNS1035LabelMaxLength),
		Name: cut(name, validation.DNS1123SubdomainMaxLength),
		Part: cut(partOf(w, replica, gang), validation.DNS1123SubdomainMaxLength),
	}
}

// partOf names a gang by its replica or by its first role. It returns "" for a workload's only gang, and for its main one.
func partOf(w *workload.Workload, replica, gang string) string {
	if onlyReplica := replica == "0" && w.Replicas == 1; replica != "" && !onlyReplica {
		return replica
	}
	first := slices.IndexFunc(w.Roles, func(role workload.Role) bool { return role.Gang == gang })
	hasOthers := slices.ContainsFunc(w.Roles, func(role workload.Role) bool { return role.Gang != gang })
	if gang == "" || first < 0 || !hasOthers {
		return w.Component
	}
	name, _, _ := strings.Cut(w.Roles[first].Name, "/")
	return name
}

// labelOf returns the value of [schedulingv1alpha1.WorkloadLabel], or "" if no label can have the workload's name.
func labelOf(origin *schedulingv1alpha1.Workload) string {
	value := strings.TrimRight(cut(origin.Name, validation.LabelValueMaxLength), "-._")
	if len(validation.IsValidLabelValue(value)) > 0 {
		return ""
	}
	return value
}

// cut keeps at most the given number of bytes, and only whole characters.
func cut(text string, length int) string {
	return strings.ToValidUTF8(text[:min(len(text), length)], "")
}
