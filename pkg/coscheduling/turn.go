package coscheduling

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/placement"
)

// mostAhead bounds the plain pods that are taken out of backoff ahead of one gang.
const mostAhead = 64

// next returns the pod for the scheduler's next cycle: a member of the commit that is under way, or
// else a plain pod. Gangs have their turns in between, as their tickets come up.
func (e *engine) next(logger klog.Logger, pop func(klog.Logger) (framework.QueuedEntityInfo, error)) (framework.QueuedEntityInfo, error) {
	if !e.leading.Load() {
		if err := e.lead(); err != nil {
			return nil, fmt.Errorf("wait for the groups to sync: %w", err)
		}
	}
	for {
		if member := e.advance(); member != nil {
			return member, nil
		}
		e.resumeTickets()
		entity, err := pop(logger)
		if e.draining.Load() {
			<-e.ctx.Done()
			return nil, nil //nolint:nilnil // This is how the scheduler's queue says that it is closed.
		}
		info, ok := entity.(*framework.QueuedPodInfo)
		if !ok || info == nil || info.Pod == nil || !isTicket(info.Pod) {
			return entity, err
		}
		if e.redeem(info.Pod) {
			e.takeTurn()
		}
	}
}

// takeTurn plans the first gang, and starts its commit if it fits.
func (e *engine) takeTurn() {
	if turn, err := e.beginTurn(); turn != nil {
		e.finishTurn(turn, err)
	}
}

// finishTurn plans, unless the snapshot failed with err, and acts on the outcome.
func (e *engine) finishTurn(turn *gang.Turn, err error) {
	var slots []gang.Slot
	var miss *placement.Miss
	if err == nil {
		start := time.Now()
		slots, miss, err = e.planner.Decide(e.ctx, turn, e.occupants)
		e.metrics.planning.Observe(time.Since(start).Seconds())
	}
	switch {
	case err != nil:
		e.logger.Error(err, "Planning failed", "gang", turn.Gang)
		e.metrics.attempts.WithLabelValues(resultError).Inc()
		e.endPlanning(func(s *gang.State, now time.Time) { s.Abort(turn, "planning failed: "+err.Error(), now) })
	case miss != nil:
		e.missed(turn, miss)
	case e.giveWay(turn):
		e.endPlanning(func(s *gang.State, now time.Time) { s.Requeue(turn, now) })
	default:
		e.endPlanning(func(s *gang.State, now time.Time) {
			if s.Commit(turn, slots) {
				e.commit, e.failure = &commit{turn: turn, slots: slots}, ""
			} else {
				s.Requeue(turn, now)
			}
		})
	}
}

func (e *engine) missed(turn *gang.Turn, miss *placement.Miss) {
	e.logger.V(2).Info("Gang does not fit", "gang", turn.Gang, "why", miss.Message, "heldForOthers", len(turn.Others), "victims", len(miss.Victims))
	e.metrics.attempts.WithLabelValues(resultUnschedulable).Inc()
	stands := false
	e.endPlanning(func(s *gang.State, now time.Time) {
		stands, e.watches[turn.Gang] = s.Missed(turn, miss.Miss, now), miss.Watch
		e.missAlike(s, turn.Rank, now)
		for _, ev := range e.unseen {
			e.wake(s, ev)
		}
	})
	if stands && len(miss.Victims) > 0 {
		e.evictor.evict(gangPreemptor(turn, miss.Members[0]), miss.Victims)
	}
}

// missAlike ends the turns that follow one of the given rank, for as long as its miss answers for them too.
func (e *engine) missAlike(s *gang.State, after gang.Rank, now time.Time) {
	for head, due := s.Head(); due && after.Before(head); head, due = s.Head() {
		turn := s.Next(now)
		miss := e.planner.Recall(turn)
		if miss == nil || !after.Before(turn.Rank) {
			s.Requeue(turn, now)
			return
		}
		e.metrics.attempts.WithLabelValues(resultUnschedulable).Inc()
		s.Missed(turn, miss.Miss, now)
		e.watches[turn.Gang] = miss.Watch
		after = turn.Rank
	}
}

func (e *engine) endPlanning(change func(*gang.State, time.Time)) {
	e.apply(func(s *gang.State, now time.Time) {
		change(s, now)
		e.planning, e.unseen = false, nil
	})
}

// giveWay lets plain pods that rank before a gang try first. One that the same event woke may still
// be in backoff, which gangs do not pay. A gang gives way once, so failing pods cannot hold it up.
func (e *engine) giveWay(turn *gang.Turn) bool {
	if e.gaveWay == turn.Gang {
		e.gaveWay = gang.Key{}
		return false
	}
	now := time.Now()
	rank := func(pod *corev1.Pod) gang.Rank { return gang.RankOf(pod, now) }
	ahead := slices.DeleteFunc(e.queue.PodsInBackoffQ(), func(pod *corev1.Pod) bool { return !rank(pod).Before(turn.Rank) })
	if len(ahead) == 0 {
		return false
	}
	slices.SortFunc(ahead, func(a, b *corev1.Pod) int { return rank(a).Compare(rank(b)) })
	pods := map[string]*corev1.Pod{}
	for _, pod := range ahead[:min(len(ahead), mostAhead)] {
		pods[string(pod.UID)] = pod
	}
	e.queue.Activate(e.logger, pods)
	e.gaveWay = turn.Gang
	return true
}

// beginTurn takes the first gang, and a snapshot that matches what the state knows.
func (e *engine) beginTurn() (turn *gang.Turn, err error) {
	e.world.Lock()
	defer e.world.Unlock()
	e.apply(func(s *gang.State, now time.Time) {
		turn = s.Next(now)
		e.planning = turn != nil
	})
	if turn == nil {
		return nil, nil //nolint:nilnil // The gang whose ticket came up no longer waits.
	}
	return turn, e.planner.Refresh(e.ctx)
}

func (e *engine) occupants() (occupants gang.Occupants) {
	e.read(func(s *gang.State) { occupants = s.Occupants() })
	return occupants
}
