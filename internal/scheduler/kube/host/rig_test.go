package host

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// rig is a real scheduler on a fake API. It is its own hooks, which note each call. The test runs the cycles.
type rig struct {
	*Scheduler
	t      *testing.T
	ctx    context.Context
	client *fake.Clientset
	writer *apiwriter.Writer

	mu    sync.Mutex
	calls []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// buildRig replaces texts in the default configuration, as strings.NewReplacer does.
func buildRig(t *testing.T, replacements []string, plugins []app.Option, objects ...runtime.Object) (*rig, error) {
	t.Helper()
	raw, err := os.ReadFile("../../../../config/scheduler.yaml")
	must(t, err)
	decoded, _, err := scheme.Codecs.UniversalDecoder().Decode([]byte(strings.NewReplacer(replacements...).Replace(string(raw))), nil, nil)
	must(t, err)
	r := &rig{t: t, ctx: klog.NewContext(t.Context(), logr.Discard()), client: fake.NewSimpleClientset(objects...)}
	r.Scheduler, err = New(r.ctx, &appconfig.Config{
		ComponentConfig: *decoded.(*config.KubeSchedulerConfiguration), Client: r.client,
		EventBroadcaster: events.NewEventBroadcasterAdapterWithContext(r.ctx, r.client),
	}, plugins...)
	if err != nil {
		return nil, err
	}
	r.writer = apiwriter.New(r.client, r.client, r.Informers.Core().V1().Pods().Lister())
	r.writer.Start(r.ctx)
	must(t, r.Attach(r.ctx, r))
	r.Informers.Start(r.ctx.Done())
	r.Informers.WaitForCacheSync(r.ctx.Done())
	return r, r.sched.WaitForHandlersSync(r.ctx)
}

func newRig(t *testing.T, objects ...runtime.Object) *rig {
	t.Helper()
	r, err := buildRig(t, nil, nil, objects...)
	must(t, err)
	return r
}

// note records a call, with the number of pods that the scheduler's cache has at that moment.
func (r *rig) note(call, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, fmt.Sprintf("%s %s with %d cached", call, name, r.cachedPods()))
}

// awaitCall waits for a call that starts with the given words.
func (r *rig) awaitCall(want string) {
	r.t.Helper()
	r.eventually(want, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.ContainsFunc(r.calls, func(call string) bool { return strings.HasPrefix(call, want) })
	})
}

func (r *rig) eventually(what string, done func() bool) {
	r.t.Helper()
	if wait.PollUntilContextTimeout(r.ctx, time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		r.t.Fatalf("never saw %q; the calls are %q", what, r.calls)
	}
}

func (*rig) Lead() error                                                        { return nil }
func (*rig) Preempt(context.Context, *corev1.Pod, *queue.Claim) (string, error) { return "", nil }
func (r *rig) PodChanged(pod *corev1.Pod)                                       { r.note("changed", string(pod.UID)) }
func (r *rig) PodDeleted(pod *corev1.Pod)                                       { r.note("deleted", string(pod.UID)) }
func (r *rig) Unreserved(pod *corev1.Pod)                                       { r.note("unreserved", pod.Name) }
func (r *rig) Returned(pod *corev1.Pod, _ *fwk.Status)                          { r.note("returned", pod.Name) }
func (*rig) Placed(*corev1.Pod, queue.Placement)                                {}
func (*rig) NotBound(*corev1.Pod, *plan.Pool, bool)                             {}
func (*rig) Closes(*corev1.Pod, *queue.Claim, string) string                    { return "" }
func (*rig) EndOf(*corev1.Pod, time.Time) time.Time                             { return time.Time{} }
func (*rig) Holds() hold.Set                                                    { return hold.Set{} }
func (*rig) NodeChanged(string, *corev1.Node)                                   {}
func (r *rig) Writer() *apiwriter.Writer                                        { return r.writer }

func (*rig) ClaimOf(pod *corev1.Pod) queue.Claim {
	return queue.Claim{Key: order.KeyOf(pod, pod.CreationTimestamp.Time)}
}

func (r *rig) LeftToPlanner(uid types.UID) bool {
	pods, _ := r.Informers.Core().V1().Pods().Lister().List(labels.Everything())
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == uid && source.IsMember(pod) })
}

func (r *rig) ChoseVictim(preemptor gang.ID, victim *corev1.Pod) {
	r.note("evicted", victim.Name+" for "+preemptor.String())
}

func (r *rig) Observe(event hints.ClusterEvent) {
	r.note("observed", fmt.Sprintf("%s on %d nodes", event.Type.Label(), r.sched.Cache.NodeCount()))
}

func (*rig) AttemptGang() {}

// commit puts the members on node n.
func (r *rig) commit(members ...*corev1.Pod) *Commit {
	var slots []plan.Slot
	for _, member := range members {
		slots = append(slots, plan.Slot{Candidate: plan.Candidate{Pod: member}, Node: "n"})
	}
	return r.NewCommit(slots, nil, time.Now())
}

// barrier finds nothing missing or changed.
func (r *rig) barrier() *Barrier {
	nothing := func() string { return "" }
	return &Barrier{Missing: nothing, Waits: func(types.UID, string) {}, Check: nothing, GiveUp: func(s queue.Setback) { r.note("gave up:", s.Cause) }}
}

func (r *rig) cycle() { r.sched.ScheduleOne(r.ctx) }

func (r *rig) cachedPods() int {
	n, _ := r.sched.Cache.PodCount()
	return n
}

// writes lists the writes so far, as in "create pods/binding".
func (r *rig) writes() (writes []string) {
	for _, action := range r.client.Actions() {
		if verb := action.GetVerb(); verb != "list" && verb != "watch" && verb != "get" {
			writes = append(writes, strings.TrimSuffix(verb+" "+action.GetResource().Resource+"/"+action.GetSubresource(), "/"))
		}
	}
	slices.Sort(writes)
	return writes
}

func (r *rig) update(pod *corev1.Pod, edit func(*corev1.Pod)) {
	edit(pod)
	pod.ResourceVersion += "0"
	_, err := r.client.CoreV1().Pods(pod.Namespace).Update(r.ctx, pod, metav1.UpdateOptions{})
	must(r.t, err)
}

// newNode returns node n.
func newNode(cpus string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpus), corev1.ResourcePods: resource.MustParse("110"),
	}}}
}

// newPod asks for one CPU. group is "" for a plain pod.
func newPod(name, group, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: types.UID(name), ResourceVersion: "1", Labels: map[string]string{schedulingv1alpha1.PodGroupLabel: group},
		},
		Spec: corev1.PodSpec{SchedulerName: "lockstep", NodeName: node, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
		}}},
	}
}
