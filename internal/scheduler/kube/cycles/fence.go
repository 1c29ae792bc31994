package cycles

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cyclestate"
)

const fenceKey fwk.StateKey = configv1.PluginName + "/fence"

// Fence says why a node is closed to a pod however empty it is, or returns "". nil closes none.
// In kube-scheduler's own search, Lockstep's plugin finds it in the cycle's state and filters by it.
type Fence func(*corev1.Node) string

// AllOf returns a fence that closes the nodes which either of two does.
func AllOf(a, b Fence) Fence {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return func(node *corev1.Node) string { return cmp.Or(a(node), b(node)) }
}

// Clone implements [fwk.StateData].
func (f Fence) Clone() fwk.StateData { return f }

// WriteTo makes f the fence of a cycle.
func (f Fence) WriteTo(state fwk.CycleState) {
	if f == nil {
		state.Delete(fenceKey)
		return
	}
	state.Write(fenceKey, f)
}

// FenceOf returns the fence of a cycle.
func FenceOf(state fwk.CycleState) Fence {
	f, _ := cyclestate.Read[Fence](state, fenceKey)
	return f
}

// Filter returns the status for one node.
func (f Fence) Filter(node *corev1.Node) *fwk.Status {
	if f == nil {
		return nil
	}
	if reason := f(node); reason != "" {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason).WithPlugin(configv1.PluginName)
	}
	return nil
}
