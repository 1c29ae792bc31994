package queue

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// memberState says how far the scheduler has got with a member. What the pod itself says is a [gang.PodState].
type memberState uint8

const (
	// unplaced members have no node, and kube-scheduler is not working on them.
	unplaced memberState = iota
	// assumed members have a node in an attempt that can still be aborted. They go on counting as
	// pending, so that an attempt cannot make its own gang look as if it ran.
	assumed
	// binding members have been released. They count as bound, though the API server has not shown that yet.
	binding
	// bound members have a node in the API server.
	bound
	// returning members will not be bound by their attempt, and have yet to be given back.
	returning
	// refused members are returning because their bind failed.
	refused
)

func (s memberState) String() string {
	return [...]string{"Unplaced", "Assumed", "Binding", "Bound", "Returning", "Refused"}[s]
}

// memberStep names a transition between member states.
type memberStep uint8

const (
	// commit gives the member its planned node.
	commit memberStep = iota
	// release lets it bind.
	release
	// unreserve is kube-scheduler dropping it from its cache.
	unreserve
	// withdraw is for a member that has stopped being pending in its group while kube-scheduler has it.
	withdraw
	// giveBack is kube-scheduler being done with it, without a bind.
	giveBack
	// cleanUp is for a member whose claims from an earlier cycle are being released.
	cleanUp
	// seeBound is the API server showing its node.
	seeBound
)

// after returns the state that follows a step. A step that does not apply changes nothing.
func (s memberState) after(step memberStep) memberState {
	switch {
	case step == seeBound:
		return bound
	case step == commit && s == unplaced:
		return assumed
	case step == release && s == assumed:
		return binding
	case step == unreserve && s == binding:
		return refused
	case step == unreserve && s == assumed, step == cleanUp && s == unplaced, step == withdraw && s.inCycle():
		return returning
	case step == giveBack && s.inCycle():
		return unplaced
	}
	return s
}

// inCycle reports whether kube-scheduler has the member in a scheduling or binding cycle. A gang is
// not tried while it has such a member pending, so news about a member is never about an older attempt.
func (s memberState) inCycle() bool { return s != unplaced && s != bound }

// member is a pod that names a group.
type member struct {
	pod     *corev1.Pod
	group   *group
	state   memberState
	arrival time.Time
	// index is the one that its workload gives it.
	index int64
	// foundEnded is set if it had ended when this process first saw it.
	foundEnded bool
	// stranded is set while the node that it is bound to does not exist.
	stranded bool
	// shape is zero until the member has been pending.
	shape gang.Shape
	// claims are its ResourceClaims as they were at its last update while it was pending.
	claims []share.Claim
	// node is the one that it has, or was last given.
	node string
	// limit is the one that its Team gave it along with that node, which its pod may not show yet.
	limit runlimit.Limit
	// releasedAt is when it was last released, and refusedAt when its bind first failed.
	releasedAt, refusedAt time.Time
	// troubledSince is when this process saw its latest trouble begin.
	troubledSince time.Time
}

// counted returns the member as its gang counts it.
func (m *member) counted() *gang.Member { return m.group.counts.Get(m.pod.UID) }

func (m *member) pending() bool { return m.counted().State == gang.Pending }

// onNode reports whether the member counts as bound.
func (m *member) onNode() bool { return m.counted().State == gang.Bound }

// byImportance puts first the members that make up a group's minimum.
func byImportance(a, b *member) int {
	if c := cmp.Or(cmp.Compare(gang.Priority(b.pod), gang.Priority(a.pod)), cmp.Compare(a.index, b.index)); c != 0 {
		return c
	}
	return byAge(a, b)
}

// byAge puts the oldest first.
func byAge(a, b *member) int {
	if c := a.arrival.Compare(b.arrival); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(a.pod.Name, b.pod.Name), cmp.Compare(a.pod.UID, b.pod.UID))
}
