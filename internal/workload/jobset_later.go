package workload

import (
	"fmt"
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

// maxExclusiveLabels allows 64 for each Job of the largest JobSet.
const maxExclusiveLabels = 64 * maxJobSetRoles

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
	later := l.ofFirstJob(i)
	if j := &l.jobs[i]; ptr.Deref(j.Replicas, 1) > 1 {
		later.Placeholder.PodsPerJob = max(j.Template.Spec.size(), 0)
	}
	return later
}

// ofExclusiveJobs is for a replicated job whose Jobs each have a domain of their own. It returns what describes the Job of an index.
// The results share all but their labels and their node selectors.
func (l laterJobs) ofExclusiveJobs(i int, domain string) func(index int) LaterPods {
	j := &l.jobs[i]
	first := l.ofFirstJob(i)
	shared := first.Placeholder
	shared.CopyOf = &schedulingv1alpha1.MemberSelector{MatchLabels: map[string]string{jobSetPrefix + "replicatedjob-name": j.Name}, WholeGang: true}
	byNodeSelector := has(l.set.GetAnnotations(), jobSetByNodeSelector) || has(j.Template.Metadata.Annotations, jobSetByNodeSelector)
	if byNodeSelector {
		shared.Tolerations = append(slices.Clip(shared.Tolerations),
			corev1.Toleration{Key: "alpha." + jobSetPrefix + "no-schedule", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	} else {
		first.keepExclusive(domain, jobKeyLabel, jobPriorityLabel)
	}
	return func(index int) LaterPods {
		p := *shared
		p.Labels = maps.Clone(shared.Labels)
		labelForJob(p.Labels, l.set.GetNamespace(), index, int(number(shared.Labels[jobGlobalIndexLabel]))+index)
		if byNodeSelector {
			p.NodeSelector = map[string]string{"alpha." + jobSetPrefix + "namespaced-job": l.set.GetNamespace() + "_" + p.Labels[batchv1.JobNameLabel]}
			maps.Copy(p.NodeSelector, shared.NodeSelector)
		}
		return LaterPods{Placeholder: &p}
	}
}

// check refuses a JobSet whose exclusive Jobs would take too much memory for their labels and node selectors.
func (l laterJobs) check(inheritedDomain string) error {
	entries := 0
	for _, j := range l.jobs {
		if template := &j.Template.Spec.Template; j.domain(inheritedDomain) != "" {
			entries += max(j.roles(inheritedDomain), 0) * (len(template.Metadata.Labels) + len(template.Spec.NodeSelector))
		}
	}
	if entries > maxExclusiveLabels {
		return fmt.Errorf("its Jobs with exclusive placement have more than %d labels and node selectors in all; split it", maxExclusiveLabels)
	}
	return nil
}

// ofFirstJob describes the first pod of the first Job of the i-th replicated job.
func (l laterJobs) ofFirstJob(i int) LaterPods {
	j := &l.jobs[i]
	template := &j.Template.Spec.Template
	later := template.laterPods()
	p := later.Placeholder
	globalIndex := 0
	for _, earlier := range l.jobs[:i] {
		globalIndex += int(ptr.Deref(earlier.Replicas, 1))
	}
	p.Labels[jobSetPrefix+"jobset-name"] = l.set.GetName()
	p.Labels[jobSetPrefix+"replicatedjob-name"] = j.Name
	labelForJob(p.Labels, l.set.GetNamespace(), 0, globalIndex)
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
