package coscheduling

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/overview"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	lockstepclient "github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned/typed/lockstep/v1alpha1"
	lockstepinformers "github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions/lockstep/v1alpha1"
)

const (
	// overviewInterval is the pause before each round, in which the Overview is written at most once.
	// The first gives a new leader the time to try the waiting gangs, which then hold their room again.
	overviewInterval = 3 * time.Second
	overviewTimeout  = 5 * time.Second
	// censusLife bounds how long a change that the census's version misses goes unseen, such as a DeviceClass's new name in a hold.
	censusLife = time.Minute
)

// overviewPublisher creates the Overview and keeps it up to date, on the leader.
type overviewPublisher struct {
	rules    *rules
	client   lockstepclient.OverviewInterface
	informer lockstepinformers.OverviewInformer

	// status is good for the census of that version, until it expires.
	status  lockstepv1alpha1.OverviewStatus
	version uint64
	expires time.Time
}

// run publishes until ctx ends. What fails is left to the next round.
func (p *overviewPublisher) run(ctx context.Context) {
	go p.informer.Informer().RunWithContext(ctx)
	if !cache.WaitFor(ctx, "", p.informer.Informer().HasSyncedChecker()) {
		return
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(overviewInterval):
		}
		p.refresh(time.Now())
		err := p.write(ctx)
		isBehind := apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
		if err != nil && !isBehind && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not write the Overview")
		}
	}
}

// refresh works the status out again if it may have changed. It holds the queue's lock only to take the census.
func (p *overviewPublisher) refresh(now time.Time) {
	if now.Before(p.expires) && read(p.rules, (*queue.Queue).CensusVersion) == p.version {
		return
	}
	census := read(p.rules, (*queue.Queue).Census)
	status, expires := overview.StatusOf(census, now)
	status.TopologyLevels = p.rules.scheduler.Args.TopologyLevels
	if lease := p.rules.scheduler.Lease; lease != nil {
		status.Lease = &lockstepv1alpha1.LeaseReference{Namespace: lease.Namespace, Name: lease.Name}
	}
	p.status = status
	p.version = census.Version
	p.expires = gang.Earliest(expires, now.Add(censusLife))
}

// write stores the status, unless the Overview has it already.
func (p *overviewPublisher) write(ctx context.Context) error {
	// A lister's only error is NotFound, and it comes with nil.
	stored, _ := p.informer.Lister().Get(lockstepv1alpha1.OverviewName)
	if stored != nil && equality.Semantic.DeepEqual(stored.Status, p.status) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, overviewTimeout)
	defer cancel()
	if stored == nil {
		created := &lockstepv1alpha1.Overview{ObjectMeta: metav1.ObjectMeta{Name: lockstepv1alpha1.OverviewName}, Status: p.status}
		_, err := p.client.Create(ctx, created, metav1.CreateOptions{})
		return err
	}
	_, err := p.client.Update(ctx, &lockstepv1alpha1.Overview{ObjectMeta: stored.ObjectMeta, Status: p.status}, metav1.UpdateOptions{})
	return err
}
