package runs

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// tally sums up what some of a gang's members ask for.
type tally struct {
	members, withDevices int
	devices              counts
	limits               map[time.Duration]int
	// user is that of the latest member that has one.
	user   string
	claims map[string]claimUse
	// devicesOf says what the named claim counts for.
	devicesOf func(claim string) amounts
}

// claimUse is a claim that some of the members name, with what it has been counted for.
type claimUse struct {
	members int
	devices amounts
}

func newTally(claims *Claims, namespace string, part func(Claim) amounts) *tally {
	return &tally{
		devices: counts{}, limits: map[time.Duration]int{}, claims: map[string]claimUse{},
		devicesOf: func(claim string) amounts {
			return part(claims.byName[types.NamespacedName{Namespace: namespace, Name: claim}])
		},
	}
}

// count counts n such members in, or out if n is negative.
func (t *tally) count(f Facts, n int) {
	ask := f.ask.Value()
	t.members += n
	if ask.hasDevices {
		t.withDevices += n
	}
	t.devices.add(ask.devices, n)
	addTo(t.limits, ask.limit, n)
	switch {
	case t.members == 0:
		t.user = ""
	case n > 0 && ask.user != "":
		t.user = ask.user
	}
	for claim := range f.claimNames() {
		t.countClaim(claim, n)
	}
}

// countClaim changes the number of members that name a claim, and counts the claim as it is now.
func (t *tally) countClaim(claim string, members int) {
	use := t.claims[claim]
	t.devices.add(use.devices, -1)
	use.members += members
	if use.members == 0 {
		delete(t.claims, claim)
		return
	}
	use.devices = t.devicesOf(claim)
	t.devices.add(use.devices, 1)
	t.claims[claim] = use
}

// follow takes a member's change. The members that count are those that match.
func (t *tally) follow(was, is Member, match func(Member) bool) {
	if match(is) {
		t.count(is.Facts, 1)
	}
	if match(was) {
		t.count(was.Facts, -1)
	}
}

// limitSeconds returns the longest limit, or 0 if some member has none.
func (t *tally) limitSeconds() int64 {
	if t.limits[0] > 0 {
		return 0
	}
	var longest time.Duration
	for limit := range t.limits {
		longest = max(longest, limit)
	}
	return int64(longest / time.Second)
}
