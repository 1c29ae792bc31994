package coscheduling

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

const gpu corev1.ResourceName = "nvidia.com/gpu"

// rig is a real scheduler and its engine on a fake API.
type rig struct {
	*engine
	t     *testing.T
	sched *scheduler.Scheduler
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRig starts with the given objects, and with a PodGroup called job.
func newRig(t *testing.T, spec schedulingv1alpha1.PodGroupSpec, objects ...runtime.Object) *rig {
	t.Helper()
	ctx := klog.NewContext(t.Context(), logr.Discard())
	raw, err := os.ReadFile("../../config/scheduler.yaml")
	must(t, err)
	decoded, _, err := scheme.Codecs.UniversalDecoder().Decode(raw, nil, nil)
	must(t, err)
	client := fake.NewSimpleClientset(objects...)
	s, err := host.New(ctx, &appconfig.Config{
		ComponentConfig: *decoded.(*config.KubeSchedulerConfiguration), Client: client,
		EventBroadcaster: events.NewEventBroadcasterAdapterWithContext(ctx, client),
	})
	must(t, err)
	r := &rig{engine: newEngine(ctx, s), t: t, sched: s.Upstream()}
	must(t, s.Attach(ctx, r.engine))
	r.connect(client, apiwriter.NewReports(nil, nil, nil))
	s.Informers.Start(ctx.Done())
	s.Informers.WaitForCacheSync(ctx.Done())
	must(t, r.sched.WaitForHandlersSync(ctx))
	r.rules.apply(func(q *queue.Queue, now time.Time) {
		q.Gangs.Set(r.rules.catalog.SetPodGroup(source.PodGroupRef("default", "job"), &schedulingv1alpha1.PodGroup{ObjectMeta: meta("job"), Spec: spec}), now)
	})
	return r
}

func (r *rig) gangIsDue() bool {
	_, due := r.rules.head()
	return due
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name), ResourceVersion: "1", CreationTimestamp: metav1.Now()}
}

// edited returns a copy of object with the edits applied.
func edited[T interface{ DeepCopy() T }](object T, edits ...func(T)) T {
	object = object.DeepCopy()
	for _, edit := range edits {
		edit(object)
	}
	return object
}

func node(name string, gpus int64, edits ...func(*corev1.Node)) *corev1.Node {
	return edited(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourcePods: resource.MustParse("110"), gpu: *resource.NewQuantity(gpus, resource.DecimalSI),
		}},
	}, edits...)
}

// pod asks for one GPU.
func pod(name, nodeName string, edits ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: meta(name), Spec: corev1.PodSpec{SchedulerName: "lockstep", NodeName: nodeName, Containers: []corev1.Container{{
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{gpu: resource.MustParse("1")}},
	}}}}
	p.Labels = map[string]string{"app": name}
	return edited(p, edits...)
}

func members(n int, edits ...func(*corev1.Pod)) (pods []runtime.Object) {
	for i := range n {
		member := pod(fmt.Sprint("member-", i), "", edits...)
		member.Labels[schedulingv1alpha1.PodGroupLabel] = "job"
		pods = append(pods, member)
	}
	return pods
}
