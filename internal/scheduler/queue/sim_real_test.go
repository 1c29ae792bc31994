package queue_test

// The real planner, on a real scheduler's cache that is kept in step with what the toy scheduler has seen.

import (
	"context"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake" //nolint:depguard // The scheduler wants a client, and never uses it.
	"k8s.io/client-go/tools/events"    //nolint:depguard // It wants a recorder too.
	"k8s.io/klog/v2"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// realCluster serves one history after another.
type realCluster struct {
	ctx     context.Context
	sched   *kubescheduler.Scheduler
	view    *cycles.Cluster
	planner *placement.Planner
	// capacity and pods are what the cache has.
	capacity room
	pods     map[types.UID]cachedPod
}

type cachedPod struct{ seen, assigned *corev1.Pod }

func newRealCluster(t *testing.T) *realCluster {
	defaults, err := latest.Default()
	if err != nil {
		t.Fatal(err)
	}
	defaults.Profiles[0].SchedulerName = scheduler
	c := &realCluster{ctx: klog.NewContext(t.Context(), logr.Discard()), pods: map[types.UID]cachedPod{}}
	client := fake.NewSimpleClientset()
	var profiles []config.KubeSchedulerProfile
	c.sched, err = kubescheduler.New(c.ctx, client, kubescheduler.NewInformerFactory(client, 0, nil), nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		kubescheduler.WithProfiles(defaults.Profiles...), kubescheduler.WithParallelism(1),
		kubescheduler.WithBuildFrameworkCapturer(func(p config.KubeSchedulerProfile) { profiles = append(profiles, p) }))
	if err == nil {
		c.view, err = cycles.NewCluster(c.sched, profiles)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func nodeObject(node, size int) *corev1.Node {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeNames[node], Labels: map[string]string{}}}
	object.Status.Allocatable = cpus(size)
	object.Status.Allocatable[gpu] = object.Status.Allocatable[corev1.ResourceCPU]
	object.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
	for p := range pool(1 << nodes) {
		if p.has(node) {
			object.Labels[p.label()] = ""
		}
	}
	return object
}

func (w *world) must(err error) { w.require(err == nil, "the real planner: %v", err) }

func (w *world) updateCache() {
	c := w.real
	cache := w.real.sched.Cache
	logger := logr.Discard()
	for node, size := range w.seen.capacity {
		switch old := c.capacity[node]; {
		case old == size:
		case old == 0:
			cache.AddNode(logger, nodeObject(node, size))
		case size == 0:
			w.must(cache.RemoveNode(logger, nodeObject(node, old)))
		default:
			cache.UpdateNode(logger, nodeObject(node, old), nodeObject(node, size))
		}
	}
	c.capacity = w.seen.capacity
	for uid, cached := range c.pods {
		if p := w.byUID[uid]; p == nil || p.obj != cached.seen || p.host() != nodeIndex(cached.assigned.Spec.NodeName) {
			w.must(cache.RemovePod(logger, cached.assigned))
			delete(c.pods, uid)
		}
	}
	for _, p := range w.pods {
		if _, cached := c.pods[p.obj.UID]; !cached && p.host() != none {
			assigned := gang.Assigned(p.obj, nodeNames[p.host()])
			assigned.DeletionTimestamp = p.obj.DeletionTimestamp
			c.pods[p.obj.UID] = cachedPod{p.obj, assigned}
			w.must(cache.AddPod(logger, assigned))
		}
	}
}

func (w *world) updateSnapshot() {
	w.updateCache()
	w.must(w.real.view.Refresh(w.real.ctx))
}

func (w *world) decideForReal(t *queue.Attempt) *plan.Decision {
	decision, err := w.real.planner.Decide(w.real.ctx, &t.Request)
	w.must(err)
	decision.RefusedBy = append(decision.RefusedBy, refusedByRoom)
	return decision
}

// filterDeparture lets the real wake filters judge a pod that has left its node.
func (w *world) filterDeparture(left *corev1.Pod) {
	w.updateCache()
	for _, plugin := range []string{cycles.NodeResourcesFit, configv1.PluginName} {
		w.state.Wake(plugin, func(wakeup *plan.Wakeup) plan.Urgency {
			if wakeup.Filter == nil {
				return plan.Now
			}
			return wakeup.Filter.PodLeft(plugin, left)
		})
	}
}

// isExact reports whether the planner has to find a placement for c if there is one. The real one promises that for equal members only.
func (w *world) isExact(c *claim) bool {
	return w.real == nil || areAlike(append(c.all(), c.spares...))
}

func areAlike(all []*seenPod) bool {
	return !slices.ContainsFunc(all, func(p *seenPod) bool { return p.size != all[0].size || p.pool != all[0].pool })
}
