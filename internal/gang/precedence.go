package gang

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Standing orders those of one priority, before their age does.
type Standing int

const (
	// PartlyBound is for a gang whose commit is unfinished, or that has lost a member.
	PartlyBound Standing = iota - 1
	// Waiting is for the minimum of any other gang, and for a plain pod.
	Waiting
	// Surplus is for the members that a gang has beyond its minimum.
	Surplus
)

// Precedence is a place in the one total order of gangs and plain pods. A gang takes held room from
// those after it and never waits for them, so no two gangs wait for each other.
type Precedence struct {
	Priority int32
	Standing Standing
	// Since is when the pending members reached their quorum. A gang whose run was cut short keeps the time of that run.
	Since time.Time
	UID   types.UID
}

// PrecedenceOf treats a plain pod, first seen at the given time, as a gang of one.
func PrecedenceOf(pod *corev1.Pod, seen time.Time) Precedence {
	return Precedence{Priority: Priority(pod), Since: Arrival(pod, seen), UID: pod.UID}
}

// Before reports whether p is tried before other.
func (p Precedence) Before(other Precedence) bool { return p.Compare(other) < 0 }

// Compare is negative if p is tried before other, and positive if after.
func (p Precedence) Compare(other Precedence) int {
	if c := cmp.Or(cmp.Compare(other.Priority, p.Priority), cmp.Compare(p.Standing, other.Standing), p.Since.Compare(other.Since)); c != 0 {
		return c
	}
	return cmp.Compare(p.UID, other.UID)
}
