package workload

import (
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// jobSetByNodeSelector is the annotation by which exclusive placement uses nodes that were labelled and tainted for each Job, and no affinities.
const jobSetByNodeSelector = "alpha." + jobSetPrefix + "node-selector"

// volumeClaimPolicy has claims that a JobSet makes once, and gives to all pods that mount them.
type volumeClaimPolicy struct {
	Templates []volumeClaimTemplate `json:"templates"`
}

// laterJobs describes the pods of a JobSet's Jobs that do not exist yet.
type laterJobs struct {
	set      *unstructured.Unstructured
	jobs     []replicatedJob
	policies []volumeClaimPolicy
}

// ofStage is for all Jobs of the i-th replicated job.
func (l laterJobs) ofStage(i int) LaterPods {
	later := l.ofJob(i, 0)
	if j := &l.jobs[i]; ptr.Deref(j.Replicas, 1) > 1 {
		later.Placeholder.PodsPerJob = max(j.Template.Spec.size(), 0)
	}
	return later
}

// ofExclusiveJob is for one Job that has a domain of its own.
func (l laterJobs) ofExclusiveJob(i, index int, domain string) LaterPods {
	j := &l.jobs[i]
	later := l.ofJob(i, index)
	p := later.Placeholder
	p.CopyOf = &schedulingv1alpha1.MemberSelector{MatchLabels: map[string]string{jobSetPrefix + "replicatedjob-name": j.Name}, WholeGang: true}
	if !has(l.set.GetAnnotations(), jobSetByNodeSelector) && !has(j.Template.Metadata.Annotations, jobSetByNodeSelector) {
		later.keepExclusive(domain, jobKeyLabel, jobPriorityLabel)
		return later
	}
	selector := map[string]string{"alpha." + jobSetPrefix + "namespaced-job": l.set.GetNamespace() + "_" + p.Labels[batchv1.JobNameLabel]}
	maps.Copy(selector, p.NodeSelector)
	p.NodeSelector = selector
	p.Tolerations = append(slices.Clip(p.Tolerations),
		corev1.Toleration{Key: "alpha." + jobSetPrefix + "no-schedule", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	return later
}

// ofJob describes the first pod of one Job of the i-th replicated job.
func (l laterJobs) ofJob(i, index int) LaterPods {
	j := &l.jobs[i]
	template := &j.Template.Spec.Template
	later := template.laterPods()
	p := later.Placeholder
	globalIndex := index
	for _, earlier := range l.jobs[:i] {
		globalIndex += int(ptr.Deref(earlier.Replicas, 1))
	}
	p.Labels[jobSetPrefix+"jobset-name"] = l.set.GetName()
	p.Labels[jobSetPrefix+"replicatedjob-name"] = j.Name
	labelForJob(p.Labels, l.set.GetNamespace(), index, globalIndex)
	if j.Template.Spec.CompletionMode != batchv1.NonIndexedCompletion {
		p.Labels[batchv1.JobCompletionIndexAnnotation] = "0"
	}
	for _, policy := range l.policies {
		for _, claim := range policy.Templates {
			if name := claim.Metadata.Name; template.mounts(name) {
				p.Volumes = append(p.Volumes, schedulingv1alpha1.PlaceholderVolume{Name: name, ClaimName: name + "-" + l.set.GetName()})
			}
		}
	}
	return later
}
