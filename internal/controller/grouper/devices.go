package grouper

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// withDevices returns w with the devices that its pods will claim among the resources of its placeholders.
// missing is set if some ResourceClaimTemplate does not exist yet. Few workloads need this, so templates are not cached.
func (g *Grouper) withDevices(ctx context.Context, w *workload.Workload) (_ *workload.Workload, missing bool, _ error) {
	changed := *w
	changed.Roles = slices.Clone(w.Roles)
	// Each template is asked for once, also if it is missing: a JobSet can have hundreds of roles that name it.
	known := map[string]corev1.ResourceList{}
	for i := range changed.Roles {
		role := &changed.Roles[i]
		if len(role.Later.ClaimTemplates) > 0 {
			// Only the resources differ, so the roles go on sharing the rest.
			role.Later.Placeholder = new(*role.Later.Placeholder)
		}
		for _, name := range role.Later.ClaimTemplates {
			if _, asked := known[name]; !asked {
				template, err := g.config.Kube.ResourceV1().ResourceClaimTemplates(w.Meta.Namespace).Get(ctx, name, metav1.GetOptions{})
				switch {
				case apierrors.IsNotFound(err):
					missing = true
					known[name] = nil
				case err != nil:
					return nil, false, fmt.Errorf("read the ResourceClaimTemplate %s: %w", name, err)
				default:
					known[name] = devicesOf(&template.Spec.Spec)
				}
			}
			role.Later.Placeholder.Resources = quota.Add(role.Later.Placeholder.Resources, known[name])
		}
	}
	return &changed, missing, nil
}

// devicesOf leaves out a request for a share of a device. As a resource it would take all of one, and might never fit.
func devicesOf(claim *resourcev1.ResourceClaimSpec) corev1.ResourceList {
	devices := corev1.ResourceList{}
	for _, request := range gang.CountedRequests(claim) {
		if request.Capacity == nil {
			name := corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + request.DeviceClassName)
			devices = quota.Add(devices, corev1.ResourceList{name: *resource.NewQuantity(request.Count, resource.DecimalSI)})
		}
	}
	return devices
}
