// Package podquota says what a pod counts for against a ResourceQuota, by the API server's own rules.
package podquota

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
)

// podQuotaEvaluator is the API server's own judge of which quotas apply to a pod. It lists nothing here.
var podQuotaEvaluator = core.NewPodEvaluator(nil, clock.RealClock{})

// Usage returns what pod counts for against a ResourceQuota, under the names that the quota limits. It is empty
// if the quota's scopes leave the pod out. The pod may be made up, and may have its DRA devices counted among its requests.
// It is safe for concurrent use.
func Usage(devices *dra.Devices, resourceQuota *corev1.ResourceQuota, pod *corev1.Pod) corev1.ResourceList {
	// The evaluator reads the status, which the quota controller may have yet to copy from the spec.
	judged := &corev1.ResourceQuota{Spec: resourceQuota.Spec}
	judged.Status.Hard = corev1.ResourceList{corev1.ResourcePods: {}}
	// The evaluator's errors are about objects other than pods, and selectors that the API server would have refused.
	if applies, _ := podQuotaEvaluator.Matches(judged, pod); !applies {
		return nil
	}
	usage, _ := podQuotaEvaluator.Usage(pod)
	for name, amount := range gang.Requests(pod) {
		// A placeholder gives no limits, and its member's will be no less than its requests.
		limit := "limits." + name
		if given := usage[limit]; given.Cmp(amount) < 0 {
			usage[limit] = amount
		}
		for _, synonym := range quotaNamesOf(devices, name) {
			usage[synonym] = amount
		}
	}
	return quota.Mask(usage, quota.ResourceNames(resourceQuota.Spec.Hard))
}

// quotaNamesOf returns the names under which a quota can limit a resource, if that stands for the devices of a class.
func quotaNamesOf(devices *dra.Devices, resource corev1.ResourceName) []corev1.ResourceName {
	class, isClass := strings.CutPrefix(string(resource), resourcev1.ResourceDeviceClassPrefix)
	if !isClass {
		class = devices.ClassOf(resource)
	}
	if class == "" || !devices.Enabled() {
		return nil
	}
	return []corev1.ResourceName{
		corev1.ResourceName(class + corev1.ResourceClaimsPerClass),
		corev1.ResourceName(corev1.ResourceImplicitExtendedClaimsPerClass + class),
		corev1.DefaultResourceRequestsPrefix + devices.Supply.ResourceOf(class),
	}
}
