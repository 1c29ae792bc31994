package cycles

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
)

// withoutClassless makes filter refuse for good the nodes that have no device of a class which pod asks for.
// NodeResourcesFit leaves those to the DynamicResources plugin, and arithmetic would see endless room there.
func (c *Cluster) withoutClassless(pod *corev1.Pod, filter func(context.Context, fwk.NodeInfo) *fwk.Status) func(context.Context, fwk.NodeInfo) *fwk.Status {
	if !c.Devices.UsedBy(pod) {
		return filter
	}
	refusals := map[corev1.ResourceName]*fwk.Status{}
	for name, n := range gang.Devices(pod) {
		if class := c.Devices.ClassOf(name); class != "" && n > 0 {
			refusals[name] = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) had no device of class "+class).WithPlugin(draplugin.Name)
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
