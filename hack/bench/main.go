// Command bench times Lockstep and other schedulers on a local control plane. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

var (
	workloadNames = flag.String("workloads", defaultSet, "Workloads or sets of them, separated by commas; see -list.")
	subjectNames  = flag.String("subjects", "", "Subjects, separated by commas. By default, all that a workload is meant for.")
	repeats       = flag.Int("repeats", 1, "Runs of each subject on each workload. The table shows medians.")
	repeatWithin  = flag.Duration("repeat-within", time.Hour, "A subject whose first run takes longer than this to its last bind is not run again.")
	scale         = flag.Float64("scale", 1, "Factor for the numbers of nodes and pods.")
	qps           = flag.Int("qps", 5000, "Client rate limit and burst of every subject but "+lockstepChart+".")
	limit         = flag.Duration("limit", 45*time.Second, "Time allowed until the last bind, and again for catching up.")
	profileDir    = flag.String("profile", "", "Directory for a CPU and a heap profile of each scheduler on each workload.")
	profileTime   = flag.Duration("profile-time", 10*time.Second, "Length of a profile, from the start of the clock.")
	chartFile     = flag.String("chart", "", "File for an SVG chart of the results.")
	list          = flag.Bool("list", false, "List the workloads and their subjects, and exit.")
)

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	// Informers complain whenever a run ends under them.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := benchmark(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func benchmark(ctx context.Context) error {
	if flag.NArg() > 0 || *repeats < 1 || *scale <= 0 || *qps < 1 || *limit <= 0 {
		return errors.New("there are no arguments, and -repeats, -scale, -qps and -limit must be positive")
	}
	all := catalog(*scale)
	if *list {
		for _, w := range all {
			fmt.Printf("%-24s %-8s %s (%s)\n", w.name, w.set, w.about, strings.Join(w.subjects, ", "))
		}
		return nil
	}
	workloads, err := choose(all, *workloadNames, *subjectNames)
	if err != nil {
		return err
	}
	var rows []row
	for _, w := range workloads {
		var measured []row
		if measured, err = compare(ctx, w); err != nil {
			err = fmt.Errorf("%s: %w", w.name, err)
			break
		}
		rows = append(rows, measured...)
	}
	// What was measured before a failure is still worth having.
	fmt.Print(table(rows), startCosts(rows))
	if *chartFile != "" && err == nil {
		return os.WriteFile(*chartFile, []byte(chart(rows)), 0o600)
	}
	return err
}

// choose picks workloads by name or set, and narrows each to the named subjects, if any.
func choose(all []workload, workloadList, subjectList string) ([]workload, error) {
	wanted := strings.FieldsFunc(subjectList, func(r rune) bool { return r == ',' })
	for _, name := range wanted {
		if !slices.Contains(allSubjects, name) {
			return nil, fmt.Errorf("unknown subject %q: there are %s", name, strings.Join(allSubjects, ", "))
		}
	}
	var chosen []workload
	for name := range strings.SplitSeq(workloadList, ",") {
		matches := slices.DeleteFunc(slices.Clone(all), func(w workload) bool { return w.name != name && w.set != name })
		if len(matches) == 0 {
			return nil, fmt.Errorf("unknown workload %q: -list shows them", name)
		}
		for _, w := range matches {
			w.subjects = slices.DeleteFunc(slices.Clone(w.subjects), func(s string) bool { return len(wanted) > 0 && !slices.Contains(wanted, s) })
			if len(w.subjects) > 0 {
				chosen = append(chosen, w)
			}
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("none of these subjects is meant for these workloads: -list shows which are")
	}
	return chosen, nil
}
