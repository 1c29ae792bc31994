package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/multimap"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// claimUsers follows the ResourceClaims of the pods that have room. The devices of a claim that are not among
// its pods' requests are charged to the claim, once, however many pods share it.
type claimUsers struct {
	// of returns a pod's claims as they are now.
	of      func(pod types.UID) []share.Claim
	byPod   map[types.UID][]share.Claim
	byClaim multimap.Map[types.UID, types.UID]
}

func newClaimUsers(of func(pod types.UID) []share.Claim) *claimUsers {
	if of == nil {
		of = func(types.UID) []share.Claim { return nil }
	}
	return &claimUsers{of: of, byPod: map[types.UID][]share.Claim{}, byClaim: multimap.Map[types.UID, types.UID]{}}
}

// follow records whether a pod has room, and adds the claims that it has or has had to changed.
func (u *claimUsers) follow(pod types.UID, hasRoom bool, changed sets.Set[types.UID]) {
	for _, claim := range u.byPod[pod] {
		u.byClaim.Delete(claim.UID, pod)
		changed.Insert(claim.UID)
	}
	delete(u.byPod, pod)
	if !hasRoom {
		return
	}
	for _, claim := range u.of(pod) {
		u.byPod[pod] = append(u.byPod[pod], claim)
		u.byClaim.Insert(claim.UID, pod)
		changed.Insert(claim.UID)
	}
}

// askedBy returns what the claims of some pending pods would add, by the first pod that names each. It is nil if they add nothing.
func (u *claimUsers) askedBy(pods []*corev1.Pod) (asked map[types.UID]share.Amounts) {
	seen := sets.New[types.UID]()
	for _, pod := range pods {
		if len(pod.Spec.ResourceClaims) == 0 {
			continue
		}
		for _, claim := range u.of(pod.UID) {
			if len(claim.Amounts) == 0 || seen.Has(claim.UID) || len(u.byClaim[claim.UID]) > 0 {
				continue
			}
			if asked == nil {
				asked = map[types.UID]share.Amounts{}
			}
			seen.Insert(claim.UID)
			asked[pod.UID] = asked[pod.UID].Plus(claim.Amounts, 1)
		}
	}
	return asked
}

// chargeOfClaim returns the charge for a claim, or nil. It is like that of one of its pods, and if possible of one that a guarantee can cover.
func (c *charges) chargeOfClaim(uid types.UID, now time.Time) (charge *share.Charge) {
	for _, pod := range sets.List(c.registry.claims.byClaim[uid]) {
		claims := c.registry.claims.of(pod)
		i := slices.IndexFunc(claims, func(claim share.Claim) bool { return claim.UID == uid })
		if i < 0 || len(claims[i].Amounts) == 0 {
			continue
		}
		charge = c.chargeOf(pod, now)
		charge.Amounts = claims[i].Amounts
		if !charge.AlwaysOver {
			break
		}
	}
	return charge
}
