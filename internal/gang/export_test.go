package gang

// Remains counts what s still keeps, by where. It is empty for a state that knows of nothing.
func (s *State) Remains() map[string]int {
	remains := map[string]int{}
	for where, n := range map[string]int{
		"namespaces": len(s.namespaces), "entries": len(s.entries), "pods": len(s.pods), "priorities": len(s.priorities),
		"members": len(s.members), "evicted": len(s.evicted), "binding": s.Binding(), "queue": len(s.queue),
		"stale": len(s.stale), "sleepers": len(s.sleepers), "waiters": len(s.waiters), "holders": len(s.holders),
		"planners": len(s.planners), "ledger": len(s.Ledger()),
	} {
		if n != 0 {
			remains[where] = n
		}
	}
	if s.current != nil || s.ageing != nil {
		remains["current or ageing"] = 1
	}
	return remains
}
