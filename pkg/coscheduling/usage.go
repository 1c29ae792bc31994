package coscheduling

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/usage"
	lockstepclient "github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned/typed/lockstep/v1alpha1"
	locksteplisters "github.com/lockstep-scheduler/lockstep/pkg/generated/listers/lockstep/v1alpha1"
)

const (
	// sampleInterval is the precision of the metrics about use.
	sampleInterval = time.Second
	// teamStatusInterval is the pause between two rounds, in each of which a Team is written at most once.
	teamStatusInterval = 3 * time.Second
	teamStatusTimeout  = 5 * time.Second
)

// usagePublisher keeps the status of the Teams and the metrics about use up to date, on the leader.
type usagePublisher struct {
	rules      *rules
	client     lockstepclient.TeamInterface
	teams      locksteplisters.TeamLister
	namespaces corelisters.NamespaceLister
}

// start publishes until ctx ends. The meter has a goroutine of its own, so that a slow API server does not blur it.
func (p *usagePublisher) start(ctx context.Context) {
	go wait.UntilWithContext(ctx, func(context.Context) { p.rules.metrics.usage.Sample(p.usage(), p.namespaceExists, time.Now()) }, sampleInterval)
	go wait.UntilWithContext(ctx, p.writeStatuses, teamStatusInterval)
}

func (p *usagePublisher) usage() share.Usage {
	return read(p.rules, func(q *queue.Queue) share.Usage { return q.Teams.Usage() })
}

func (p *usagePublisher) namespaceExists(name string) bool {
	_, err := p.namespaces.Get(name)
	return err == nil
}

// writeStatuses writes the Teams whose status differs. What fails is left to the next round.
func (p *usagePublisher) writeStatuses(ctx context.Context) {
	// A lister never fails to list.
	teams, _ := p.teams.List(labels.Everything())
	if len(teams) == 0 {
		return
	}
	statuses := usage.NewStatuses(p.usage().Teams, p.namespaceExists, time.Now())
	var failure error
	for _, team := range teams {
		status, known := statuses.Of(team)
		if !known || equality.Semantic.DeepEqual(status, team.Status) {
			continue
		}
		if err := p.write(ctx, *team, status); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			failure = err
		}
	}
	if failure != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(failure, "Could not write the status of a Team")
	}
}

func (p *usagePublisher) write(ctx context.Context, team lockstepv1alpha1.Team, status lockstepv1alpha1.TeamStatus) error {
	ctx, cancel := context.WithTimeout(ctx, teamStatusTimeout)
	defer cancel()
	team.Status = status
	_, err := p.client.UpdateStatus(ctx, &team, metav1.UpdateOptions{})
	return err
}
