package coscheduling

const (
	// heapHeadroom is how far a small heap may grow between two garbage collections.
	heapHeadroom = 96 << 20

	// From its commit to its bind, a member has a goroutine, a cycle's state and a second copy of its pod. Go would
	// let the heap grow to twice that. So once hugeCommit members are under way, it is kept tight
	// until the binds and writes that are left are down to settledWork.
	hugeCommit  = 10_000
	settledWork = 1_000
)

// collector trades CPU for memory while a huge gang starts.
type collector struct {
	setTight func(bool)
	tight    bool
}

// follow takes the number of members between their commit and their bind, and that of the writes that wait.
func (c *collector) follow(binding, backlog int) {
	if tight := binding >= hugeCommit || c.tight && binding+backlog > settledWork; tight != c.tight {
		c.tight = tight
		c.setTight(tight)
	}
}
