// Package cyclestate reads typed values from the state of a scheduling cycle.
package cyclestate

import fwk "k8s.io/kube-scheduler/framework"

// Read returns the value under key, and reports whether there is one of that type.
func Read[T fwk.StateData](state fwk.CycleState, key fwk.StateKey) (value T, ok bool) {
	if data, err := state.Read(key); err == nil {
		value, ok = data.(T)
	}
	return value, ok
}
