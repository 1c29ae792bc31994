package queue

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// frontOfLine is how many gangs are told their exact position, and whom they wait for. What the others are told
// seldom changes, so that one start costs a few dozen writes however long the line is.
const frontOfLine = 20

// place is what a gang knows about its place among those that lack room.
type place struct {
	// position counts from 1. It is 0 until the gang has been numbered, and for one that never fits.
	position int
	// front is set for the first few. Gangs that never fit count as the last for that.
	front     bool
	neverFits bool
	// holders are the gangs that hold room which this one could use.
	holders []gang.ID

	outlook plan.Outlook
	// outlookAt is when that was worked out, and outdated is set if there has been a plan without one since.
	outlookAt time.Time
	outdated  bool

	// cause sums up what is in the gang's way, without any count. publishedCause is the one that its stored message is about.
	cause, publishedCause string
}

// explainFailure records why a gang did not fit.
func (r *reporter) explainFailure(e *entry, diagnosis gang.Diagnosis, failure *plan.Failure, now time.Time) {
	r.explain(e, diagnosis, now)
	p := &e.report.place
	p.neverFits = failure.NeverFits
	p.holders = failure.Holders
	p.cause = fmt.Sprint(failure.NeverFits, failure.Blockers)
	p.outdated = failure.Outlook == nil && !failure.AwaitsVictims && e.lacksRoom()
	if failure.Outlook == nil {
		return
	}
	p.outlook = *failure.Outlook
	p.outlookAt = now
	// A gang that holds nothing gets no room before those ahead of it have had theirs.
	if first := p.position == 1 || len(r.phases.waiting) == 1; !first && len(failure.Slots) == 0 {
		p.outlook.Start = time.Time{}
	}
}

// wantsForecast reports whether e's next plan should say whom it waits for. That takes a search of its own.
func (r *reporter) wantsForecast(e *entry, now time.Time) bool {
	p := &e.report.place
	return r.leading && !e.isPlainPod() && e.lacksRoom() && (p.front || len(r.phases.waiting) <= frontOfLine) && !now.Before(p.forecastDue())
}

// forecastDue spaces forecasts out, the more so the further back a gang is.
func (p *place) forecastDue() time.Time {
	return p.outlookAt.Add(time.Duration(max(p.position, 1)) * reportInterval)
}

// nextForecast returns when a sleeping gang has to be planned so that its outlook is right again, or zero.
func (p *place) nextForecast() time.Time {
	if !p.front || !p.outdated {
		return time.Time{}
	}
	return p.forecastDue()
}

// renumber brings every gang's position up to date, and has those reported that would show another.
func (r *reporter) renumber(now time.Time) {
	r.leading = true
	if !r.lineChanged {
		return
	}
	r.lineChanged = false
	var line []*entry
	for e := range r.phases.waiting {
		if e.lacksRoom() && e.report.diagnosis.Reason != "" {
			line = append(line, e)
		} else {
			e.report.place = place{}
		}
	}
	slices.SortFunc(line, func(a, b *entry) int {
		switch {
		case a.report.neverFits == b.report.neverFits:
			return a.precedence.Compare(b.precedence)
		case a.report.neverFits:
			return 1
		}
		return -1
	})
	for i, e := range line {
		r.number(e, i+1, now)
	}
}

func (r *reporter) number(e *entry, n int, now time.Time) {
	p := &e.report.place
	old := p.position
	wasFront := p.front
	p.position = n
	p.front = n <= frontOfLine
	if p.neverFits {
		p.position = 0
	}
	if shown(old) != shown(p.position) {
		r.schedule(e, now)
	}
	// When the line moves, the room that the gang was looking at has gone to another.
	moved := old != 0 && old != p.position
	if p.front && (moved || !wasFront && p.outdated) {
		r.phases.urge(e, plan.Later)
	}
}

// shown rounds a position that is not at the front down to its first digit.
func shown(position int) int {
	unit := 1
	for position > frontOfLine && position/unit >= 10 {
		unit *= 10
	}
	return position / unit * unit
}

// fullDiagnosis returns the gang's diagnosis, with the first gang that holds room in its way.
func (e *entry) fullDiagnosis() gang.Diagnosis {
	d := e.report.diagnosis
	if len(e.report.holders) > 0 {
		d.Message += "; room is held for " + e.report.holders[0].DescribeTo(e.Root.Namespace)
	}
	return d
}

// waitingStatus returns what the owner of a gang that lacks room is told: the message, and the rest.
func (r *reporter) waitingStatus(e *entry) (string, schedulingv1alpha1.WaitingStatus) {
	report := &e.report
	waiting := schedulingv1alpha1.WaitingStatus{
		QueuePosition: int32(shown(report.position)), Priority: new(e.precedence.Priority), //nolint:gosec // There are fewer gangs than that.
		Devices: describeDevices(e.asks.root),
	}
	if report.front || report.diagnosis.Reason != schedulingv1alpha1.ReasonUnschedulable {
		waiting.ExpectedStartTime = apiTime(report.outlook.Start)
		for _, blocker := range report.outlook.BlockedBy {
			waiting.BlockedBy = append(waiting.BlockedBy, blocker.ReferenceIn(e.Root.Namespace))
		}
		return e.fullDiagnosis().Message, waiting
	}
	if last := report.published; last.Status != nil && last.Status.Reason == report.diagnosis.Reason &&
		report.publishedCause == report.cause && equality.Semantic.DeepEqual(last.Waiting, waiting) {
		return last.Status.Message, waiting
	}
	if len(report.holders) > 0 {
		return report.diagnosis.Message + "; room is held for gangs ahead of it", waiting
	}
	return report.diagnosis.Message, waiting
}

// describeDevices sums up the devices that the members and placeholders under root ask for.
func describeDevices(root *plan.Part) string {
	counts := map[gang.Shape]int64{}
	sample := map[gang.Shape]*corev1.Pod{}
	add := func(m plan.Candidate, n int) {
		counts[m.Shape] += int64(n)
		sample[m.Shape] = m.Pod
	}
	for _, leaf := range root.Leaves() {
		for _, m := range leaf.Members {
			add(m, 1)
		}
		if leaf.Placeholders.Count > 0 {
			add(leaf.Placeholders.Sample, leaf.Placeholders.Count)
		}
	}
	totals := map[string]int64{}
	for shape, pod := range sample {
		devices := gang.Devices(pod)
		for name, n := range devices {
			totals[strings.TrimPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)] += counts[shape] * n
		}
		// The devices of a shared claim, or of one with alternatives, are not counted.
		if len(devices) == 0 {
			totals["claims"] += counts[shape] * int64(len(pod.Spec.ResourceClaims))
		}
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		if totals[name] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", totals[name], name))
		}
	}
	return gang.Truncate(strings.Join(parts, ", "))
}
