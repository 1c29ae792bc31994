package apiwriter

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/keymutex"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
	locksteplisters "github.com/lockstep-scheduler/lockstep/pkg/generated/listers/lockstep/v1alpha1"
	schedulinglisters "github.com/lockstep-scheduler/lockstep/pkg/generated/listers/scheduling/v1alpha1"
)

const (
	reportWorkers = 4
	// reportTimeout bounds one write, and all the tries of [Reports.Flush].
	reportTimeout = 5 * time.Second
)

// Reports writes the scheduler's part of each gang's status. Every write carries the object's resourceVersion,
// so that it neither undoes one of the controller's nor lands late.
type Reports struct {
	client     versioned.Interface
	podGroups  schedulinglisters.PodGroupLister
	gangGroups locksteplisters.GangGroupLister

	queue *retryQueue[gang.Ref]
	// writing is held for a gang during its write.
	writing keymutex.KeyMutex

	mu sync.Mutex
	// latest holds each gang's report until that is stored.
	latest map[gang.Ref]*queuedReport
}

// queuedReport is void once its group has been stopped, also if that has been resumed since.
type queuedReport struct {
	report.Report
	// resumed is the group's resumeTime when the report was queued.
	resumed time.Time
}

func (q *queuedReport) isAbout(group metav1.Object, w *schedulingv1alpha1.Workload) bool {
	return group.GetUID() == q.UID && source.StopOf(w) == nil && source.ResumeTimeOf(w).Equal(q.resumed)
}

// NewReports returns a writer that sends nothing until it is started.
func NewReports(client versioned.Interface, podGroups schedulinglisters.PodGroupLister, gangGroups locksteplisters.GangGroupLister) *Reports {
	return &Reports{
		client: client, podGroups: podGroups, gangGroups: gangGroups,
		queue: newRetryQueue[gang.Ref](), writing: keymutex.NewHashed(64), latest: map[gang.Ref]*queuedReport{},
	}
}

// Start sends what has been queued, and all that follows until ctx ends.
func (r *Reports) Start(ctx context.Context) {
	r.queue.start(ctx, reportWorkers, func(ref gang.Ref) {
		wanted, err := r.send(ctx, ref)
		done := r.queue.settle(ctx, ref, err)
		if done {
			r.forget(wanted)
		}
	})
}

// Add queues reports, in place of any older ones for the same gangs. It does not wait.
func (r *Reports) Add(reports ...report.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, wanted := range reports {
		r.latest[wanted.Gang] = &queuedReport{wanted, source.ResumeTimeOf(r.workloadOf(wanted.Gang))}
		r.queue.Add(wanted.Gang)
	}
}

// workloadOf returns the spec.workload of a gang's group, or nil.
func (r *Reports) workloadOf(ref gang.Ref) *schedulingv1alpha1.Workload {
	if ref.Kind == source.KindGangGroup {
		if gg, err := r.gangGroups.GangGroups(ref.Namespace).Get(ref.Name); err == nil {
			return gg.Spec.Workload
		}
	} else if pg, err := r.podGroups.PodGroups(ref.Namespace).Get(ref.Name); err == nil {
		return pg.Spec.Workload
	}
	return nil
}

// Flush returns once a gang's latest report is stored, or the API server has refused it for good.
func (r *Reports) Flush(ctx context.Context, ref gang.Ref) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, reportTimeout, true, func(ctx context.Context) (bool, error) {
		_, err = r.send(ctx, ref)
		return !apierrors.IsConflict(err), nil
	})
	if err != nil && !needless(err) && !refused(err) {
		return fmt.Errorf("update the status of %s: %w", ref, err)
	}
	return nil
}

// Backlog returns the number of reports that are still to be written.
func (r *Reports) Backlog() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.latest)
}

// send writes a gang's latest report, and returns it. That is nil if it is stored already.
func (r *Reports) send(ctx context.Context, ref gang.Ref) (*queuedReport, error) {
	r.writing.LockKey(ref.String())
	defer r.writing.UnlockKey(ref.String()) //nolint:errcheck // It never fails.
	r.mu.Lock()
	wanted := r.latest[ref]
	r.mu.Unlock()
	if wanted == nil {
		return nil, nil //nolint:nilnil // There is nothing to write.
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	err := r.update(ctx, wanted)
	if err == nil {
		r.forget(wanted)
	}
	return wanted, err
}

// forget drops report, unless it is nil or a newer one has replaced it.
func (r *Reports) forget(wanted *queuedReport) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if wanted != nil && r.latest[wanted.Gang] == wanted {
		delete(r.latest, wanted.Gang)
	}
}

func (r *Reports) update(ctx context.Context, wanted *queuedReport) error {
	namespace := wanted.Gang.Namespace
	name := wanted.Gang.Name
	if wanted.Gang.Kind == source.KindGangGroup {
		cached, err := r.gangGroups.GangGroups(namespace).Get(name)
		if err != nil || !wanted.isAbout(cached, cached.Spec.Workload) {
			return err
		}
		gg := *cached
		gg.Status.Scheduler = wanted.Status
		gg.Status.WaitingStatus = wanted.Waiting
		return putStatus(ctx, r.client.LockstepV1alpha1().RESTClient(), "ganggroups", &gg)
	}
	cached, err := r.podGroups.PodGroups(namespace).Get(name)
	if err != nil || !wanted.isAbout(cached, cached.Spec.Workload) {
		return err
	}
	pg := *cached
	pg.Status.Scheduler = wanted.Status
	pg.Status.WaitingStatus = wanted.Waiting
	return putStatus(ctx, r.client.SchedulingV1alpha1().RESTClient(), "podgroups", &pg)
}

// putStatus is UpdateStatus without decoding the reply. It keeps a server with the community's
// PodGroup schema from warning about each field that it drops.
func putStatus(ctx context.Context, client rest.Interface, resource string, group metav1.Object) error {
	return client.Put().Namespace(group.GetNamespace()).Resource(resource).Name(group.GetName()).SubResource("status").
		Param("fieldValidation", metav1.FieldValidationIgnore).Body(group).Do(ctx).Error()
}
