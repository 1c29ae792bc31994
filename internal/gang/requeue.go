package gang

import "time"

// Requeue ends a turn that was not used. The gang keeps its place.
func (s *State) Requeue(t *Turn, now time.Time) {
	if s.current == t.entry {
		s.endTurn(t.entry, now)
	}
}
