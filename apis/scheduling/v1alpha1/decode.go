package v1alpha1

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/quantities"
)

// UnmarshalJSON decodes every spec that the CRD admits. An amount that resource.Quantity cannot handle
// is read as more than any cluster has.
func (s *PodGroupSpec) UnmarshalJSON(data []byte) error {
	type plain PodGroupSpec
	spec := struct {
		*plain
		MinResources quantities.List `json:"minResources"`
	}{plain: (*plain)(s)}
	err := json.Unmarshal(data, &spec)
	s.MinResources = corev1.ResourceList(spec.MinResources)
	return err
}

// UnmarshalJSON reads amounts as [PodGroupSpec.UnmarshalJSON] does.
func (p *Placeholder) UnmarshalJSON(data []byte) error {
	type plain Placeholder
	placeholder := struct {
		*plain
		Resources quantities.List `json:"resources"`
	}{plain: (*plain)(p)}
	err := json.Unmarshal(data, &placeholder)
	p.Resources = corev1.ResourceList(placeholder.Resources)
	return err
}

// UnmarshalJSON reads amounts as [PodGroupSpec.UnmarshalJSON] does.
func (r *Requirements) UnmarshalJSON(data []byte) error {
	var requirements struct {
		Requests quantities.List `json:"requests"`
		Limits   quantities.List `json:"limits"`
	}
	err := json.Unmarshal(data, &requirements)
	r.Requests = corev1.ResourceList(requirements.Requests)
	r.Limits = corev1.ResourceList(requirements.Limits)
	return err
}
