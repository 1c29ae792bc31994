package command

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-base/featuregate"
	"k8s.io/kubernetes/pkg/features"
)

// followedGates decide which fields an API server stores. A scheduler that lacks one of them overlooks such a field, and one
// that has it alone writes what is dropped. Gates that only change how a scheduler works mean nothing on an API server.
var followedGates = []featuregate.Feature{
	features.DRAConsumableCapacity,
	features.DRADerivedAttributes,
	features.DRADeviceBindingConditions,
	features.DRADeviceCompatibilityGroups,
	features.DRADeviceTaintRules,
	features.DRADeviceTaints,
	features.DRAFractionalCapacityRange,
	features.DRAListTypeAttributes,
	features.DRANodeAllocatableResources,
	features.DRAOptionalNodeOperations,
	features.DRAPartitionableDevices,
	features.InPlacePodLevelResourcesVerticalScaling,
	features.MatchLabelKeysInPodTopologySpread,
	features.PodLevelResources,
	features.TaintTolerationComparisonOperators,
	features.VolumeLimitScaling,
}

var (
	// builtFrom is the release of Kubernetes whose scheduler this is.
	builtFrom = version.MajorMinor(1, 37)
	// newestKnown is the last release whose defaults are known, and onInNewestKnown are those of followedGates that it turns on.
	newestKnown     = version.MajorMinor(1, 38)
	onInNewestKnown = []featuregate.Feature{features.DRAListTypeAttributes, features.DRANodeAllocatableResources, features.DRAOptionalNodeOperations}
)

// gateValues says of some gates whether they are on.
type gateValues map[featuregate.Feature]bool

// wantedFor returns the gates that suit a server. Those of which nothing is known are left out.
func wantedFor(server apiServer) gateValues {
	wanted := gateValues{}
	for _, name := range followedGates {
		on, listed := server.gates[name]
		switch {
		case listed:
			wanted[name] = on
		case server.gates != nil:
			// An older server does not have the gate yet. A newer one no longer has it, because it is always on.
			wanted[name] = server.version.GreaterThan(builtFrom)
		case server.version.AtLeast(newestKnown) && slices.Contains(onInNewestKnown, name):
			wanted[name] = true
		}
	}
	return wanted
}

// changesFor returns the gates that have to change for a server. One that is set on the command line stays as it is, unless it cannot work.
func changesFor(gates featuregate.MutableVersionedFeatureGate, server apiServer) gateValues {
	specs := gates.GetAll()
	dependencies := gates.Dependencies()
	values := wantedFor(server)
	var keep func(name featuregate.Feature)
	keep = func(name featuregate.Feature) {
		delete(values, name)
		if gates.Enabled(name) {
			for _, needed := range dependencies[name] {
				keep(needed)
			}
		}
	}
	for name, spec := range specs {
		if spec.LockToDefault || gates.ExplicitlySet(name) {
			keep(name)
		}
	}
	// The scheduler would wait for ever for the informer of rules that are not served.
	if !server.servesTaintRules {
		values[features.DRADeviceTaintRules] = false
	}
	return settled(gates, values)
}

// withoutGroupCycle returns the gates that have to change so that kube-scheduler's own cycle for groups does not take the members of Kubernetes' PodGroups.
func withoutGroupCycle(gates featuregate.MutableVersionedFeatureGate) gateValues {
	return settled(gates, gateValues{features.GenericWorkload: false})
}

// settled also turns off each gate that needs one which will be off, and leaves out those that stay as they are.
func settled(gates featuregate.MutableVersionedFeatureGate, values gateValues) gateValues {
	dependencies := gates.Dependencies()
	var staysOff func(name featuregate.Feature) bool
	staysOff = func(name featuregate.Feature) bool {
		on, given := values[name]
		if !given {
			on = gates.Enabled(name)
		}
		return !on || slices.ContainsFunc(dependencies[name], staysOff)
	}
	changes := gateValues{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(values)), slices.Collect(maps.Keys(dependencies))) {
		if on := !staysOff(name); on != gates.Enabled(name) {
			changes[name] = on
		}
	}
	return changes
}

func (v gateValues) byName() map[string]bool {
	byName := map[string]bool{}
	for name, on := range v {
		byName[string(name)] = on
	}
	return byName
}
