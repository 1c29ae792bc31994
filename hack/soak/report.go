package main

import (
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep-scheduler/lockstep/hack/soak/observer"
)

// These rules are about the processes.
const (
	crashed observer.Rule = "Panics, races and exits"
	growing observer.Rule = "Process keeps growing"
)

// report collects what was done and what was found.
type report struct {
	mu       sync.Mutex
	failures map[observer.Rule]int
	tallies  map[string]int
}

func newReport() *report {
	return &report{failures: map[observer.Rule]int{}, tallies: map[string]int{}}
}

func (r *report) fail(rule observer.Rule, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures[rule]++
	log.Printf("FOUND: %s: %s", rule, fmt.Sprintf(format, args...))
}

// tally notes that something has happened n times more.
func (r *report) tally(what string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tallies[what] += n
}

// String returns Markdown tables, the broken promises last. It is for when the soak is over.
func (r *report) String() string {
	var b strings.Builder
	b.WriteString("| What happened | |\n|---|--:|\n")
	for _, what := range slices.Sorted(maps.Keys(r.tallies)) {
		fmt.Fprintf(&b, "| %s | %d |\n", what, r.tallies[what])
	}
	b.WriteString("\n| Must be zero | Count |\n|---|--:|\n")
	for _, rule := range slices.Concat(observer.Rules, []observer.Rule{crashed, growing}) {
		fmt.Fprintf(&b, "| %s | %d |\n", rule, r.failures[rule])
	}
	return b.String()
}
