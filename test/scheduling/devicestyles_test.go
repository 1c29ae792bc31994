package scheduling

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// deviceStyle is one way in which a node offers room through DRA, and pods ask for it. Each node has two units of room.
type deviceStyle struct {
	// publish fills in the slices of a node's pool.
	publish func() []resourcev1.ResourceSliceSpec
	// ask makes a pod ask for one unit or two.
	ask func(e *env, units int64) fixture.PodOption
}

var deviceStyles = map[string]deviceStyle{
	"template": {twoDevices, func(e *env, units int64) fixture.PodOption {
		return e.fromTemplate(resourcev1.ExactDeviceRequest{Count: units})
	}},
	"named claim": {twoDevices, func(e *env, units int64) fixture.PodOption {
		return func(pod *corev1.Pod) {
			e.Create(&resourcev1.ResourceClaim{ObjectMeta: e.Meta(pod.Name), Spec: e.claimFor(resourcev1.ExactDeviceRequest{Count: units})})
			usingClaim(pod.Name)(pod)
		}
	}},
	"extended resource": {twoDevices, func(e *env, units int64) fixture.PodOption {
		return func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{e.classResource(): *resource.NewQuantity(units, resource.DecimalSI)}
		}
	}},
	// The count of devices says nothing in these two.
	"partitions": {partitionedCard, func(e *env, units int64) fixture.PodOption {
		return e.fromTemplate(resourcev1.ExactDeviceRequest{Selectors: selecting(fmt.Sprintf("device.attributes[%q].units == %d", e.Driver(), units))})
	}},
	"shares": {sharedCard, func(e *env, units int64) fixture.PodOption {
		return e.fromTemplate(resourcev1.ExactDeviceRequest{Capacity: &resourcev1.CapacityRequirements{
			Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": *resource.NewQuantity(units, resource.DecimalSI)},
		}})
	}},
}

func twoDevices() []resourcev1.ResourceSliceSpec {
	return []resourcev1.ResourceSliceSpec{{Devices: []resourcev1.Device{{Name: "gpu-0"}, {Name: "gpu-1"}}}}
}

func partitionedCard() []resourcev1.ResourceSliceSpec {
	memory := func(units int64) map[string]resourcev1.Counter {
		return map[string]resourcev1.Counter{"memory": {Value: *resource.NewQuantity(units, resource.DecimalSI)}}
	}
	partition := func(name string, units int64) resourcev1.Device {
		return resourcev1.Device{
			Name: name, Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"units": {IntValue: &units}},
			ConsumesCounters: []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: memory(units)}},
		}
	}
	return []resourcev1.ResourceSliceSpec{
		{SharedCounters: []resourcev1.CounterSet{{Name: "card", Counters: memory(2)}}},
		{Devices: []resourcev1.Device{partition("left", 1), partition("right", 1), partition("whole", 2)}},
	}
}

func sharedCard() []resourcev1.ResourceSliceSpec {
	return []resourcev1.ResourceSliceSpec{{Devices: []resourcev1.Device{{
		Name: "card", AllowMultipleAllocations: new(true),
		Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("2")}},
	}}}}
}

func selecting(expression string) []resourcev1.DeviceSelector {
	return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
}

// inEachStyle runs test once for each style, with the test's DeviceClass made.
func inEachStyle(t *testing.T, test func(*env, deviceStyle)) {
	t.Parallel()
	for name, style := range deviceStyles {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.addClass()
			test(e, style)
		})
	}
}

func (e *env) classResource() corev1.ResourceName {
	return corev1.ResourceName("example.com/" + e.Namespace)
}

// addClass makes the test's DeviceClass, which has the name of its namespace.
func (e *env) addClass() {
	e.Helper()
	class := e.NewDeviceClass()
	class.Spec.ExtendedResourceName = new(string(e.classResource()))
	e.Create(class)
}

// addDeviceNode adds a node with two units of room in the given style.
func (e *env) addDeviceNode(style deviceStyle) *corev1.Node {
	e.Helper()
	node := e.AddNode(0)
	e.addPool(style.publish(), func(spec *resourcev1.ResourceSliceSpec) { spec.NodeName = &node.Name })
	return node
}

func (e *env) addPool(slices []resourcev1.ResourceSliceSpec, place func(*resourcev1.ResourceSliceSpec)) {
	e.Helper()
	pool := e.NextName(e.Namespace + ".pool")
	for _, spec := range slices {
		spec.Driver = e.Driver()
		spec.Pool = resourcev1.ResourcePool{Name: pool, Generation: 1, ResourceSliceCount: int64(len(slices))}
		place(&spec)
		e.Create(&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: e.NextName(pool), Labels: e.Labels()}, Spec: spec})
	}
}

func (e *env) claimFor(request resourcev1.ExactDeviceRequest) resourcev1.ResourceClaimSpec {
	request.DeviceClassName = e.Namespace
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &request}}}}
}

func (e *env) fromTemplate(request resourcev1.ExactDeviceRequest) fixture.PodOption {
	e.Helper()
	name := e.NextName("gpu")
	e.Create(&resourcev1.ResourceClaimTemplate{ObjectMeta: e.Meta(name), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: e.claimFor(request)}})
	return usingTemplate(name)
}

func usingTemplate(name string) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: &name})
	}
}

func usingClaim(name string) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: "named", ResourceClaimName: &name})
	}
}
