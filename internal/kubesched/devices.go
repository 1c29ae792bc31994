package kubesched

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/dra"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/hold"
)

// allocatesDevices is false if no profile has the DynamicResources plugin.
func (c *Cluster) allocatesDevices() bool { return c.devices != nil && c.devices.live != nil }

// NewPicture returns the DRA devices for one plan.
func (c *Cluster) NewPicture() *dra.Picture {
	if !c.allocatesDevices() {
		return dra.NewPicture(dra.Sources{})
	}
	return dra.NewPicture(dra.Sources{Claims: c.devices.live, Slices: c.devices.manager.ResourceSlices(), Pods: c.pods})
}

// UsesDevices reports whether pod has a claim, or asks for a resource that a DeviceClass stands for. It is safe for concurrent use.
func (c *Cluster) UsesDevices(pod *corev1.Pod) bool {
	if !c.allocatesDevices() {
		return false
	}
	resolved := func(container corev1.Container) bool {
		for name := range container.Resources.Requests {
			if gang.IsDevice(name) && c.devices.manager.DeviceClassResolver().GetDeviceClass(name) != nil {
				return true
			}
		}
		return false
	}
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Containers, resolved) || slices.ContainsFunc(pod.Spec.InitContainers, resolved)
}

// ClassOf returns the DeviceClass whose devices are counted as the given resource, or "".
func (c *Cluster) ClassOf(name corev1.ResourceName) string {
	if !c.allocatesDevices() {
		return ""
	}
	return c.devices.supply.ClassOf(name)
}

// DevicesOf returns the DRA devices that a pod has, or has had last. It is safe for concurrent use.
func (s *Scheduler) DevicesOf(pod types.UID) []hold.Device { return s.devices.users.DevicesOf(pod) }

// ReleaseLeftovers takes away the devices that an earlier attempt has left with these pending members. It reports
// whether there were any, and whether none is left. It writes to the API server.
func (c *Cluster) ReleaseLeftovers(ctx context.Context, picture *dra.Picture, members []*corev1.Pod) (found, allReleased bool) {
	if !c.allocatesDevices() {
		return false, true
	}
	claims := picture.Leftovers(members)
	released := make([]bool, len(claims))
	if len(claims) > 0 {
		c.ProfileOf(members[0]).InParallel(ctx, len(claims), func(i int) { released[i] = c.release(ctx, claims[i], members) })
	}
	return len(claims) > 0, !slices.Contains(released, false)
}

// release reports whether it has succeeded. It only logs a failure, because the gang's next plan finds the claim again.
func (c *Cluster) release(ctx context.Context, claim types.NamespacedName, members []*corev1.Pod) bool {
	releaser := dra.Releaser{Client: c.client, Claims: c.devices.manager.ResourceClaims()}
	err := releaser.Release(ctx, claim, members)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Devices stay with a member that is not bound")
	}
	return err == nil
}

// withoutClassless makes filter refuse for good the nodes that have no device of a class which pod asks for.
// NodeResourcesFit leaves those to the DynamicResources plugin, and arithmetic would see endless room there.
func (c *Cluster) withoutClassless(pod *corev1.Pod, filter func(context.Context, fwk.NodeInfo) *fwk.Status) func(context.Context, fwk.NodeInfo) *fwk.Status {
	if !c.UsesDevices(pod) {
		return filter
	}
	refusals := map[corev1.ResourceName]*fwk.Status{}
	for name, n := range gang.Devices(pod) {
		if class := c.ClassOf(name); class != "" && n > 0 {
			refusals[name] = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) had no device of class "+class).WithPlugin(DynamicResources)
		}
	}
	return func(ctx context.Context, node fwk.NodeInfo) *fwk.Status {
		for name, refusal := range refusals {
			if node.GetAllocatable().GetScalarResources()[name] == 0 {
				return refusal
			}
		}
		return filter(ctx, node)
	}
}
