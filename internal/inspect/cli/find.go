package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// match is what a target stands for.
type match struct {
	// jobs has those that wait first.
	jobs []*view.Job
	// member is set if the target is a pod of a gang.
	member *view.Pod
	// without is the story of an object that has no job.
	without view.Story
}

// find looks among the jobs first. Any other object is asked for, and stands for the jobs that it has made.
func (p *plugin) find(ctx context.Context, c *view.Cluster, t target, namespace string, allNamespaces bool) (found match, err error) {
	for _, job := range c.Jobs {
		if (allNamespaces || job.Namespace == namespace) && t.names(c, job) {
			found.jobs = append(found.jobs, job)
		}
	}
	if len(found.jobs) == 0 {
		found, err = p.findObject(ctx, c, t, namespace)
	}
	switch {
	case meta.IsNoMatchError(err):
		return found, fmt.Errorf("the cluster has no resource type %q", t.kind)
	case apierrors.IsNotFound(err) && allNamespaces:
		return found, fmt.Errorf("%s is not found among the jobs that you can see", t)
	case apierrors.IsNotFound(err):
		return found, fmt.Errorf("%s is not found in namespace %q", t, namespace)
	}
	slices.SortStableFunc(found.jobs, func(a, b *view.Job) int { return cmp.Compare(urgency(a), urgency(b)) })
	return found, err
}

func urgency(job *view.Job) int {
	if job.State == view.Waiting {
		return 0
	}
	return 1
}

func (p *plugin) findObject(ctx context.Context, c *view.Cluster, t target, namespace string) (found match, err error) {
	family, err := cluster.NewFamily(p.kubectl, namespace)
	if err != nil {
		return found, err
	}
	object, err := family.Get(ctx, cmp.Or(t.kind, "pods"), t.name)
	if t.kind == "" && apierrors.IsNotFound(err) {
		object, err = family.Get(ctx, "jobs.batch", t.name)
	}
	if err != nil {
		return found, err
	}
	pods, err := family.Pods(ctx, object)
	if err != nil {
		return found, err
	}
	hasParts := false
	add := func(job *view.Job) {
		hasParts = true
		if t.hasPartOf(job) && !slices.Contains(found.jobs, job) {
			found.jobs = append(found.jobs, job)
		}
	}
	for _, job := range c.Jobs {
		if job.Namespace == namespace && family.DescendsFrom(ctx, job.Controller, object.GetUID()) {
			add(job)
		}
	}
	for _, pod := range pods {
		if gang := c.JobOfGroup(source.KindPodGroup, namespace, pod.Group); gang != nil && pod.UID == object.GetUID() {
			found.member = pod
		}
		add(c.JobWith(pod))
	}
	switch {
	case len(found.jobs) > 0:
	case hasParts:
		return found, apierrors.NewNotFound(object.GroupVersionKind().GroupVersion().WithResource(t.kind).GroupResource(), t.String())
	default:
		found.without = view.ExplainPodless(object, family.Warnings(ctx, object))
	}
	return found, nil
}
