package grouper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// byJobSet is the index of the Jobs that take something out of the minimum of a JobSet.
const byJobSet = "jobset"

// jobSetOf returns the JobSet whose minimum depends on a workload, if there is one.
func jobSetOf(obj any) (gang.Ref, bool) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	w, ok := obj.(*workload.Workload)
	if !ok || w.Completion == nil {
		return gang.Ref{}, false
	}
	return gang.Ref{Kind: w.Completion.Of.Kind, Namespace: w.Meta.Namespace, Name: w.Completion.Of.Name}, true
}

// followJobs has a JobSet reconciled when one of its Jobs completes pods, or goes.
func (g *Grouper) followJobs(jobs cache.SharedIndexInformer) error {
	changed := func(obj any) {
		if key, found := jobSetOf(obj); found {
			g.queue.Add(key)
		}
	}
	_, err := jobs.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(old, obj any) {
		changed(old)
		changed(obj)
	}})
	return errors.Join(err, jobs.AddIndexers(cache.Indexers{byJobSet: indexBy(jobSetOf)}))
}

// withSizesNow returns w without the pods that its gang need not wait for, which w itself does not show.
func (g *Grouper) withSizesNow(ctx context.Context, key gang.Ref, w *workload.Workload, pods map[Pod]int, have groups) (*workload.Workload, error) {
	// The index exists.
	jobs, _ := g.kinds[workload.JobKind].informer.GetIndexer().ByIndex(byJobSet, key.String())
	changed := *w
	changed.Roles = slices.Clone(w.Roles)
	for pod := range pods {
		// The pods of a restart may be seen before their JobSet says so.
		changed.Restarts = max(changed.Restarts, restartsOf(pod.Identity))
	}
	for _, job := range jobs {
		subtractCompleted(&changed, job.(*workload.Workload).Completion)
	}
	if !mayHaveOutsiders(w, pods, have) {
		return &changed, nil
	}
	outsiders, err := g.countOutsiders(ctx, key, w.Rollout.Selector)
	subtractOutsiders(&changed.Roles[0], outsiders, len(pods) > 0)
	return &changed, err
}

// subtractCompleted leaves out a Job from before the JobSet's last restart, which is about to be made again.
func subtractCompleted(w *workload.Workload, c *workload.Completion) {
	sameJobSet := c.Of.UID == "" || c.Of.UID == w.Meta.UID
	i := slices.IndexFunc(w.Roles, func(role workload.Role) bool { return role.Name == c.Of.Role })
	if !sameJobSet || restartsOf(c.Of) < w.Restarts || i < 0 {
		return
	}
	role := &w.Roles[i]
	role.Size = max(role.Size-c.Pods, 0)
	if c.Failed {
		role.End = &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopFailed, Message: "a Job has failed indexes"}
	} else if role.End == nil {
		role.End = &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopSucceeded, Message: "its Jobs have completed"}
	}
}

// restartsOf returns how often a JobSet had restarted when it made these pods. It is 0 for a revision that is no number.
func restartsOf(pods workload.Identity) int {
	n, _ := strconv.Atoi(pods.Revision)
	return n
}

// mayHaveOutsiders reports whether some of w's pods may lack the label. That takes an update which adds it, and so comes
// before the group has had its full size, or one that removes it.
func mayHaveOutsiders(w *workload.Workload, pods map[Pod]int, have groups) bool {
	if w.Rollout == nil || len(w.Roles) == 0 || w.Stop != nil {
		return false
	}
	role := w.Roles[0]
	for _, pg := range have.podGroups {
		hasItsFullSize := pg.Spec.MinMember == role.Size && pg.Spec.SurplusPolicy == schedulingv1alpha1.SurplusWait
		mayBeAddingIt := !w.Rollout.Settled && !hasItsFullSize
		return mayBeAddingIt || role.Template == ""
	}
	return len(pods) > 0
}

// countOutsiders counts the workload's pods that lack the label. The controller does not watch such pods.
func (g *Grouper) countOutsiders(ctx context.Context, key gang.Ref, selector string) (n int32, _ error) {
	list, err := g.config.Kube.CoreV1().Pods(key.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector + ",!" + lockstepv1alpha1.GangLabel})
	if err != nil {
		return 0, fmt.Errorf("list the pods of %s: %w", key, err)
	}
	for i := range list.Items {
		pod := &list.Items[i]
		id := workload.Identify(pod)
		if id.Kind == key.Kind && id.Name == key.Name && pod.DeletionTimestamp == nil && !gang.Ended(pod) {
			n++
		}
	}
	return n, nil
}

// subtractOutsiders lets an update go on that replaces pods outside the gang with members, or the other way round.
func subtractOutsiders(role *workload.Role, outsiders int32, hasMembers bool) {
	if outsiders == 0 {
		return
	}
	role.Size = max(role.Size-outsiders, 0)
	role.Exact = false
	if hasMembers {
		role.Size = max(role.Size, 1)
	}
}

// collectionTime is how long a new workload waits for the garbage collector to delete the pods of an earlier one of its name.
const collectionTime = 10 * time.Second

// awaitsCollection reports whether a new Deployment has more pods in its name than it has made. Its gang must not take those
// for its own, or it would get their room.
func awaitsCollection(api workload.API, w *workload.Workload, pods map[Pod]int, have groups, now time.Time) bool {
	if w.Rollout == nil || api.PodsKnowUID || now.Sub(w.Meta.CreationTimestamp.Time) > collectionTime {
		return false
	}
	for _, pg := range have.podGroups {
		if metav1.IsControlledBy(pg, &w.Meta) {
			return false
		}
	}
	named := 0
	for _, n := range pods {
		named += n
	}
	return named > int(w.Rollout.Pods)
}
