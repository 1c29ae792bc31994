package coscheduling

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

const (
	sweepInterval = 5 * time.Second
	// inheritedClaimsLimit bounds how long a new leader's first plan waits for claims to go.
	inheritedClaimsLimit = 30 * time.Second
)

// claimSweeper takes devices from members that were given them and not bound, where no plan of their gang would do so in time.
type claimSweeper struct {
	scheduler *host.Scheduler
	rules     *rules
}

// deleteInherited deletes the claims that the last leader has made for the extended resources of members which it did not bind.
// It comes before the first plan. A gang is refused while it has such a claim, so those after it would get the devices.
func (s claimSweeper) deleteInherited(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, inheritedClaimsLimit)
	defer cancel()
	devices := s.scheduler.Cluster.Devices
	var stale queue.StaleClaims
	for _, unused := range devices.Unused() {
		if pod := unused.Pods[0]; unused.Extended && source.IsMember(pod) && s.scheduler.Profiles.Has(pod.Spec.SchedulerName) {
			stale.Claims = append(stale.Claims, unused.Claim)
			stale.Members = append(stale.Members, pod)
		}
	}
	if released := s.scheduler.Claims.Release(ctx, stale.Claims, stale.Members); !released {
		return
	}
	// A claim that stays has been found to serve a bound pod. After the time limit, the gang's plans deal with what is left.
	inherited := sets.New(stale.Claims...)
	_ = wait.PollUntilContextCancel(ctx, tickInterval, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(devices.Unused(), func(unused dra.Unused) bool { return inherited.Has(unused.Claim) }), nil
	})
}

// run sweeps until ctx ends. It is for the leader.
func (s claimSweeper) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) {
		users := map[types.NamespacedName][]*corev1.Pod{}
		for _, unused := range s.scheduler.Cluster.Devices.Unused() {
			users[unused.Claim] = unused.Pods
		}
		s.rules.apply(func(q *queue.Queue, now time.Time) { q.Binds.ReleaseAbandoned(users, now) })
	}, sweepInterval)
}
