// Package gang owns the rules of gang scheduling: which pods form a gang, when it has its
// quorum, in which order gangs take their turns, and what room is held for whom.
//
// It has no client, goroutine or clock. [Resolve] and [Gang.Quorum] serve both binaries, so that
// they cannot disagree. [State] is the scheduler's state machine: events and the time go in,
// turns and effects come out.
package gang
