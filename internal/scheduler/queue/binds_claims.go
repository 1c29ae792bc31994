package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// StaleClaims are ResourceClaims in which an earlier attempt has left devices with pending members.
type StaleClaims struct {
	Claims  []types.NamespacedName
	Members []*corev1.Pod
}

// ReleaseAbandoned takes claims that serve only the given pods. It has those released whose gangs lack members or sleep,
// since no plan is due that would use them or find them stale.
func (b *Binds) ReleaseAbandoned(users map[types.NamespacedName][]*corev1.Pod, now time.Time) {
	var claims []types.NamespacedName
	members := sets.New[*member]()
	for claim, pods := range users {
		if slices.ContainsFunc(pods, b.mayUseClaim) {
			continue
		}
		claims = append(claims, claim)
		for _, pod := range pods {
			members.Insert(b.registry.members[pod.UID])
		}
	}
	if len(claims) == 0 {
		return
	}
	var pods []*corev1.Pod
	gangs := sets.New[*entry]()
	for m := range members {
		pods = append(pods, m.pod)
		gangs.Insert(m.group.entry)
	}
	b.releaseClaims(claims, pods)
	for e := range gangs {
		b.settler.refresh(e, now)
	}
}

// mayUseClaim is false only for a pending member that is in no cycle, and is not about to be planned.
func (b *Binds) mayUseClaim(pod *corev1.Pod) bool {
	m := b.registry.members[pod.UID]
	if m == nil || m.state != unplaced || !m.pending() || m.group.entry.isPlainPod() {
		return true
	}
	phase := m.group.entry.phase
	return phase != AwaitingMembers && phase != Sleeping
}

// releaseClaims has stale claims released. Until that is over the members count as still in their old cycles, since a commit
// would otherwise count on devices that are being taken away.
func (b *Binds) releaseClaims(claims []types.NamespacedName, members []*corev1.Pod) {
	for _, pod := range members {
		b.registry.transition(b.registry.members[pod.UID], cleanUp)
	}
	effects := b.line.effects
	effects.StaleClaims = append(effects.StaleClaims, StaleClaims{Claims: claims, Members: members})
}

// ClaimsReleased records that the release of stale claims is over. Whether or not it has succeeded, the gang is tried again after a backoff.
func (b *Binds) ClaimsReleased(stale StaleClaims, now time.Time) {
	for _, pod := range stale.Members {
		if m := b.registry.members[pod.UID]; m != nil && !now.Before(m.group.entry.backoff.until) {
			m.group.entry.backoff.extend(now)
		}
		b.Returned(pod.UID, "", now)
	}
}
