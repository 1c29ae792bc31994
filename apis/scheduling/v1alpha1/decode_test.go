package v1alpha1

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func TestEveryAmountThatTheCRDAdmitsIsDecoded(t *testing.T) {
	const never = "9223372036854775807"
	for amount, want := range map[string]string{
		`16`:                                 "16",
		`"512Mi"`:                            "512Mi",
		`"2Ei"`:                              "2Ei",
		`"1.5e3"`:                            "1500",
		`"1e1.5"`:                            never,
		`"1e.5"`:                             never,
		`"1e-999999999"`:                     never,
		`"1E+99999999999999999999"`:          never,
		`"` + strings.Repeat("9", 1e5) + `"`: never,
	} {
		var spec PodGroupSpec
		if err := json.Unmarshal([]byte(`{"minMember":2,"mode":"Strict","minResources":{"cpu":`+amount+`}}`), &spec); err != nil {
			t.Errorf("%.30s: %v", amount, err)
			continue
		}
		if got := spec.MinResources.Cpu(); got.Cmp(resource.MustParse(want)) != 0 || spec.MinMember != 2 || spec.Mode != ModeStrict {
			t.Errorf("%.30s gives %v in %+v, want %s", amount, got, spec, want)
		}
	}
}
