package queue

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// placeholdersFor stands for n members of the gang's i-th group, which has a placeholder. They have the priority and the scheduler of like.
func placeholdersFor(e *entry, i, n int, like *corev1.Pod) plan.Placeholders {
	if n == 0 {
		return plan.Placeholders{}
	}
	var present []*corev1.Pod
	for _, m := range e.groups[i].members {
		staysDone := e.quorum.Continues && m.counted().State == gang.Succeeded
		if m.pending() || m.onNode() || staysDone {
			present = append(present, m.pod)
		}
	}
	return placeholdersOf(e.Groups[i].Spec, podToCome(e, i), n, present, like)
}

// copiesOf stands for n members of the gang's i-th group that will be like model, which is one of them. The group need not have a placeholder.
// They take the ranks of the pending members of other templates, and have the priority and the scheduler of like.
func copiesOf(e *entry, i, n int, model, like *corev1.Pod) plan.Placeholders {
	if n == 0 {
		return plan.Placeholders{}
	}
	g := e.groups[i]
	template := g.members[model.UID].counted().Template
	var staying []*corev1.Pod
	for _, m := range g.members {
		isLikeModel := m.pending() && m.counted().Template == template
		if isLikeModel || m.onNode() {
			staying = append(staying, m.pod)
		}
	}
	group := e.Groups[i].Spec
	return placeholdersOf(group, withDevices(source.CopyOf(group, model)), n, staying, like)
}

// podToCome describes the members that the placeholder of the gang's i-th group stands for.
func podToCome(e *entry, i int) *source.Coming {
	return withDevices(source.PodToCome(e.Groups[i].Spec, livePods(e.groups[i:i+1]), livePods(slices.Concat(e.groups[:i], e.groups[i+1:]))))
}

// withDevices counts the DRA devices of a pod to come in its overhead, where a member's are.
func withDevices(coming *source.Coming) *source.Coming {
	if len(coming.Devices) > 0 {
		coming.Pod.Spec.Overhead = quota.Add(coming.Pod.Spec.Overhead, coming.Devices)
	}
	return coming
}

// livePods yields the members of groups that wait or run.
func livePods(groups []*group) iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		for _, g := range groups {
			for _, m := range g.members {
				isLive := m.pending() || m.onNode()
				if isLive && !yield(m.pod) {
					return
				}
			}
		}
	}
}

func placeholdersOf(group *gang.Spec, coming *source.Coming, n int, present []*corev1.Pod, like *corev1.Pod) plan.Placeholders {
	coming.Pod.Spec.Priority = like.Spec.Priority
	coming.Pod.Spec.SchedulerName = like.Spec.SchedulerName
	inheritScope(&coming.Pod.Spec, like)
	sample := plan.Candidate{Pod: coming.Pod, Shape: gang.ShapeOf(coming.Pod), HeldAs: hold.Placeholder}
	// This runs during the plan, without the lock, and so reads nothing of the queue.
	each := func(yield func(plan.Candidate) bool) {
		for pod, sameShape := range coming.Pods(n, present) {
			member := plan.Candidate{Pod: pod, Shape: sample.Shape, HeldAs: hold.Placeholder}
			if !sameShape {
				member.Shape = gang.ShapeOf(pod)
			}
			addClaimTemplates(pod, coming.OwnVolumes)
			if !yield(member) {
				return
			}
		}
	}
	return plan.Placeholders{Sample: sample, Count: n, Each: each, Obstacle: coming.Obstacle, Definition: group.Placeholder}
}

// addClaimTemplates says for each of a made-up pod's own volumes what its claim is made from, in the way that [plan.Placeholders] describes.
func addClaimTemplates(pod *corev1.Pod, own map[string]*corev1.PersistentVolumeClaimSpec) {
	for i, v := range pod.Spec.Volumes {
		spec, isOwn := own[v.Name]
		if !isOwn {
			continue
		}
		template := &corev1.PersistentVolumeClaimTemplate{}
		template.Name = v.PersistentVolumeClaim.ClaimName
		if spec != nil {
			template.Spec = *spec
		}
		pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}
	}
}
