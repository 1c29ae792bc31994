// Command compat fails if the tree breaks something that is released. It runs in the repository's root, after
// `make build`, and compares the tree with the record in hack/compat/released.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A promise is one part of what the user docs show, which later releases must keep.
type promise struct {
	name string
	// record writes the promise's files of the record. It is nil if those are written by hand.
	record func(tree) error
	// check returns one sentence for each break.
	check func(tree) ([]string, error)
}

var promises = []promise{
	{name: "Go API", check: checkPrograms},
	factPromise("flags", "flags.txt", readFlags),
	factPromise("default arguments", "arguments.txt", readDefaults),
	{name: "plugin arguments", check: checkArguments},
	{name: "configuration", record: recordConfig, check: checkConfigs},
	{name: "chart values", record: recordValues, check: checkValues},
	factPromise("metrics", "metrics.txt", readMetrics),
	{name: "CRDs", record: recordCRDs, check: checkCRDs},
	factPromise("fixtures", "fixtures.txt", readFixtures),
}

func main() {
	release := flag.Bool("record", false, "Record the tree as released, unless it breaks an earlier release.")
	flag.Parse()
	run := check
	if *release {
		run = record
	}
	if err := run(tree("."), promises); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// check goes on after a failure, so that one run names every break.
func check(t tree, promises []promise) error {
	var lines []string
	for _, p := range promises {
		breaks, err := p.check(t)
		slices.Sort(breaks)
		if err != nil {
			breaks = append(breaks, "cannot be checked: "+err.Error())
		}
		for _, text := range slices.Compact(breaks) {
			lines = append(lines, p.name+": "+text)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return fmt.Errorf("this tree breaks the release recorded in %s:\n  %s", recordDir, strings.Join(lines, "\n  "))
}

// record replaces the record only with one that keeps all of it, so the newest record stands for every release.
func record(t tree, promises []promise) error {
	if err := check(t, promises); err != nil {
		return err
	}
	for _, p := range promises {
		if p.record == nil {
			continue
		}
		if err := p.record(t); err != nil {
			return fmt.Errorf("record the %s: %w", p.name, err)
		}
	}
	return check(t, promises)
}
