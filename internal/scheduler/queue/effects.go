package queue

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Effects is what the caller has to do about the changes that it has made.
type Effects struct {
	// Freed is nil, or stands for a hold that has ended or a pod that has lost its guarantee. Plain pods that were refused may fit or preempt now.
	Freed *corev1.Pod
	// Activate are plain pods for which there is room now.
	Activate  []*corev1.Pod
	Evictions []Eviction
	// StaleClaims have to be released. Each ends with [Binds.ClaimsReleased].
	StaleClaims []StaleClaims
	Events      []Event
	// Marks have to be written to their pods.
	Marks []share.Mark
	// News are for the reporter, and Transitions for the log.
	News        []News
	Transitions []Transition
}

// The reasons of the Events that tell a group's story, besides those of its Scheduled condition and each cause of an eviction.
const (
	// ReasonBorrowing is for a gang or a plain pod that starts in held room.
	ReasonBorrowing = "Borrowing"
	// ReasonPromoted is for a gang that an administrator has moved to the front.
	ReasonPromoted = "Promoted"
	// ReasonNodeAvoided is for a gang whose members keep failing on one node.
	ReasonNodeAvoided = "NodeAvoided"
)

// Event is a Kubernetes Event for a gang's own object, or for a plain pod.
type Event struct {
	Regarding gang.ID
	// Type is Normal or Warning.
	Type string
	gang.Diagnosis
}

func (fx *Effects) record(regarding gang.ID, eventType, reason, message string) {
	fx.Events = append(fx.Events, Event{regarding, eventType, gang.Diagnosis{Reason: reason, Message: message}})
}

// Topic says what has happened to a gang.
type Topic uint8

const (
	// Added is for a gang that is new to the queue.
	Added Topic = iota
	// Removed is for one that the queue has forgotten.
	Removed
	// LacksMembers is for a change of members that leaves the gang without its quorum.
	LacksMembers
	// StoppedWaiting is for one that leaves it nothing to place.
	StoppedWaiting
	// MembersChanged is for any other change of its members or its definition.
	MembersChanged
	// Updated is for a change of why it waits, of its place in line, or of its holds or loans.
	Updated
	// HoldsChanged is for any hold of its own that has begun, moved or ended.
	HoldsChanged
	// Released is for the release of its members.
	Released
	// Started is for the first of their binds.
	Started
	// Lent is for a new loan of its room.
	Lent
	// EvictedWhole is for the decision to evict all its members.
	EvictedWhole
	// MemberUpdated is for a new version of a member that has no node.
	MemberUpdated
	// MemberRemoved is for a pod that is no longer its member.
	MemberRemoved
)

// News says that something has happened to a gang. What the gang is like afterwards is in a [Snapshot].
type News struct {
	Gang  gang.ID
	Topic Topic
	// Reason is why the gang waits now, or empty.
	Reason string
	// WaitedSince goes with Released.
	WaitedSince time.Time
	// Member goes with the topics about one, and its version Before with MemberUpdated.
	Member, Before *corev1.Pod
}

func (fx *Effects) tell(e *entry, topic Topic) { fx.tellWith(e, News{Topic: topic}) }

func (fx *Effects) tellWith(e *entry, news News) {
	// kube-scheduler tells a plain pod why it waits.
	if e.isPlainPod() {
		return
	}
	news.Gang = e.id()
	news.Reason = e.diagnosis.Reason
	fx.News = append(fx.News, news)
}
