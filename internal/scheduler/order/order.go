// Package order decides who goes first among gangs and plain pods. A [Key] holds the facts about one of them, and a [Ranking]
// compares two keys. Keys are stored, in holds for example. The result of a comparison never is.
package order

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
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

// Key is what the place of a gang or a plain pod in the order depends on. Only a change of its own members changes it.
type Key struct {
	Priority int32
	Standing Standing
	// Since is when the pending members reached their quorum. A gang whose run was cut short keeps the time of that run.
	Since time.Time
	// TieBreak is different for any two gangs or pods.
	TieBreak string
}

// KeyOf treats a plain pod, first seen at the given time, as a gang of one.
func KeyOf(pod *corev1.Pod, seen time.Time) Key {
	return Key{Priority: gang.Priority(pod), Since: gang.Arrival(pod, seen), TieBreak: string(pod.UID)}
}

// Ranking is a total order of keys. It is negative if a goes before b, and positive if after.
//
// A gang takes held room from those after it and never waits for them. So no two gangs wait for each other,
// as long as one ranking judges both.
type Ranking func(a, b Key) int

// ByAge puts the highest priority first, then the best standing, and then the oldest.
func ByAge(a, b Key) int {
	return cmp.Or(
		cmp.Compare(b.Priority, a.Priority),
		cmp.Compare(a.Standing, b.Standing),
		a.Since.Compare(b.Since),
		cmp.Compare(a.TieBreak, b.TieBreak),
	)
}

// Before reports whether a goes before b.
func (r Ranking) Before(a, b Key) bool { return r(a, b) < 0 }

// Outranks reports whether a goes before b however long each has waited, and whatever their standing.
func (Ranking) Outranks(a, b Key) bool { return a.Priority > b.Priority }

// ArePeers reports whether nothing but their waits decides between a and b.
func (Ranking) ArePeers(a, b Key) bool { return a.Priority == b.Priority && a.Standing == b.Standing }
