package queue

import (
	"fmt"
	"slices"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const (
	// frontOfLine is how many gangs know their exact position, and whom they wait for. What the others know
	// seldom changes, so that one start costs a few dozen plans and writes however long the line is.
	frontOfLine = 20
	// forecastInterval is the least time between two plans that only bring a gang's outlook up to date.
	forecastInterval = 5 * time.Second
)

// Place is what a gang knows about its place among those that lack room.
type Place struct {
	// Position counts from 1, and is rounded down to its first digit behind the front. It is 0 until the gang
	// has been numbered, and for one that never fits.
	Position int
	// Front is set for the first few. Gangs that never fit count as the last for that.
	Front bool
	// Holders are the gangs that hold room which this one could use.
	Holders []gang.ID
	Outlook plan.Outlook
	// Obstacles sums up what is in the gang's way, without any count. It is only good for comparing.
	Obstacles string
}

type place struct {
	Place
	neverFits bool
	// outlookAt is when the outlook was worked out, and outdated is set if there has been a plan without one since.
	outlookAt time.Time
	outdated  bool
}

// forecastDue spaces forecasts out, the more so the further back a gang is.
func (p *place) forecastDue() time.Time {
	return p.outlookAt.Add(time.Duration(max(p.Position, 1)) * forecastInterval)
}

// nextForecast returns when a sleeping gang has to be planned so that its outlook is right again, or zero.
func (p *place) nextForecast() time.Time {
	if !p.Front || !p.outdated {
		return time.Time{}
	}
	return p.forecastDue()
}

// line knows why each gang waits, numbers those that lack room, and keeps the outlooks of the first few up to date.
type line struct {
	phases  *phases
	effects *Effects
	// open is set once this replica leads. Until then nobody would read a position or an outlook.
	open bool
	// changed is set while some gang's place may be out of date.
	changed bool
}

func (l *line) forget(e *entry) {
	l.changed = true
	l.effects.tell(e, Removed)
}

// follow takes in a change of e's members or definition.
func (l *line) follow(e *entry, hadQuorum, hasStoredHolds bool) {
	l.changed = l.changed || e.place.Front || e.place.Position > 0
	topic := MembersChanged
	switch {
	case e.idle():
		e.diagnosis = gang.Diagnosis{}
		e.place = place{}
		topic = StoppedWaiting
	case !e.quorum.Met():
		e.diagnosis = e.quorum.Diagnosis
		l.effects.tell(e, LacksMembers)
		return
	case !hadQuorum:
		e.diagnosis = gang.Diagnosis{}
	}
	l.effects.tell(e, topic)
	if hasStoredHolds {
		l.effects.tell(e, Updated)
	}
}

// explain records why a gang that has its quorum waits.
func (l *line) explain(e *entry, diagnosis gang.Diagnosis) {
	// A plain pod has no place in the line.
	if e.isPlainPod() {
		return
	}
	l.changed = true
	e.diagnosis = diagnosis
	e.place.Holders = nil
	l.effects.tell(e, Updated)
}

// explainRefusal records why a gang did not fit.
func (l *line) explainRefusal(e *entry, diagnosis gang.Diagnosis, d *plan.Decision, now time.Time) {
	l.explain(e, diagnosis)
	p := &e.place
	p.neverFits = d.Obstacle == plan.NeverFits
	p.Holders = d.Holders
	p.Obstacles = fmt.Sprint(p.neverFits, d.RefusedBy)
	p.outdated = d.Outlook == nil && d.Obstacle != plan.AwaitsVictims && e.lacksRoom()
	if d.Outlook == nil {
		return
	}
	p.Outlook = *d.Outlook
	p.outlookAt = now
	// A gang that holds nothing gets no room before those ahead of it have had theirs.
	if first := p.Position == 1 || len(l.phases.waiting) == 1; !first && d.Action == plan.Wait {
		p.Outlook.Start = time.Time{}
	}
}

// noteStart is for a gang whose members are released.
func (l *line) noteStart(e *entry) {
	e.diagnosis = gang.Diagnosis{}
	l.effects.tellWith(e, News{Topic: Started, WaitedSince: e.summary.completeAt})
}

// wantsForecast reports whether e's next plan should say whom it waits for. That takes a search of its own.
func (l *line) wantsForecast(e *entry, now time.Time) bool {
	isAtFront := e.place.Front || len(l.phases.waiting) <= frontOfLine
	return l.open && !e.isPlainPod() && e.lacksRoom() && isAtFront && !now.Before(e.place.forecastDue())
}

// renumber brings every gang's position up to date.
func (l *line) renumber() {
	if !l.open || !l.changed {
		return
	}
	l.changed = false
	var gangs []*entry
	for e := range l.phases.waiting {
		if e.lacksRoom() && e.diagnosis.Reason != "" {
			gangs = append(gangs, e)
		} else {
			e.place = place{}
		}
	}
	slices.SortFunc(gangs, func(a, b *entry) int {
		switch {
		case a.place.neverFits == b.place.neverFits:
			return l.phases.ranking(a.summary.key, b.summary.key)
		case a.place.neverFits:
			return 1
		}
		return -1
	})
	for i, e := range gangs {
		l.number(e, i+1)
	}
}

func (l *line) number(e *entry, n int) {
	p := &e.place
	old := p.Place
	p.Position = rounded(n)
	p.Front = n <= frontOfLine
	if p.neverFits {
		p.Position = 0
	}
	if p.Position != old.Position {
		l.effects.tell(e, Updated)
	}
	// When the line moves, the room that the gang was looking at has gone to another.
	moved := old.Position != 0 && old.Position != p.Position
	hasComeUp := !old.Front && (p.outdated || old.Position != 0)
	if p.Front && (moved || hasComeUp) {
		l.phases.urge(e, plan.Later)
	}
}

// rounded rounds a position that is not at the front down to its first digit.
func rounded(position int) int {
	unit := 1
	for position > frontOfLine && position/unit >= 10 {
		unit *= 10
	}
	return position / unit * unit
}
