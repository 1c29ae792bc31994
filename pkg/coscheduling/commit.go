package coscheduling

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const abandoned = "the last attempt was abandoned: "

// commit feeds the members of a plan to the scheduler, back to back. Each runs one real cycle and
// waits in Permit. All of it happens on the scheduling goroutine, so a member is always seen
// waiting before it is allowed or rejected.
type commit struct {
	turn  *gang.Turn
	slots []gang.Slot
	// fed counts the members handed to the scheduler. The scheduler skips some without a word, so
	// nodes has an entry only for each whose cycle began: its node as it was then.
	fed   int
	nodes []*corev1.Node
}

// advance returns the next member of the commit. After the last it releases them all, and after a
// failure it aborts; then, and without a commit, it returns nil.
func (e *engine) advance() *framework.QueuedPodInfo {
	c := e.commit
	switch {
	case c == nil:
		return nil
	case c.fed > 0 && (len(c.nodes) < c.fed || e.waitingPod(c.slots[c.fed-1]) == nil):
		e.abort(c, "")
	case c.fed < len(c.slots):
		// An affinity that does not parse was refused by the plan.
		info, _ := framework.NewPodInfo(c.slots[c.fed].Pod)
		c.fed++
		return &framework.QueuedPodInfo{PodInfo: info, QueueingParams: framework.QueueingParams{Attempts: 1}}
	default:
		e.release(c)
	}
	e.commit = nil
	return nil
}

func (e *engine) waitingPod(slot gang.Slot) fwk.WaitingPod {
	return e.profiles[slot.Pod.Spec.SchedulerName].GetWaitingPod(slot.Pod.UID)
}

// steer replaces the search for a node in a member's cycle.
func (e *engine) steer(ctx context.Context, state fwk.CycleState, pod *corev1.Pod) (scheduler.ScheduleResult, error) {
	c := e.commit
	name := c.slots[c.fed-1].Node
	state.Write(committedKey, committed{})
	node, status := e.planner.Confirm(ctx, state, pod, name)
	c.nodes = append(c.nodes, node)
	switch {
	case status.IsSuccess():
		return scheduler.ScheduleResult{SuggestedHost: name, EvaluatedNodes: 1, FeasibleNodes: 1}, nil
	case status.IsRejected():
		return scheduler.ScheduleResult{}, &framework.FitError{Pod: pod, NumAllNodes: 1, Diagnosis: framework.Diagnosis{
			NodeToStatus: framework.NewDefaultNodeToStatus(), PreFilterMsg: status.Message(),
		}}
	}
	return scheduler.ScheduleResult{}, status.AsError()
}

// release lets every member bind. A bind checks nothing about its node, so that is done here.
func (e *engine) release(c *commit) {
	for _, then := range c.nodes {
		if now, err := e.nodes.Get(then.Name); err != nil || now.Spec.Unschedulable && !then.Spec.Unschedulable || len(now.Spec.Taints) > len(then.Spec.Taints) {
			e.abort(c, "node "+then.Name+" was deleted, cordoned or tainted")
			return
		}
	}
	released := false
	e.apply(func(s *gang.State, now time.Time) { released = s.Release(c.turn, now) })
	if !released {
		e.abort(c, "")
		return
	}
	for _, slot := range c.slots {
		if waiting := e.waitingPod(slot); waiting != nil {
			waiting.Allow(configv1.PluginName)
		}
	}
	e.metrics.attempts.WithLabelValues(resultStarted).Inc()
	if c.turn.Need() > 0 {
		e.metrics.start.Observe(time.Since(c.turn.Rank.Since).Seconds())
	}
	e.logger.V(2).Info("Gang released", "gang", c.turn.Gang, "members", len(c.slots))
	e.outbox.pace()
}

// abort gives the commit up. cause is "" if a member failed or changed.
func (e *engine) abort(c *commit, cause string) {
	e.apply(func(s *gang.State, now time.Time) {
		if cause == "" {
			if cause = e.failure; cause == "" {
				cause = "a member or the group changed"
			}
		}
		s.Abort(c.turn, abandoned+cause, now)
		// The others come back through the scheduler's failure handler.
		for _, slot := range c.slots[len(c.nodes):] {
			s.Returned(slot.Pod.UID, "", now)
		}
	})
	for _, slot := range c.slots[:len(c.nodes)] {
		if waiting := e.waitingPod(slot); waiting != nil {
			waiting.Reject(configv1.PluginName, "its gang's attempt was abandoned")
		}
	}
	e.metrics.attempts.WithLabelValues(resultAborted).Inc()
	e.logger.V(2).Info("Gang's attempt abandoned", "gang", c.turn.Gang, "why", cause)
}

// returned replaces the scheduler's failure handler for members. They never go back to its queue.
func (e *engine) returned(pod *corev1.Pod, status *fwk.Status) {
	refused := false
	e.apply(func(s *gang.State, now time.Time) {
		if refused = s.Returned(pod.UID, status.Message(), now); !refused && e.failure == "" {
			e.failure = pod.Name + ": " + status.Message()
		}
	})
	if refused {
		e.metrics.bindFailures.Inc()
		e.logger.Error(status.AsError(), "Bind failed; retrying", "pod", pod.Namespace+"/"+pod.Name)
	}
}
