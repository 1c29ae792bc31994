package dra

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// UncountedClaimsOf returns each of a pod's claims, with the devices of it that are in no pod's counts: all those of a claim that
// pods share, and those of requests with alternatives or for all devices. They count for a Team as any others do.
func (u *Users) UncountedClaimsOf(pod types.UID) []share.Claim {
	u.mu.Lock()
	defer u.mu.Unlock()
	if user := u.byUID[pod]; user != nil {
		return u.uncountedClaims(user)
	}
	return nil
}

func (u *Users) uncountedClaims(user *user) (claims []share.Claim) {
	for _, name := range ClaimsOf(user.pod) {
		claim := u.claim(name)
		if claim == nil {
			continue
		}
		total := u.supply.mostDevicesOf(claim)
		if u.counters[name] > 0 {
			counted := counts{}
			u.supply.countClaim(counted, claim)
			for name, n := range counted {
				total[name] -= n
			}
		}
		list := corev1.ResourceList{}
		for name, n := range total {
			list[name] = *resource.NewQuantity(n, resource.DecimalSI)
		}
		claims = append(claims, share.Claim{UID: claim.UID, Amounts: share.AmountsOf(list)})
	}
	return claims
}

// mostDevicesOf returns the devices that a claim has, or while it has none, the most of each class that it could get.
func (s *Supply) mostDevicesOf(claim *resourcev1.ResourceClaim) counts {
	total := counts{}
	for _, request := range claim.Spec.Devices.Requests {
		most := counts{}
		for _, alternative := range gang.Alternatives(claim, &request) {
			name := s.ResourceOf(alternative.Class)
			n := min(alternative.Count, share.Countless)
			if alternative.All {
				n = s.mostOnOneNode(name)
			}
			most[name] = max(most[name], n)
		}
		for name, n := range most {
			total[name] += n
		}
	}
	return total
}

// mostOnOneNode returns how many devices a request for all of them could get. It takes those that are not counted for one.
func (s *Supply) mostOnOneNode(name corev1.ResourceName) int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	most := int64(1)
	for _, onNode := range s.byNode {
		var n int64
		for slice := range onNode {
			n += slice.counts[name]
		}
		if n < share.Countless {
			most = max(most, n)
		}
	}
	return most
}
