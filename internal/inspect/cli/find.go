package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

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

// likelyTypes are tried in turn for a name that has no type.
var likelyTypes = []string{"pods", "jobs.batch", "cronjobs.batch", "deployments.apps", "statefulsets.apps"}

func get(ctx context.Context, family *cluster.Family, t target) (object *unstructured.Unstructured, err error) {
	if t.kind != "" {
		return family.Get(ctx, t.kind, t.name)
	}
	for _, kind := range likelyTypes {
		object, err = family.Get(ctx, kind, t.name)
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return object, err
		}
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, t.name)
}

func (p *plugin) findObject(ctx context.Context, c *view.Cluster, t target, namespace string) (match, error) {
	family, err := cluster.NewFamily(p.kubectl, namespace)
	if err != nil {
		return match{}, err
	}
	object, err := get(ctx, family, t)
	if err != nil {
		return match{}, err
	}
	found, err := jobsMadeBy(ctx, c, family, object)
	if err != nil {
		return match{}, err
	}
	if len(found.jobs) == 0 {
		return match{without: view.ExplainPodless(object, family.Warnings(ctx, object))}, nil
	}
	found.jobs = slices.DeleteFunc(found.jobs, func(job *view.Job) bool { return !t.hasPartOf(job) })
	if len(found.jobs) == 0 {
		return match{}, fmt.Errorf("%s has no part %q", t.name, t.part)
	}
	return found, nil
}

// jobsMadeBy returns the jobs whose groups or pods descend from object. That may be a pod itself.
func jobsMadeBy(ctx context.Context, c *view.Cluster, family *cluster.Family, object *unstructured.Unstructured) (found match, err error) {
	pods, err := family.Pods(ctx, object)
	if err != nil {
		return match{}, err
	}
	for _, job := range c.Jobs {
		if job.Namespace == object.GetNamespace() && family.DescendsFrom(ctx, job.Controller, object.GetUID()) {
			found.jobs = append(found.jobs, job)
		}
	}
	seen := sets.New(found.jobs...)
	for _, pod := range pods {
		job := c.JobWith(pod)
		if pod.UID == object.GetUID() && !job.IsPlainPod() {
			found.member = pod
		}
		if !seen.Has(job) {
			seen.Insert(job)
			found.jobs = append(found.jobs, job)
		}
	}
	return found, nil
}
