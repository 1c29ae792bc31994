package quota

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// patience is how long a gang keeps its turn without making a pod. It is twice the Job controller's longest pause after a refusal.
	patience = 2 * time.Minute
	// patienceWithQuota replaces that while a quota's status has no room. It can count a pod that has gone until it is recounted, every five minutes.
	patienceWithQuota = 6 * time.Minute
	// passedOverFor is how long it then gets no turn. Something else refuses its pods, and the others must not wait for that.
	passedOverFor = 10 * time.Minute
)

// progress is what is remembered of the gangs in one namespace's line. A new leader can do without it.
type progress map[types.UID]*gangProgress

type gangProgress struct {
	// pods is how many it had at since, when its turn began or it last made one. since is zero unless it has a turn.
	pods  int
	since time.Time
	// stalledUntil is in the future while it is passed over.
	stalledUntil time.Time
	// refused is set if the quotas have had too little for it, so that the Job controller has backed off.
	refused bool
}

// follow returns the progress of the gangs that are in line now, and marks those that have stalled.
func (p progress) follow(line []*contender, now time.Time) progress {
	next := progress{}
	for _, c := range line {
		g := p[c.uid()]
		if g == nil {
			g = &gangProgress{}
		}
		if c.pods != g.pods {
			g.pods = c.pods
			g.since = time.Time{}
		}
		allowed := patience
		if g.refused {
			allowed = patienceWithQuota
		}
		if !g.since.IsZero() && now.Sub(g.since) >= allowed {
			g.stalledUntil = now.Add(passedOverFor)
		}
		c.stalled = now.Before(g.stalledUntil)
		next[c.uid()] = g
	}
	return next
}

// noteTurns returns the gangs that the Job controller should try again now. left is what the API server would admit.
func (p progress) noteTurns(line, turns []*contender, left amounts, now time.Time) (due []*contender) {
	hasTurn := map[*contender]bool{}
	for _, c := range turns {
		hasTurn[c] = true
	}
	for _, c := range line {
		g := p[c.uid()]
		switch {
		case !hasTurn[c]:
			g.since = time.Time{}
		case g.since.IsZero():
			g.since = now
		}
		switch {
		case !c.missing.fitsIn(left):
			g.refused = true
		case g.refused && hasTurn[c]:
			g.refused = false
			g.since = now
			due = append(due, c)
		}
	}
	return due
}
