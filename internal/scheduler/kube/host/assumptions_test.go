package host

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// These tests pin how kube-scheduler behaves, where this package would still compile if that changed.

// picky is a plugin of someone else's, which watches pods and lets none into the queue.
type picky struct{}

func (picky) Name() string { return "Picky" }
func (picky) PreEnqueue(context.Context, *corev1.Pod) *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
}

func rigWithPicky(t *testing.T, objects ...runtime.Object) *rig {
	r, err := buildRig(t, []string{"enabled:\n", "enabled:\n          - name: Picky\n"}, []app.Option{
		app.WithPlugin("Picky", func(_ context.Context, _ runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
			_, err := h.SharedInformerFactory().Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{})
			return picky{}, err
		}),
	}, objects...)
	must(t, err)
	return r
}

func TestTheSchedulersPodHandlerIsTheLastAndComesAfterTheHooks(t *testing.T) {
	running := newPod("a", "job", "n")
	r := rigWithPicky(t, running, newNode("1"))
	r.Pods.WhilePaused(func() {
		r.update(running, func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed })
		r.eventually("the informer has the pod", func() bool {
			pod, _ := r.Informers.Core().V1().Pods().Lister().Pods("default").Get("a")
			return gang.Ended(pod)
		})
		time.Sleep(100 * time.Millisecond)
		if r.cachedPods() != 1 {
			t.Error("the cache has changed while pod events were kept out")
		}
	})
	r.awaitCall("changed a with 1 cached")
	r.awaitCall("observed AssignedPodDelete on 1 nodes with 0 cached")
}

func TestNoPreEnqueuePluginSeesTheTicket(t *testing.T) {
	r := rigWithPicky(t)
	r.Queue.OfferTicket(func() (order.Key, bool) { return order.Key{}, true })
	r.Queue.resumeTickets()
	if active := r.Queue.queue.PodsInActiveQ(); len(active) != 1 || !isTicket(active[0]) {
		t.Errorf("the active queue has %d pods, want the ticket", len(active))
	}
}

func TestALabelMovesAPodOutOfTheQueueAndBack(t *testing.T) {
	pod := newPod("p", "", "")
	r := newRig(t, pod)
	queued := func() bool { return len(r.Queue.queue.PodsInActiveQ()) == 1 }
	r.update(pod, func(p *corev1.Pod) { p.Labels[schedulingv1alpha1.PodGroupLabel] = "job" })
	r.eventually("it has left the queue", func() bool { return !queued() })
	if (&plugin{}).PreEnqueue(r.ctx, pod).IsSuccess() {
		t.Error("PreEnqueue would let a member in")
	}
	r.update(pod, func(p *corev1.Pod) { p.Labels = nil })
	r.eventually("it is back in the queue", queued)
}

func TestADeletedNodeIsAnnouncedOnceTheCacheHasDroppedIt(t *testing.T) {
	r := newRig(t, newNode("1"))
	must(t, r.client.CoreV1().Nodes().Delete(r.ctx, "n", metav1.DeleteOptions{}))
	r.awaitCall("observed NodeDelete on 0 nodes")
}

func TestAPodInBackoffCanBeFoundAndActivated(t *testing.T) {
	r := newRig(t, newPod("p", "", ""), newNode("0"))
	r.cycle()
	r.Queue.Wake(hints.PodGone(newPod("other", "", "n")))
	if r.Queue.ActivateAhead(order.Key{Priority: 1}) {
		t.Error("a pod of lower priority was activated")
	}
	if !r.Queue.ActivateAhead(order.Key{Priority: -1}) || len(r.Queue.queue.PodsInActiveQ()) != 1 {
		t.Error("the pod that was woken is not in the active queue")
	}
}

func TestStockPreemptionLeavesMembersAlone(t *testing.T) {
	for group, nominated := range map[string]string{"job": "", "": "n"} {
		urgent := newPod("urgent", "", "")
		urgent.Spec.Priority = new(int32(100))
		r := newRig(t, urgent, newPod("low", group, "n"), newNode("1"))
		r.cycle()
		got, err := r.client.CoreV1().Pods("default").Get(r.ctx, "urgent", metav1.GetOptions{})
		must(t, err)
		if got.Status.NominatedNodeName != nominated {
			t.Errorf("with a victim in the group %q, the pod is nominated to %q, want %q", group, got.Status.NominatedNodeName, nominated)
		}
	}
}

func TestStockPreemptionLeavesAPreemptorWithDevicesToThePlanner(t *testing.T) {
	// The node has the resource from a device plugin, so nothing but the class stands in the way.
	const gpu = "example.com/gpu"
	for class, nominated := range map[string]string{gpu: "", "example.com/other": "n"} {
		node := newNode("1")
		urgent := newPod("urgent", "", "")
		urgent.Spec.Priority = new(int32(100))
		node.Status.Allocatable[gpu] = resource.MustParse("1")
		urgent.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse("1")
		r := newRig(t, urgent, newPod("low", "", "n"), node,
			&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: &class}})
		r.cycle()
		got, err := r.client.CoreV1().Pods("default").Get(r.ctx, "urgent", metav1.GetOptions{})
		must(t, err)
		if got.Status.NominatedNodeName != nominated {
			t.Errorf("with a class for %s, the pod is nominated to %q, want %q", class, got.Status.NominatedNodeName, nominated)
		}
	}
}

func TestStockPreemptionLeavesTheEvictionToTheHooks(t *testing.T) {
	urgent := newPod("urgent", "", "")
	urgent.Spec.Priority = new(int32(100))
	r := newRig(t, urgent, newPod("low", "", "n"), newNode("1"))
	r.cycle()
	r.awaitCall("evicted low for Pod default/urgent")
	if slices.Contains(r.writes(), "delete pods") {
		t.Errorf("kube-scheduler has deleted the victim itself: %q", r.writes())
	}
}

func TestOnlyEditsOfACopyChangeANodesGeneration(t *testing.T) {
	r := newRig(t, newNode("3"))
	must(t, r.Cluster.Refresh(r.ctx))
	pod := newPod("a", "job", "n")
	editor := r.Cluster.Edit(r.ctx)
	original := r.Cluster.Nodes()[0].GetGeneration()
	expect := func(when string, pods int, same bool) {
		t.Helper()
		if node := r.Cluster.Nodes()[0]; len(node.GetPods()) != pods || (node.GetGeneration() == original) != same {
			t.Errorf("%s the node has %d pods and generation %d, from %d", when, len(node.GetPods()), node.GetGeneration(), original)
		}
	}
	undoAdd, err := editor.Add(r.Cluster.PodInfo(pod, gang.ShapeOf(pod)))
	must(t, err)
	expect("after an add", 1, true)
	must(t, undoAdd())
	undoCopy, err := editor.Copy()
	must(t, err)
	_, err = editor.Add(r.Cluster.PodInfo(pod, gang.ShapeOf(pod)))
	must(t, err)
	expect("after an add to a copy", 1, false)
	must(t, undoCopy())
	expect("at the end", 0, true)
}

func TestAProfileThatCannotWorkIsRefusedByName(t *testing.T) {
	for _, tc := range []struct{ old, replacement, want string }{
		{"      multiPoint:", "      filter: {disabled: [{name: Lockstep}]}\n      multiPoint:", "disabled nowhere"},
		{"      - name: Lockstep\n        args", "      - name: Lockstop\n        args", "Lockstop"},
		{"repairSeconds", "repairSecond", "repairSecond"},
		{"profiles:", "profiles:\n  - {schedulerName: other, pluginConfig: [{name: Lockstep, args: {mode: NonStrict}}]}", "the same in every profile"},
	} {
		_, err := buildRig(t, []string{tc.old, tc.replacement}, nil)
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want an error with %q", err, tc.want)
		}
	}
}

// The plugin restores the claims of each pod that it unreserves.
func TestAClaimThatWasReleasedStaysSoInTheCacheAfterARestore(t *testing.T) {
	allocated := &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "claim", UID: "claim", ResourceVersion: "1"},
		Status:     resourcev1.ResourceClaimStatus{Allocation: &resourcev1.AllocationResult{}},
	}
	claims := newRig(t, allocated).Cluster.Devices.Live
	released := allocated.DeepCopy()
	released.ResourceVersion = "2"
	released.Status.Allocation = nil
	must(t, claims.AssumeClaimAfterAPICall(released))

	claims.AssumedClaimRestore("default", "claim")
	cached, err := claims.Get("default", "claim")
	must(t, err)
	if cached.Status.Allocation != nil {
		t.Errorf("the cache is back at version %s, which has devices", cached.ResourceVersion)
	}
}
