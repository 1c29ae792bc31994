// Package order decides who goes first among gangs and plain pods. A [Key] holds the facts about one of them, and a [Ranking]
// compares two keys. Keys are stored, in holds for example. The result of a comparison never is.
package order

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// SystemCritical is the lowest priority of the PriorityClasses that are built into Kubernetes. Such pods are above all guarantees.
const SystemCritical = 2_000_000_000

// Standing orders those of one priority, before their turns do.
type Standing int

const (
	// PartlyBound is for a gang whose commit is unfinished, or that has lost a member.
	PartlyBound Standing = iota - 1
	// Waiting is for the minimum of any other gang, and for a plain pod.
	Waiting
	// Surplus is for the members that a gang has beyond its minimum.
	Surplus
)

// Key is what the place of a gang or a plain pod in the order depends on. Only a change of its own members or groups changes
// the fields outside Share.
type Key struct {
	Priority int32
	Standing Standing
	// Promoted, unless 0, is the Unix time at which an administrator gave the gang the first turn.
	Promoted int64
	// Since is when the pending members reached their quorum. A gang whose run was cut short keeps the time of that run.
	Since time.Time
	// TieBreak is different for any two gangs or pods.
	TieBreak string

	Share
}

// Share is the part of a key that depends on what others run and wait for.
type Share struct {
	// Guarantee names the Team within whose guarantee the gang is. It is empty for one that is over.
	Guarantee string
	// HoldsSince, unless zero, is when the gang began to hold room, or when one did that it was ahead of. No turn passes it then.
	HoldsSince time.Time
	// Turn is Since, put back by the gang's length and the load of its namespace.
	Turn time.Time
}

// KeyOf treats a plain pod, first seen at the given time, as a gang of one whose turn has come at once.
func KeyOf(pod *corev1.Pod, seen time.Time) Key {
	arrival := gang.Arrival(pod, seen)
	return Key{Priority: gang.Priority(pod), Since: arrival, TieBreak: string(pod.UID), Share: Share{Turn: arrival}}
}

// Within reports whether the key is that of a gang within its Team's guarantee.
func (s Share) Within() bool { return s.Guarantee != "" }

// tier comes before the priority. The lowest goes first.
type tier int

const (
	critical tier = iota
	within
	over
)

func (k *Key) tier() tier {
	switch {
	case k.Priority >= SystemCritical:
		return critical
	case k.Within():
		return within
	}
	return over
}

// Ranking is a total order of keys. It is negative if a goes before b, and positive if after.
//
// A gang takes held room from those after it and never waits for them. So no two gangs wait for each other,
// as long as one ranking judges both.
type Ranking func(a, b Key) int

// ByTurn puts those within their guarantee first, then the highest priority, then the best standing, the latest promotion, and then the earliest turn.
func ByTurn(a, b Key) int {
	if c := cmp.Or(cmp.Compare(a.tier(), b.tier()), cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Standing, b.Standing)); c != 0 {
		return c
	}
	return AmongPeers(&a, &b)
}

// AmongPeers is [ByTurn] for keys that only their promotions and their waits tell apart.
func AmongPeers(a, b *Key) int {
	switch {
	case a.Promoted != b.Promoted:
		return cmp.Compare(b.Promoted, a.Promoted)
	case a.HoldsSince.Equal(b.HoldsSince):
	case a.HoldsSince.IsZero():
		return 1
	case b.HoldsSince.IsZero():
		return -1
	default:
		return a.HoldsSince.Compare(b.HoldsSince)
	}
	if c := a.Turn.Compare(b.Turn); c != 0 {
		return c
	}
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.TieBreak, b.TieBreak))
}

// Before reports whether a goes before b.
func (r Ranking) Before(a, b Key) bool { return r(a, b) < 0 }

// Outranks reports whether a could take room that b has had, however long each has waited and whatever their standing.
// No priority counts between the guarantees of two Teams.
func (Ranking) Outranks(a, b Key) bool {
	switch {
	case a.tier() != b.tier():
		return a.tier() < b.tier()
	case a.tier() == within && a.Guarantee != b.Guarantee:
		return false
	}
	return a.Priority > b.Priority
}

// ArePeers reports whether nothing but their waits decides between a and b.
func (Ranking) ArePeers(a, b Key) bool {
	return a.tier() == b.tier() && a.Priority == b.Priority && a.Standing == b.Standing && a.Promoted == b.Promoted
}
