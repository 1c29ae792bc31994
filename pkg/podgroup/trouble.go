package podgroup

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// isTrouble is true of the reasons for which a group is degraded though it has lost no member.
func isTrouble(reason string) bool {
	switch reason {
	case schedulingv1alpha1.ReasonImageError, schedulingv1alpha1.ReasonConfigError, schedulingv1alpha1.ReasonCrashLoop, schedulingv1alpha1.ReasonNodeNotReady:
		return true
	}
	return false
}

// trouble returns the Degraded condition of a group that has too few members without those that cannot run, or else zero.
// It names the one that was bound first, so that it stays the same while the kubelet retries.
func (g *observedGroup) trouble(now time.Time) conditionValue {
	var first *gang.Member
	troubled := 0
	for m := range g.Members.Current() {
		cannotRun := m.Trouble.Lasts(now) || g.outages[m.Node] != ""
		if m.State == gang.Bound && cannotRun {
			first = gang.FirstBound(first, m)
			troubled++
		}
	}
	if troubled == 0 || g.gap()+troubled <= 0 {
		return conditionValue{}
	}
	reason, what, remedy := g.explain(first)
	message := fmt.Sprintf("member %s on node %s %s; %s", first.Name, first.Node, what, remedy)
	if troubled > 1 {
		message += fmt.Sprintf("; %s cannot run either", gang.Counted(troubled-1, "other member"))
	}
	return conditionValue{metav1.ConditionTrue, reason, message}
}

// explain says why a member cannot run, and what to do about it.
func (g *observedGroup) explain(m *gang.Member) (reason, what, remedy string) {
	pod := fmt.Sprintf("-n %s %s", m.Group.Namespace, m.Name)
	switch outage := g.outages[m.Node]; {
	case outage != "":
		return schedulingv1alpha1.ReasonNodeNotReady, "cannot run, because the node " + outage,
			"bring the node back or, once it is off, taint it node.kubernetes.io/out-of-service or delete it, so that the pod can be replaced"
	case m.Trouble.Category == gang.BadImage:
		return schedulingv1alpha1.ReasonImageError, fmt.Sprintf("cannot get its image %s (%s)", m.Trouble.Image, m.Trouble.Reason),
			"check the image's name, its registry and the pod's imagePullSecrets"
	case m.Trouble.Category == gang.BadConfig:
		return schedulingv1alpha1.ReasonConfigError, fmt.Sprintf("has a container that cannot be created (%s)", m.Trouble.Reason),
			"check the Secrets, ConfigMaps and securityContext that it uses, with kubectl describe pod " + pod
	}
	return schedulingv1alpha1.ReasonCrashLoop, fmt.Sprintf("keeps crashing (%s)", m.Trouble.Reason),
		"look for the cause with kubectl logs --all-containers " + pod
}

// nextSettling returns the next time at which a crash loop is over if its pod has not changed by then, or zero.
func (o *observedGang) nextSettling(now time.Time) (next time.Time) {
	for _, group := range o.groups {
		for m := range group.Members.Current() {
			if m.Trouble.SettlesAt.After(now) {
				next = gang.Earliest(next, m.Trouble.SettlesAt)
			}
		}
	}
	return next
}
