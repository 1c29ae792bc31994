package gang

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"
)

// IsDevice reports whether a resource is an extended one, such as nvidia.com/gpu, or stands for a DeviceClass.
func IsDevice(name corev1.ResourceName) bool {
	extended := strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
	return extended || strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
}

// ResourceOfClass returns the resource that stands for a DeviceClass.
func ResourceOfClass(class string) corev1.ResourceName {
	return corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + class)
}

// DeviceKind returns what users call the devices that are counted under a name: an extended resource, or a DeviceClass.
func DeviceKind(name corev1.ResourceName) string {
	return strings.TrimPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
}

// CountedRequests returns those of a claim's requests that take a known number of devices of one class.
func CountedRequests(claim *resourcev1.ResourceClaimSpec) (requests []*resourcev1.ExactDeviceRequest) {
	for _, request := range claim.Devices.Requests {
		if r := request.Exactly; r != nil && r.Count > 0 && !ptr.Deref(r.AdminAccess, false) {
			requests = append(requests, r)
		}
	}
	return requests
}

// Alternative is one way to meet a request of a ResourceClaim.
type Alternative struct {
	Class string
	// Count is what it asks for, or once the claim is allocated, what it has got.
	Count int64
	// All is set, and Count is 0, if it asks for all devices of a node and the claim is not allocated.
	All bool
}

// Alternatives returns the ways to meet one of a claim's requests. A request for admin access takes no device, so it has none.
func Alternatives(claim *resourcev1.ResourceClaim, request *resourcev1.DeviceRequest) (alternatives []Alternative) {
	add := func(name, class string, count int64) {
		alternative := Alternative{Class: class, Count: count, All: count == 0}
		if allocation := claim.Status.Allocation; allocation != nil {
			alternative = Alternative{Class: class, Count: allocatedFor(allocation, name)}
		}
		alternatives = append(alternatives, alternative)
	}
	if r := request.Exactly; r != nil && !ptr.Deref(r.AdminAccess, false) {
		add(request.Name, r.DeviceClassName, r.Count)
	}
	for _, r := range request.FirstAvailable {
		add(request.Name+"/"+r.Name, r.DeviceClassName, r.Count)
	}
	return alternatives
}

func allocatedFor(allocation *resourcev1.AllocationResult, request string) (n int64) {
	for _, result := range allocation.Devices.Results {
		if result.Request == request {
			n++
		}
	}
	return n
}

// Devices sums the extended resources that pods ask for.
func Devices(pods ...*corev1.Pod) map[corev1.ResourceName]int64 {
	sums := map[corev1.ResourceName]int64{}
	for _, pod := range pods {
		for name, quantity := range Requests(pod) {
			if IsDevice(name) {
				sums[name] += quantity.Value()
			}
		}
	}
	return sums
}

// HasDevices reports whether pod asks for a device in any way.
func HasDevices(pod *corev1.Pod) bool {
	for _, n := range Devices(pod) {
		if n > 0 {
			return true
		}
	}
	return len(pod.Spec.ResourceClaims) > 0
}

// ClaimNames returns the names of pod's ResourceClaims, as far as they have been made. It names each once.
func ClaimNames(pod *corev1.Pod) (names []string) {
	for i := range pod.Spec.ResourceClaims {
		if name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err == nil && name != nil {
			names = append(names, *name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
