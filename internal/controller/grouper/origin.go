package grouper

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// originOf returns what the groups of one of w's gangs say about their workload. roles are that gang's, or nil if those are not known.
func originOf(api workload.API, w *workload.Workload, replica string, roles []workload.Role) *schedulingv1alpha1.Workload {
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
		Part: cut(partOf(w, replica, roles), validation.DNS1123SubdomainMaxLength),
	}
}

// partOf names a gang by its replica and its first role, as far as that tells it from others. It returns "" for a workload's only gang, and for its main one.
func partOf(w *workload.Workload, replica string, roles []workload.Role) string {
	if replica == "0" && w.Replicas <= 1 {
		replica = ""
	}
	parts := []string{w.Component, replica, leadOf(w, roles)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "-")
}

// leadOf returns the name of a gang's first role, or "" if the gang needs no name.
func leadOf(w *workload.Workload, roles []workload.Role) string {
	if len(roles) == 0 || roles[0].Gang == "" {
		return ""
	}
	lead := roles[0]
	// A GangTemplate may have taken the role out of the gang that the workload gives it.
	isInGang := func(role workload.Role) bool { return role.Gang == lead.Gang || role.Name == lead.Name }
	if !slices.ContainsFunc(w.Roles, func(role workload.Role) bool { return !isInGang(role) }) {
		return ""
	}
	// The first role may have ended, and the name must not change for that.
	return w.Roles[slices.IndexFunc(w.Roles, isInGang)].Name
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
