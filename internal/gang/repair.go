package gang

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// ReplaceableFrom returns the time from which repairSeconds count, as far as the pods say: when the replacements of the
// lost members could first exist. Callers take the later of it and the moment at which they saw a lost member's pod go.
//
// It is no earlier than now while such a pod is still stopping, because many operators wait for it. For one that is stuck,
// it is when it became so. It is no earlier than the end of the Job controller's backoff either, which may be still to come.
// Nor is it while an ordered StatefulSet has a pod that is not ready.
// It is zero if nothing holds a replacement up.
//
// The pods do not say whether their Job has failed for good, and then no replacement comes at the end of the backoff.
func (g Gang) ReplaceableFrom(now time.Time) (from time.Time) {
	for _, group := range g.Groups {
		from = Latest(from, group.Members.stoppedAt(now))
		// An ordered StatefulSet makes each pod once the one before it is ready.
		isOrdered := group.Life == Service && group.Placeholder != nil
		if isOrdered && group.Members.ready < group.Members.Count(Bound) {
			from = Latest(from, now)
		}
		for _, backoff := range group.Members.backoffs.byJob {
			from = Latest(from, backoff.end())
		}
	}
	return from
}

// Stopping reports whether the member with that UID was lost, and its pod is being deleted.
func (ms *Members) Stopping(uid types.UID) bool { return ms.stopping.Has(uid) }

// stoppedAt returns now while a lost member is stopping, or else when the last became stuck.
func (ms *Members) stoppedAt(now time.Time) (at time.Time) {
	for uid := range ms.stopping {
		stuckAt := ms.byUID[uid].StuckAt
		if !now.After(stuckAt) {
			return now
		}
		at = Latest(at, stuckAt)
	}
	return at
}

// stopping is true of a pod that had a node and is being deleted, unless that is its clean-up after a success.
func (m runMember) stopping() bool { return m.Node != "" && !m.StuckAt.IsZero() && !m.succeeded }
