package coscheduling

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/clearance"
	lockstepclient "github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned/typed/lockstep/v1alpha1"
)

const (
	// clearanceInterval is the pause between two rounds, in each of which a NodeReservation is written at most once.
	clearanceInterval = time.Second
	clearanceTimeout  = 5 * time.Second
)

// clearancePublisher keeps the status of the NodeReservations up to date, on the leader. It has one write in flight at most.
type clearancePublisher struct {
	*calendarSource
	client lockstepclient.NodeReservationInterface
}

// run publishes until ctx ends.
func (p *clearancePublisher) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if len(p.windows()) > 0 {
			p.publish(ctx)
		}
	}, clearanceInterval)
}

// publish follows the pods and writes statuses for as long as there is a reservation.
func (p *clearancePublisher) publish(ctx context.Context) {
	var mu sync.Mutex
	nodes := clearance.NewNodes()
	registration, err := p.followPods(func(change podChange) {
		mu.Lock()
		defer mu.Unlock()
		if change.gone {
			nodes.DeletePod(change.pod)
		} else {
			nodes.SetPod(change.pod)
		}
	})
	if err != nil {
		return
	}
	defer p.pods.RemoveEventHandler(registration) //nolint:errcheck // It fails only for another informer's registration.
	if !cache.WaitFor(ctx, "", registration.HasSyncedChecker()) {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var rounds clearance.Rounds
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		windows := p.windows()
		if len(windows) == 0 {
			stop()
			return
		}
		mu.Lock()
		changed := rounds.Next(nodes, windows, p.stored, time.Now())
		mu.Unlock()
		p.write(ctx, changed)
	}, clearanceInterval)
}

func (p *clearancePublisher) stored(name string) *lockstepv1alpha1.NodeReservation {
	// A lister's only error is NotFound, and it comes with nil.
	reservation, _ := p.reservations.Get(name)
	return reservation
}

// write leaves what fails to a later round.
func (p *clearancePublisher) write(ctx context.Context, changed []*lockstepv1alpha1.NodeReservation) {
	var failure error
	for _, reservation := range changed {
		request, cancel := context.WithTimeout(ctx, clearanceTimeout)
		_, err := p.client.UpdateStatus(request, reservation, metav1.UpdateOptions{})
		cancel()
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			failure = err
		}
	}
	if failure != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(failure, "Could not write the status of a NodeReservation")
	}
}
