package fit

import (
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
)

// Gauge is a way to count room.
type Gauge interface {
	// Capacity estimates, for each of nodes, how many members of a shape it could take.
	Capacity(sh *trial.Shape, nodes []int) []int
}

// measured remembers a gauge's answers for one shape. A gang of many parts looks at all nodes for each part, and changes few.
type measured struct {
	// room is by node, and is unmeasured where it is not known.
	room []int32
	// changes is how many of the trial's changes it has taken in.
	changes int
}

const unmeasured = -1

type measuredKey struct {
	gauge Gauge
	shape *trial.Shape
}

// roomFor returns a gauge's capacity of every node. Those of the given nodes are up to date.
func (s *surveyor) roomFor(gauge Gauge, sh *trial.Shape, nodes []int) []int32 {
	t := s.Trial
	key := measuredKey{gauge, sh}
	m := s.measured[key]
	if m == nil || len(t.Changed)-m.changes > len(t.Nodes) {
		m = &measured{room: make([]int32, len(t.Nodes)), changes: len(t.Changed)}
		for i := range m.room {
			m.room[i] = unmeasured
		}
		s.measured[key] = m
	}
	for _, name := range t.Changed[m.changes:] {
		i, _ := t.Index(name)
		m.room[i] = unmeasured
	}
	m.changes = len(t.Changed)
	var stale []int
	for _, i := range nodes {
		if m.room[i] == unmeasured {
			stale = append(stale, i)
		}
	}
	for n, room := range gauge.Capacity(sh, stale) {
		m.room[stale[n]] = int32(room) //nolint:gosec // It is at most gang.MaxMembers.
	}
	return m.room
}

// Room returns how many members of a shape nodes could take in all.
func (s *surveyor) Room(gauge Gauge, sh *trial.Shape, nodes []int) (total int) {
	room := s.roomFor(gauge, sh, nodes)
	for _, i := range nodes {
		total += int(room[i])
	}
	return total
}
