// Package quantities decodes the amounts of resources in objects that a CRD has admitted, and multiplies them.
//
// The usual pattern for a quantity lets through amounts that resource.Quantity refuses (1e1.5) or computes
// for hours (1e-999999999). One such object would stop every informer of its kind.
package quantities

import (
	"encoding/json"
	"math"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const maxLength = 64

var wildExponent = regexp.MustCompile(`[eE][-+]?(\d*\.|\d{3})`)

// List is a [corev1.ResourceList] in which such an amount is read as more than any cluster has.
type List corev1.ResourceList

// UnmarshalJSON implements [json.Unmarshaler].
func (l *List) UnmarshalJSON(data []byte) error {
	var amounts map[corev1.ResourceName]json.RawMessage
	if err := json.Unmarshal(data, &amounts); err != nil || amounts == nil {
		return err
	}
	*l = make(List, len(amounts))
	for name, raw := range amounts {
		var amount resource.Quantity
		if len(raw) > maxLength+len(`""`) || wildExponent.Match(raw) {
			amount = *resource.NewQuantity(math.MaxInt64, resource.DecimalSI)
		} else if err := amount.UnmarshalJSON(raw); err != nil {
			return err
		}
		(*l)[name] = amount
	}
	return nil
}
