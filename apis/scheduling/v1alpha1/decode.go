package v1alpha1

import (
	"encoding/json"
	"math"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const maxQuantityLength = 64

var wildExponent = regexp.MustCompile(`[eE][-+]?(\d*\.|\d{3})`)

// UnmarshalJSON decodes every spec that the CRD admits. The community's pattern for a quantity lets through
// amounts that resource.Quantity refuses (1e1.5) or computes for hours (1e-999999999), and one such object
// would stop every informer of PodGroups. They are read as more than any cluster has.
func (s *PodGroupSpec) UnmarshalJSON(data []byte) error {
	type plain PodGroupSpec
	spec := struct {
		*plain
		MinResources map[corev1.ResourceName]json.RawMessage `json:"minResources"`
	}{plain: (*plain)(s)}
	if err := json.Unmarshal(data, &spec); err != nil {
		return err
	}
	if spec.MinResources != nil {
		s.MinResources = make(corev1.ResourceList, len(spec.MinResources))
	}
	for name, raw := range spec.MinResources {
		var amount resource.Quantity
		if len(raw) > maxQuantityLength+len(`""`) || wildExponent.Match(raw) {
			amount = *resource.NewQuantity(math.MaxInt64, resource.DecimalSI)
		} else if err := amount.UnmarshalJSON(raw); err != nil {
			return err
		}
		s.MinResources[name] = amount
	}
	return nil
}
