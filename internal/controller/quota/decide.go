package quota

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxBystanders bounds how many gangs that have no pod yet are suspended for one turn. Any of them could take what the others
// give up, but a namespace may have thousands. One that does either starts, or is suspended next.
const maxBystanders = 32

// decision says who may make pods now. Every Job that it does not make wait is resumed.
type decision struct {
	// turns are the gangs that can have all their pods, in order.
	turns []*contender
	waits []wait
}

// wait says that a gang has to be suspended, so that another gets what it needs of a limit.
type wait struct {
	gang, behind *contender
	limit        Limit
}

// decider works out one decision.
type decider struct {
	decision
	// free is what the quotas have left once the suspended gangs have lost their pods, and those whose turn it is have made theirs.
	free amounts
	// holders and bystanders could be suspended. The first have pods.
	holders, bystanders []*contender
	places              map[*contender]int
	// settled holds the gangs that have their turn or wait.
	settled sets.Set[*contender]
	// hopeless holds those that would never get all their pods by waiting. They keep no part of a quota from a younger gang.
	hopeless sets.Set[*contender]
}

// decide suspends a gang only where that lets another have all its pods now, and keeps it so only while that one lacks some.
func decide(line []*contender, pods *census) decision {
	d := newDecider(line, pods)
	for _, c := range line {
		if !c.stalled && needOf(c).fitsIn(d.free) {
			d.giveTurn(c)
		}
	}
	for _, c := range line {
		if !d.settled.Has(c) && !d.hopeless.Has(c) {
			d.makeRoomFor(c)
		}
	}
	for _, c := range line {
		if !d.settled.Has(c) && c.suspended() {
			d.keepWaiting(c)
		}
	}
	return d.decision
}

func newDecider(line []*contender, pods *census) *decider {
	hard := hardOf(pods.quotas)
	d := &decider{free: hard.minus(pods.used), places: map[*contender]int{}, settled: sets.New[*contender](), hopeless: sets.New[*contender]()}
	// This is what the quotas would have left if every pod that can end did, and every gang that can be were suspended.
	attainable := hard.minus(pods.ofServices)
	for place, c := range line {
		d.places[c] = place
		switch {
		case !c.movable():
			attainable = attainable.minus(c.held)
		case c.suspended():
			d.free = d.free.plus(c.held)
		case c.pods > 0:
			d.holders = append(d.holders, c)
		default:
			d.bystanders = append(d.bystanders, c)
		}
	}
	for _, c := range line {
		need := c.missing
		if c.movable() {
			need = need.plus(c.held)
		}
		if c.stalled || !need.fitsIn(attainable) {
			d.hopeless.Insert(c)
		}
	}
	return d
}

// needOf returns what c has to find free.
func needOf(c *contender) amounts {
	if c.suspended() {
		return c.missing.plus(c.held)
	}
	return c.missing
}

func (d *decider) giveTurn(c *contender) {
	d.settled.Insert(c)
	d.turns = append(d.turns, c)
	d.free = d.free.minus(needOf(c))
}

func (d *decider) suspend(w wait) {
	d.settled.Insert(w.gang)
	d.waits = append(d.waits, w)
}

// yields reports whether c may be made to wait for other.
func (d *decider) yields(c, other *contender) bool {
	behind := d.places[c] > d.places[other] || d.hopeless.Has(c)
	return behind && !d.settled.Has(c)
}

// makeRoomFor gives c its turn, if the parts of those that yield to it are enough. All of them are suspended,
// since any that was not would take what the others give up.
func (d *decider) makeRoomFor(c *contender) {
	scarce := needOf(c).beyond(d.free)
	room := d.free
	var holders, bystanders []wait
	for _, other := range d.holders {
		if limit, holds := other.held.firstOf(scarce); holds && d.yields(other, c) {
			holders = append(holders, wait{other, c, limit})
			room = room.plus(other.held)
		}
	}
	if !needOf(c).fitsIn(room) {
		return
	}
	d.free = room
	d.giveTurn(c)
	// The youngest try most often, since the Job controller backs off. They are suspended before anything is given up.
	for _, other := range slices.Backward(d.bystanders) {
		if limit, wants := other.missing.firstOf(scarce); wants && d.yields(other, c) && len(bystanders) < maxBystanders {
			bystanders = append(bystanders, wait{other, c, limit})
		}
	}
	for _, w := range slices.Concat(bystanders, holders) {
		d.suspend(w)
	}
}

// keepWaiting keeps c suspended, if it could take what another needs for its turn.
func (d *decider) keepWaiting(c *contender) {
	scarce := needOf(c).beyond(d.free)
	for _, ahead := range d.turns {
		if limit, needed := needOf(ahead).firstOf(scarce); needed && d.yields(c, ahead) {
			d.suspend(wait{c, ahead, limit})
			return
		}
	}
}
