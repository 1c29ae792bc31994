package view

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// JobWith returns the job that a pod is part of. One that is in none of the known jobs is a job by itself.
func (c *Cluster) JobWith(pod *Pod) *Job {
	job := cmp.Or(c.JobOfGroup(source.KindPodGroup, pod.Namespace, pod.Group), c.Job(pod.UID))
	if job == nil {
		job = c.jobOfPod(pod)
		c.nameOthers(job)
	}
	return job
}

func (c *Cluster) jobOfPod(pod *Pod) *Job {
	run := Run{
		Queued:       pod.Created,
		Started:      pod.Bound,
		Ended:        pod.Ended,
		Pods:         1,
		Devices:      c.devicesOf(pod),
		LimitSeconds: pod.LimitSeconds,
		User:         pod.User,
		Reason:       pod.Ending.Reason,
	}
	if pod.Ending.Message != "" {
		run.Message = "it " + pod.Ending.Message
	}
	if pod.Ending.EvictedFor.Kind != "" {
		run.EvictedFor = new(otherOf(pod.Ending.EvictedFor))
	}
	if len(run.Devices) > 0 {
		run.PodsWithDevices = 1
	}
	job := &Job{
		Namespace:    pod.Namespace,
		Kind:         "Pod",
		Name:         pod.Name,
		Object:       Object{Kind: "Pod", Name: pod.Name, UID: pod.UID},
		Team:         c.teamOf[pod.Namespace],
		User:         pod.User,
		Since:        cmp.Or(pod.Ended, pod.Bound, pod.Created),
		Pods:         1,
		Devices:      run.Devices,
		LimitSeconds: pod.LimitSeconds,
		Priority:     &pod.Priority,
		Runs:         []Run{run},
		Controller:   pod.Controller,
	}
	switch {
	case pod.Phase == corev1.PodSucceeded:
		job.State = Succeeded
	case pod.Phase == corev1.PodFailed:
		job.State = Failed
	case pod.Node != "":
		job.State = Running
		job.EndsBy = pod.Deadline
	case pod.Group != "":
		job.State = Waiting
		job.Reason = gang.ReasonPodGroupNotFound
		job.Message = pod.WithoutGroup
	default:
		job.State = Waiting
		job.Reason = pod.Reason
		job.Message = pod.Message
	}
	if pod.WithinGuarantee && job.IsActive() {
		job.Guarantee = schedulingv1alpha1.GuaranteeWithin
	}
	return job
}
