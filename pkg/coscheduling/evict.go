package coscheduling

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const parallelEvictions = 16

// evictionBackoff retries a failed deletion for about five minutes. Then the victim is spared, and
// its preemptor plans again.
var evictionBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 1.3, Jitter: 0.1, Steps: 24}

// evictor deletes victims the way kube-scheduler does, off the scheduling goroutine.
type evictor struct {
	engine   *engine
	executor *preemption.Executor
	pods     corelisters.PodLister
	slots    chan struct{}
	// evicting holds the UIDs of the victims that have a goroutine, and active counts them.
	evicting sync.Map
	active   atomic.Int64
}

func newEvictor(e *engine, handle fwk.Handle) *evictor {
	return &evictor{
		engine: e, pods: e.informers.Core().V1().Pods().Lister(), slots: make(chan struct{}, parallelEvictions),
		executor: preemption.NewExecutor(handle, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)),
	}
}

// preemptFor evicts for a plain pod if gangs are at stake. It returns the node to nominate, or "".
func (e *engine) preemptFor(ctx context.Context, state fwk.CycleState, pod *corev1.Pod) (string, error) {
	rank, _ := stored[rankState](state, rankKey)
	var ledger gang.Ledger
	atStake := false
	e.read(func(s *gang.State) { atStake, ledger = s.AtStake(gang.Priority(pod)), s.Ledger() })
	if !atStake {
		return "", nil
	}
	node, victims, err := e.planner.Preempt(ctx, pod, ledger.Against(gang.Rank(rank)), e.occupants())
	if node != "" {
		e.apply(func(s *gang.State, now time.Time) { s.Evict(victims, now) })
		e.evictor.evict(preemptor{podReference(pod), pod}, victims)
	}
	return node, err
}

func (v *evictor) evict(by preemptor, victims []*corev1.Pod) {
	for _, victim := range victims {
		if _, already := v.evicting.LoadOrStore(victim.UID, true); already {
			continue
		}
		v.active.Add(1)
		go func() {
			defer v.active.Add(-1)
			deleted := v.delete(by, victim)
			v.evicting.Delete(victim.UID)
			if !deleted {
				v.engine.apply(func(s *gang.State, now time.Time) { s.Spare(victim.UID, now) })
			}
		}()
	}
}

// delete reports whether victim is gone or going.
func (v *evictor) delete(by preemptor, victim *corev1.Pod) bool {
	unplaced := false
	err := wait.ExponentialBackoffWithContext(v.engine.ctx, evictionBackoff, func(ctx context.Context) (bool, error) {
		v.slots <- struct{}{}
		defer func() { <-v.slots }()
		// The executor deletes by name, and the name may have passed to another pod.
		pod, _ := v.pods.Pods(victim.Namespace).Get(victim.Name)
		if pod == nil || pod.UID != victim.UID || pod.DeletionTimestamp != nil || gang.Terminal(pod) {
			return true, nil
		}
		var err error
		// A victim that was still being bound is only turned back. The executor logs its errors.
		if unplaced, err = v.executor.PreemptPod(ctx, victimNode(victim.Spec.NodeName), by, pod, configv1.PluginName); err == nil {
			v.engine.metrics.victims.Inc()
		}
		return err == nil, nil
	})
	if err != nil {
		v.engine.logger.Error(err, "Giving up on an eviction", "pod", klog.KObj(victim))
	}
	return err == nil && !unplaced
}

// preemptor is a gang or a plain pod, as the executor wants to see it.
type preemptor struct {
	*corev1.ObjectReference
	// pod is the plain pod, or some member.
	pod *corev1.Pod
}

func gangPreemptor(turn *gang.Turn, member *corev1.Pod) preemptor {
	version := schedulingv1alpha1.SchemeGroupVersion
	if turn.Gang.Kind == gang.KindGangGroup {
		version = lockstepv1alpha1.SchemeGroupVersion
	}
	return preemptor{&corev1.ObjectReference{
		APIVersion: version.String(), Kind: turn.Gang.Kind, Namespace: turn.Gang.Namespace, Name: turn.Gang.Name, UID: turn.Rank.UID,
	}, member}
}

func (p preemptor) GetName() string              { return p.Name }
func (p preemptor) GetNamespace() string         { return p.Namespace }
func (p preemptor) UID() types.UID               { return p.ObjectReference.UID }
func (p preemptor) SchedulerName() string        { return p.pod.Spec.SchedulerName }
func (p preemptor) Obj() runtime.Object          { return p.ObjectReference }
func (p preemptor) Pods() map[string]*corev1.Pod { return map[string]*corev1.Pod{p.pod.Name: p.pod} }
func (p preemptor) Priority() int32              { return gang.Priority(p.pod) }

// Type goes into the victim's condition and Event, so it says who the preemptor is.
func (p preemptor) Type() string { return p.Kind + " " + p.Namespace + "/" + p.Name }

// victimNode is all that the executor reads of a candidate.
type victimNode string

func (n victimNode) Name() string               { return string(n) }
func (victimNode) Victims() *extenderv1.Victims { return &extenderv1.Victims{} }
func (victimNode) NumPodGroupDisruptions() int  { return 0 }
