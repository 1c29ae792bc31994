// Package v1 defines the arguments of the Lockstep plugin in a KubeSchedulerConfiguration,
// with their defaults and validation.
package v1

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// PluginName is the plugin's name in a scheduler profile.
const PluginName = "Lockstep"

const (
	argsAPIVersion = "kubescheduler.config.k8s.io/v1"
	argsKind       = PluginName + "Args"
)

// LockstepArgs holds the values for gangs that set none of their own, the bounds on holds and preemption, and how nodes are chosen.
type LockstepArgs struct {
	metav1.TypeMeta `json:",inline"`

	// ScheduleTimeoutSeconds is the longest time for which a NonStrict gang gathers room.
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty"`

	schedulingv1alpha1.Policy `json:",inline"`

	// MaxHoldSeconds ends any hold but an ageing one, whatever a spec says.
	MaxHoldSeconds *int32 `json:"maxHoldSeconds,omitempty"`

	// MaxAgeingSeconds ends an ageing hold.
	MaxAgeingSeconds *int32 `json:"maxAgeingSeconds,omitempty"`

	// MinRunSeconds is how long a gang or a pod is safe from preemption, unless it has borrowed its room.
	MinRunSeconds *int32 `json:"minRunSeconds,omitempty"`

	// MaxTurnDelaySeconds is the most by which a gang's turn comes after its arrival. At 0, the order is by age.
	MaxTurnDelaySeconds *int32 `json:"maxTurnDelaySeconds,omitempty"`

	// PackDevices puts pods that ask for devices on the fullest nodes, and keeps other pods off nodes that have devices.
	// False leaves the choice of nodes to the profile's scores.
	PackDevices *bool `json:"packDevices,omitempty"`

	// TopologyLevels are the node labels that describe the cluster's network, outermost first. Every gang is kept
	// close at each of them.
	TopologyLevels []string `json:"topologyLevels,omitempty"`
}

// ParseArgs decodes, defaults and validates arguments given as JSON or YAML. Empty input gives the defaults.
// No pointer in the result is nil, and no field an empty string. An error names each field that is unknown or impossible.
func ParseArgs(raw []byte) (*LockstepArgs, error) {
	args := &LockstepArgs{}
	if err := args.decode(raw); err != nil {
		return nil, fmt.Errorf("decode the arguments of plugin %s: %w", PluginName, err)
	}
	args.setDefaults()
	if err := args.validate().ToAggregate(); err != nil {
		return nil, fmt.Errorf("validate the arguments of plugin %s: %w", PluginName, err)
	}
	return args, nil
}

// decode goes through sigs.k8s.io/json because, like the API server, it tells upper from lower case.
func (a *LockstepArgs) decode(raw []byte) error {
	data, err := yaml.YAMLToJSONStrict(raw)
	if err != nil {
		return err
	}
	unknown, err := json.UnmarshalStrict(data, a)
	return errors.Join(append(unknown, err)...)
}

func (a *LockstepArgs) setDefaults() {
	a.APIVersion = cmp.Or(a.APIVersion, argsAPIVersion)
	a.Kind = cmp.Or(a.Kind, argsKind)
	a.ScheduleTimeoutSeconds = cmp.Or(a.ScheduleTimeoutSeconds, new(int32(60)))
	a.Mode = cmp.Or(a.Mode, schedulingv1alpha1.ModeStrict)
	a.ReserveAfterSeconds = cmp.Or(a.ReserveAfterSeconds, new(int32(300)))
	a.RepairSeconds = cmp.Or(a.RepairSeconds, new(int32(30)))
	a.MemberLossPolicy = cmp.Or(a.MemberLossPolicy, schedulingv1alpha1.MemberLossKeep)
	a.MaxAgeingSeconds = cmp.Or(a.MaxAgeingSeconds, new(int32(7*24*3600)))
	a.MaxHoldSeconds = cmp.Or(a.MaxHoldSeconds, new(int32(3600)))
	a.MinRunSeconds = cmp.Or(a.MinRunSeconds, new(int32(0)))
	a.MaxTurnDelaySeconds = cmp.Or(a.MaxTurnDelaySeconds, new(int32(48*3600)))
	a.PackDevices = cmp.Or(a.PackDevices, new(true))
}

func (a *LockstepArgs) validate() field.ErrorList {
	return slices.Concat(
		oneOf("apiVersion", a.APIVersion, argsAPIVersion),
		oneOf("kind", a.Kind, argsKind),
		atLeast("scheduleTimeoutSeconds", *a.ScheduleTimeoutSeconds, 1),
		oneOf("mode", a.Mode, schedulingv1alpha1.ModeStrict, schedulingv1alpha1.ModeNonStrict),
		atLeast("reserveAfterSeconds", *a.ReserveAfterSeconds, -1),
		atLeast("repairSeconds", *a.RepairSeconds, 0),
		oneOf("memberLossPolicy", a.MemberLossPolicy, schedulingv1alpha1.MemberLossKeep, schedulingv1alpha1.MemberLossDeleteGroup),
		atLeast("maxHoldSeconds", *a.MaxHoldSeconds, 1),
		atLeast("maxAgeingSeconds", *a.MaxAgeingSeconds, 1),
		atLeast("minRunSeconds", *a.MinRunSeconds, 0),
		atLeast("maxTurnDelaySeconds", *a.MaxTurnDelaySeconds, 0),
		distinctLabelKeys("topologyLevels", a.TopologyLevels),
	)
}

func distinctLabelKeys(name string, keys []string) (errs field.ErrorList) {
	for i, key := range keys {
		path := field.NewPath(name).Index(i)
		errs = append(errs, metav1validation.ValidateLabelName(key, path)...)
		if slices.Contains(keys[:i], key) {
			errs = append(errs, field.Duplicate(path, key))
		}
	}
	return errs
}

func oneOf[T ~string](name string, value T, supported ...T) field.ErrorList {
	if slices.Contains(supported, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(field.NewPath(name), value, supported)}
}

func atLeast(name string, value, least int32) field.ErrorList {
	if value >= least {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath(name), value, fmt.Sprintf("must be at least %d", least))}
}
