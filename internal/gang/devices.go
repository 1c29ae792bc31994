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
