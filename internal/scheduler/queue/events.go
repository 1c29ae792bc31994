package queue

import (
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// The reasons of the Events that tell a group's story, besides those of its Scheduled condition and each [Cause] of an eviction.
const (
	// ReasonBorrowing is for a gang or a plain pod that starts in held room.
	ReasonBorrowing = "Borrowing"
	// ReasonNodeAvoided is for a gang whose members keep failing on one node.
	ReasonNodeAvoided = "NodeAvoided"
)

// Event is news for a gang's own object, or for a plain pod.
type Event struct {
	Regarding gang.ID
	// Type is Normal or Warning.
	Type string
	gang.Diagnosis
}

func (e *Effects) record(regarding gang.ID, eventType, reason, message string) {
	e.Events = append(e.Events, Event{regarding, eventType, gang.Diagnosis{Reason: reason, Message: message}})
}
