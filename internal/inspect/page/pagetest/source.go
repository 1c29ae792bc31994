// Package pagetest makes up clusters for the page's tests and screenshots. Unlike a test cluster, they can have a past.
package pagetest

import (
	"context"
	"sync"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// Source stands in for a cluster that is being followed.
type Source struct {
	mu      sync.Mutex
	state   cluster.State
	changed chan struct{}
	reads   int
}

// NewSource returns a source that has read all of objects.
func NewSource(objects *view.Objects) *Source {
	return &Source{state: cluster.State{Objects: objects, NodesRead: true}, changed: make(chan struct{})}
}

// Change edits the state, and says that it has changed.
func (s *Source) Change(edit func(*cluster.State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.state)
	close(s.changed)
	s.changed = make(chan struct{})
}

// Changed is as [cluster.Live.Changed].
func (s *Source) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

// State is as [cluster.Live.State].
func (s *Source) State(context.Context) cluster.State {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads++
	return s.state
}

// Reads returns how often State has been called.
func (s *Source) Reads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads
}
