package coscheduling

import "testing"

func TestTheHeapIsKeptTightOnlyWhileAHugeGangStarts(t *testing.T) {
	var tight bool
	c := collector{setTight: func(to bool) { tight = to }}
	for _, step := range []struct {
		binding, backlog int
		want             bool
	}{
		{hugeCommit - 1, 10 * hugeCommit, false},
		{hugeCommit, 0, true},
		{hugeCommit, 0, true},
		{0, settledWork + 1, true},
		{0, settledWork, false},
	} {
		if c.follow(step.binding, step.backlog); tight != step.want {
			t.Errorf("with %d binds and %d writes, tight is %t", step.binding, step.backlog, tight)
		}
	}
}
