package runs

import (
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"
)

func TestWhatAClaimCountsFor(t *testing.T) {
	const alternatives = `spec: {devices: {requests: [{name: r, firstAvailable: [{name: a, deviceClassName: big, count: 1}, {name: b, deviceClassName: small, count: 2}]}]}}`
	const all = `spec: {devices: {requests: [{name: r, exactly: {deviceClassName: big, allocationMode: All}}]}}`
	for _, tc := range []struct{ claim, asked, certain string }{
		{`spec: {devices: {requests: [{name: r, exactly: {deviceClassName: big, count: 2}}, {name: s, exactly: {deviceClassName: big, count: 1}}]}}`, "3 big", "3 big"},
		{`spec: {devices: {requests: [{name: r, exactly: {deviceClassName: big, count: 2, adminAccess: true}}]}}`, "", ""},
		{`spec: {devices: {requests: [{name: r, exactly: {deviceClassName: mapped, count: 9000000000000000000}}]}}`, "1000000000 a.io/gpu", "1000000000 a.io/gpu"},
		{alternatives, "1 big, 2 small", ""},
		{alternatives + "\nstatus: {allocation: {devices: {results: [{request: r/b}, {request: r/b}]}}}", "2 small", "2 small"},
		{all, "1 big", ""},
		{all + "\nstatus: {allocation: {devices: {results: [{request: r}, {request: r}]}}}", "2 big", "2 big"},
	} {
		var object resourcev1.ResourceClaim
		if err := yaml.UnmarshalStrict([]byte(tc.claim), &object); err != nil {
			t.Fatal(err)
		}
		claims := NewClaims()
		claims.SetClass("mapped", "a.io/gpu")
		words := func(a amounts) string {
			c := counts{}
			c.add(a, 1)
			return describe(claims.byKind(c))
		}
		claim := ClaimOf(&object)
		if words(claim.asked) != tc.asked || words(claim.certain) != tc.certain {
			t.Errorf("%s asks for %q and is certain of %q, want %q and %q", tc.claim, words(claim.asked), words(claim.certain), tc.asked, tc.certain)
		}
	}
}
