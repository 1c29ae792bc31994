package amount

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestArithmeticKeepsTheOrderAndChangesNoOperand(t *testing.T) {
	a := FromResourceList(corev1.ResourceList{"memory": resource.MustParse("4"), "cpu": resource.MustParse("1500m")})
	b := List{{"gpu", 1}, {"memory", 3}}
	for name, tc := range map[string]struct{ got, want List }{
		"plus":           {a.Plus(b, 2), List{{"cpu", 1500}, {"gpu", 2}, {"memory", 10}}},
		"minus":          {a.Plus(b, -1), List{{"cpu", 1500}, {"gpu", -1}, {"memory", 1}}},
		"less":           {b.Less(a.Of), List{{"gpu", 1}}},
		"least":          {a.Least(b), List{{"memory", 3}}},
		"there and back": {FromResourceList(a.ResourceList()), a},
		"an operand":     {a, List{{"cpu", 1500}, {"memory", 4}}},
	} {
		if !slices.Equal(tc.got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, tc.got, tc.want)
		}
	}
}
