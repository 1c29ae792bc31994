package main

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// count is a kind of broken promise.
type count string

const (
	partlyStarted count = "Gangs that stay partly started while there is room for the rest"
	overcommitted count = "Overcommitted nodes"
	misallocated  count = "Pods that run without their DRA devices, or wait with some"
	leftWaiting   count = "Gangs that fit and still wait after the faults have stopped"
	causeless     count = "Pods deleted without cause"
	unjust        count = "Pods evicted without the right"
	halfEvicted   count = "Gangs that an eviction left running below their minimum"
	wrongSurplus  count = "Members of a minimum that were evicted as surplus"
	inVain        count = "Pods evicted in vain"
	starved       count = "Holders that borrowers or latecomers keep waiting"
	deadlock      count = "Holders that wait only for each other"
	heldInVain    count = "Gangs that hold room behind a pod that never ends"
	robbed        count = "Restarting gangs whose room went to no higher priority"
	returned      count = "Replacements that went back to a node that keeps failing"
	behindStuck   count = "Preemptors that a stuck victim keeps waiting"
	misnominated  count = "Gangs nominated with no victim leaving"
	leaked        count = "Objects that name another namespace or its objects"
	overQuota     count = "Namespaces that hold room beyond their quota"
	wrongStatus   count = "Statuses that disagree with the pods"
	crashed       count = "Panics, data races and unexplained exits"
	growing       count = "Processes whose goroutines or memory keep growing"
	slowTakeover  count = "Standbys that were slow to start gangs"
	cutShort      count = "Released gangs that SIGTERM cut short"
)

var counts = []count{
	partlyStarted, overcommitted, misallocated, leftWaiting, causeless, unjust, halfEvicted, wrongSurplus, inVain, starved, deadlock, heldInVain,
	robbed, returned, behindStuck, misnominated, leaked, overQuota, wrongStatus, crashed, growing, slowTakeover, cutShort,
}

const (
	jobsFinished   = "Load: jobs that ran to their end"
	loans          = "Seen: loans on a promise"
	overstays      = "Seen: pods evicted for overstaying"
	restartsJudged = "Seen: restarts whose room was watched"
	stuckVictims   = "Seen: staged stuck victims that were given up"
	// takeoverLimit is what "within seconds of gaining the Lease" allows.
	takeoverLimit = 10 * time.Second
)

// essentials are the tallies without which a run proves too little.
var essentials = []string{jobsFinished, loans, overstays, restartsJudged, stuckVictims}

// finding is one broken promise. Each subject counts once for each count.
type finding struct {
	count           count
	subject, detail string
}

type findingKey struct {
	count   count
	subject string
}

func (f finding) key() findingKey { return findingKey{f.count, f.subject} }

// report collects what was done and what was found.
type report struct {
	mu       sync.Mutex
	findings map[findingKey]bool
	totals   map[count]int
	tallies  map[string]int
	figures  []string
}

func newReport() *report {
	r := &report{findings: map[findingKey]bool{}, totals: map[count]int{}, tallies: map[string]int{}}
	for _, what := range essentials {
		r.tallies[what] = 0
	}
	return r
}

func (r *report) add(findings ...finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range findings {
		if !r.findings[f.key()] {
			r.findings[f.key()] = true
			r.totals[f.count]++
			log.Printf("FOUND: %s: %s: %s", f.count, f.subject, f.detail)
		}
	}
}

// tally notes that something has happened once more.
func (r *report) tally(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tallies[what]++
}

func (r *report) figure(name, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.figures = append(r.figures, fmt.Sprintf("| %s | %s |\n", name, value))
}

func (r *report) takeover(gang, after string, took time.Duration) {
	r.figure("From gaining the Lease to a new gang bound, after "+after, fmt.Sprintf("%.2f s", took.Seconds()))
	if took > takeoverLimit {
		r.add(finding{slowTakeover, gang, fmt.Sprintf("bound %s after the Lease was gained", took)})
	}
}

// compare takes the footprints of the idle processes after the first round and after the second.
func (r *report) compare(before, after map[string]footprint) {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		old, now := before[name], after[name]
		if old.pid != now.pid {
			r.figure("Idle "+name, "restarted, so not compared")
			continue
		}
		change := fmt.Sprintf("%.0f → %.0f goroutines, %.0f → %.0f MiB heap goal", old.goroutines, now.goroutines, old.heapMiB, now.heapMiB)
		r.figure("Idle "+name, change)
		if now.outgrew(old) {
			r.add(finding{growing, name, change})
		}
	}
}

// exercised guards against counts that are zero because nothing happened.
func (r *report) exercised() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var errs []error
	for _, what := range essentials {
		if r.tallies[what] == 0 {
			errs = append(errs, fmt.Errorf("%q is zero", what))
		}
	}
	return errors.Join(errs...)
}

func (r *report) clean() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.findings) == 0
}

// String returns Markdown tables, the counts last.
func (r *report) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var b strings.Builder
	b.WriteString("| What happened | |\n|---|--:|\n")
	for _, what := range slices.Sorted(maps.Keys(r.tallies)) {
		fmt.Fprintf(&b, "| %s | %d |\n", what, r.tallies[what])
	}
	b.WriteString(strings.Join(r.figures, ""))
	b.WriteString("\n| Must be zero | Count |\n|---|--:|\n")
	for _, c := range counts {
		fmt.Fprintf(&b, "| %s | %d |\n", c, r.totals[c])
	}
	return b.String()
}
