package runs

import (
	"iter"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Member is one version of a member. The zero value stands for one that does not exist.
type Member struct {
	*gang.Member
	Facts
}

// Facts are what a journal needs of a pod besides its [gang.Member]. They can be compared, and what members have in common is stored once.
type Facts struct {
	ask unique.Handle[ask]
	// claims has the names of its ResourceClaims, separated by spaces.
	claims string
	// ending says how the member has left its run. For one that has not, it is what would explain its disappearance.
	ending unique.Handle[Ending]
	// leftAt is when it ended or was deleted, in seconds of Unix time. It is 0 if the pod does not say.
	leftAt int64
}

// ask is what a member asks for.
type ask struct {
	// devices are those among its resources. hasDevices is also set if it has a claim.
	devices    amounts
	hasDevices bool
	limit      time.Duration
	user       string
}

// FactsOf describes pod. m is that pod as a member.
func FactsOf(pod *corev1.Pod, m *gang.Member) Facts {
	f := factsOfRequests(pod, nil)
	f.ending = unique.Make(endingOf(pod, m))
	if at := leftAt(pod, m); !at.IsZero() {
		f.leftAt = at.Unix()
	}
	return f
}

// WithPreemptor completes the reference to what a member was evicted for, where its mark gives a name and no UID. uidOf may return "".
func (f Facts) WithPreemptor(uidOf func(gang.Ref) types.UID) Facts {
	if ending := f.ending.Value(); ending.EvictedFor.Name != "" {
		ending.EvictedFor.UID = uidOf(gang.IDOf(ending.EvictedFor).Ref)
		f.ending = unique.Make(ending)
	}
	return f
}

// factsOfRequests describes what pod asks for, together with some further devices.
func factsOfRequests(pod *corev1.Pod, further corev1.ResourceList) Facts {
	devices := devicesAmong(gang.Requests(pod), further)
	return Facts{
		claims: strings.Join(gang.ClaimNames(pod), " "),
		ask: unique.Make(ask{
			devices: devices, hasDevices: devices != amounts{} || len(pod.Spec.ResourceClaims) > 0,
			limit: gang.Limit(pod), user: pod.Labels[lockstepv1alpha1.UserLabel],
		}),
	}
}

func leftAt(pod *corev1.Pod, m *gang.Member) time.Time {
	ended := m.EndedAt
	if notReady := gang.Condition(pod, corev1.PodReady, corev1.ConditionFalse); notReady != nil && gang.Ended(pod) && ended.IsZero() {
		ended = notReady.LastTransitionTime.Time
	}
	return gang.Earliest(ended, gang.DeletedAt(pod))
}

func (f Facts) claimNames() iter.Seq[string] { return strings.FieldsSeq(f.claims) }

// leftAtOr returns when the member left, which is no later than seen. That stands in if the pod does not say.
func (f Facts) leftAtOr(seen time.Time) time.Time {
	if f.leftAt == 0 {
		return seen
	}
	return gang.Earliest(time.Unix(f.leftAt, 0), seen)
}

func (m Member) is(state gang.PodState) bool { return m.Member != nil && m.State == state }

func (m Member) hasNode() bool { return m.Member != nil && m.Node != "" }

// takesRoom is also true of a member that is being deleted, until its containers have ended.
func (m Member) takesRoom() bool {
	return m.hasNode() && m.Phase != corev1.PodSucceeded && m.Phase != corev1.PodFailed
}

// whileIn returns the member as it was in an earlier state, which is Pending or Bound.
func (m Member) whileIn(state gang.PodState) Member {
	earlier := *m.Member
	earlier.State = state
	earlier.Phase = corev1.PodPending
	if state == gang.Pending {
		earlier.Node = ""
	}
	return Member{&earlier, m.Facts}
}
