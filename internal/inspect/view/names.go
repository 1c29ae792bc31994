package view

import (
	"regexp"

	"k8s.io/apimachinery/pkg/types"
)

// The scheduler names a group by its own name, and an object of another namespace only by its UID.
var (
	strangerInMessage = regexp.MustCompile(`a (?:PodGroup|GangGroup|Pod) of another namespace \(UID ([\w-]+)\)`)
	groupInMessage    = regexp.MustCompile(`(PodGroup|GangGroup) [a-z0-9-]+/([a-z0-9]([a-z0-9.-]*[a-z0-9])?)`)
)

// nameOthers gives the jobs that job refers to the names of their workloads, as far as the caller can see them.
func (c *Cluster) nameOthers(job *Job) {
	for i := range job.BlockedBy {
		c.name(&job.BlockedBy[i])
	}
	job.Message = c.withNames(job.Message, job.Namespace)
	for i := range job.Runs {
		run := &job.Runs[i]
		run.Message = c.withNames(run.Message, job.Namespace)
		if run.EvictedFor != nil {
			c.name(run.EvictedFor)
		}
	}
}

func (c *Cluster) name(other *Other) {
	if job := c.byUID[other.UID]; job != nil {
		other.Namespace = job.Namespace
		other.Title = job.Title()
	}
}

func (c *Cluster) withNames(message, namespace string) string {
	message = groupInMessage.ReplaceAllStringFunc(message, func(match string) string {
		parts := groupInMessage.FindStringSubmatch(match)
		if job := c.JobOfGroup(parts[1], namespace, parts[2]); job != nil {
			return job.Title()
		}
		return match
	})
	return strangerInMessage.ReplaceAllStringFunc(message, func(match string) string {
		if job := c.byUID[types.UID(strangerInMessage.FindStringSubmatch(match)[1])]; job != nil {
			return job.Title() + " in " + job.Namespace
		}
		return match
	})
}
