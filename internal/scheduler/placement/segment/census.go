package segment

import (
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// census counts the members that are cut together, to tell which segments lack some. Its ranks count from 0.
type census struct {
	size int
	// present is by segment, and length by series: one more than its highest rank.
	present, length map[workload.Rank]int
}

func newCensus(size int) census {
	return census{size: size, present: map[workload.Rank]int{}, length: map[workload.Rank]int{}}
}

func seriesOf(rank workload.Rank) workload.Rank {
	rank.Number = 0
	return rank
}

// count takes in one member, and returns its segment.
func (c census) count(rank workload.Rank, firstRank int) workload.Rank {
	segment := plan.SetOf(rank, firstRank, c.size)
	// A leader may come on top of the first segment.
	if rank.Number >= firstRank {
		c.present[segment]++
	}
	c.length[seriesOf(rank)] = max(c.length[seriesOf(rank)], rank.Number-firstRank+1)
	return segment
}

// setOf describes the segment that begins at first. minimum, unless 0, is how many members make up all the series, which are equally long.
func (c census) setOf(first workload.Rank, part *plan.Part, minimum int) set {
	size := c.size
	if length := (minimum + len(c.length) - 1) / len(c.length); length > first.Number {
		size = min(size, length-first.Number)
	}
	present := c.present[first]
	patience := patiently
	if endsItsSeries := first.Number+present == c.length[seriesOf(first)]; endsItsSeries {
		patience = briefly
	}
	return set{Part: part, name: part.Segment, size: size, lacks: size - present, patience: patience}
}
