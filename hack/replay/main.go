// Command replay plays a trace of jobs through Lockstep's own rules and planner, on a virtual clock and with no
// API server. It reports waits and GPU use beside those of three textbook policies, so that a setting can be tried
// on a cluster's history before it is rolled out.
//
// Scheduling takes no time here: a job runs from the second in which it is given its nodes. All nodes are alike,
// all jobs have one priority, and a pod asks for the same share of a node's CPU and memory as of its GPUs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

const usage = `Usage: replay [-trace FILE -nodes N] [flags]

Plays a trace of jobs through Lockstep's rules and planner on a virtual clock, and compares the waits with those
of first-come-first-served (fifo), of reservation with backfill (backfill), and of backfill in the order of past use (fairshare).
With reservations, it compares them with cordoning the same nodes in time (cordon), and with leaving them open (no window).

A trace is a CSV file with a header and a row for each job. Its columns, in any order:

  submit     when the job was submitted, in seconds from any fixed moment
  duration   how long it ran, in seconds
  limit      optional: its time limit in seconds, which becomes activeDeadlineSeconds and ends the job
  pods       how many pods it has, all of which must start together
  gpus       how many GPUs each pod needs
  namespace  optional: its namespace, which decides its Team
  user       optional: whose job it is, which becomes the pod label lockstep-scheduler.io/user

Times are rounded to whole seconds. Jobs of the same second are submitted in the order of their rows.

Flags:
`

const (
	madeUpNodes = 32
	madeUpJobs  = 2000
	maxNodes    = 20_000
	// maxGPUsPerNode keeps a node's limit of 110 pods out of the way.
	maxGPUsPerNode = 100
)

// options are the command's flags.
type options struct {
	trace, teams, reservations, config, chart, profile string
	// start is zero if the trace has Unix times.
	start                    time.Time
	recovery                 recovery
	cluster                  cluster
	network                  network
	seed                     uint64
	ignoreLimits, allRetries bool
}

func main() {
	log.SetFlags(0)
	klog.SetLogger(logr.Discard())
	// Plans make much garbage, and little lives on.
	debug.SetGCPercent(400)
	var o options
	// Imported packages add flags of their own to the default set.
	flags := flag.NewFlagSet("replay", flag.ExitOnError)
	flags.StringVar(&o.trace, "trace", "", "CSV `file` with the jobs. Without it, a trace is made up from -seed.")
	flags.StringVar(&o.teams, "teams", "", "YAML `file` with Team objects, as kubectl takes them.")
	flags.StringVar(&o.reservations, "reservations", "", "YAML `file` with NodeReservation objects, as kubectl takes them. Each is announced at its creationTimestamp.")
	flags.Func("start", "The `time` of the first submission, such as "+exampleTime+", for -reservations. Without it, submit is a Unix time.", func(text string) error {
		return explainTime(o.start.UnmarshalText([]byte(text)))
	})
	flags.DurationVar(&o.recovery.checkpoint, "checkpoint", 30*time.Minute, "How often a job saves its work. An evicted one loses what it has done since. 0 means never.")
	flags.DurationVar(&o.recovery.restart, "restart", 5*time.Minute, "How long an evicted job takes to get going again, once it has its nodes.")
	flags.IntVar(&o.cluster.nodes, "nodes", 0, fmt.Sprintf("Number of nodes. It is required with -trace, and otherwise %d.", madeUpNodes))
	flags.IntVar(&o.cluster.gpusPerNode, "gpus-per-node", 8, "GPUs of each node.")
	flags.IntVar(&o.network.nodesPerRack, "nodes-per-rack", 0,
		"Put the nodes in racks of this size, and report how many jobs span. The scheduler sees blocks and racks as the last two of its topologyLevels.")
	flags.IntVar(&o.network.racksPerBlock, "racks-per-block", 4, "Racks of each block.")
	flags.StringVar(&o.config, "config", "config/scheduler.yaml", "The scheduler's configuration `file`. The jobs use its first profile.")
	flags.BoolVar(&o.ignoreLimits, "ignore-limits", false, "Play the trace as if no job had a limit of its own.")
	flags.Uint64Var(&o.seed, "seed", 1, "Seed of the made-up trace, and of the jitter in the scheduler's pauses.")
	flags.StringVar(&o.chart, "chart", "bin/replay.svg", "SVG `file` for a chart of GPU use and queue length. If empty, none is drawn.")
	flags.BoolVar(&o.allRetries, "all-retries", false, "Also plan a waiting gang every five minutes, and to update its message, as the scheduler does. This is slower.")
	flags.StringVar(&o.profile, "profile", "", "Write a CPU profile of the replay to this `file`.")
	flags.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flags.PrintDefaults()
	}
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	if flags.NArg() > 0 {
		log.Fatalf("replay: unexpected argument %q; a trace is given with -trace", flags.Arg(0))
	}
	if err := profiled(o.profile, func() error { return replay(context.Background(), o, os.Stdout) }); err != nil {
		log.Fatal("replay: ", err)
	}
}

// profiled calls run, and writes a CPU profile of it unless path is empty.
func profiled(path string, run func() error) (err error) {
	if path == "" {
		return run()
	}
	file, err := os.Create(filepath.Clean(path))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return run()
}

// replay plays the trace under each policy, writes the report to out, and draws the chart.
func replay(ctx context.Context, o options, out io.Writer) error {
	if err := o.recovery.check(); err != nil {
		return err
	}
	t, err := o.load()
	if err != nil {
		return err
	}
	if err := o.loadManifests(&t); err != nil {
		return err
	}
	d, err := newDriver(ctx, t, o)
	if err != nil {
		return err
	}
	if err := d.reserveAll(t); err != nil {
		return fmt.Errorf("%s: %w", o.reservations, err)
	}
	lockstep, err := d.play()
	if err != nil {
		return err
	}
	others, err := playYardsticks(ctx, t, o)
	if err != nil {
		return err
	}
	outcomes := append([]outcome{lockstep}, others...)
	if _, err := io.WriteString(out, describeOutcomes(t, outcomes)+d.spans.report()); err != nil || o.chart == "" {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(o.chart), 0o750); err != nil {
		return fmt.Errorf("write the chart: %w", err)
	}
	if err := os.WriteFile(o.chart, []byte(chart(t, outcomes)), 0o600); err != nil {
		return fmt.Errorf("write the chart: %w", err)
	}
	_, err = fmt.Fprintf(out, "\nGPU use and queue length are drawn in %s\n", o.chart)
	return err
}

// playYardsticks returns what Lockstep's outcome is compared with. The textbook policies know no reservations, so with
// those it is Lockstep itself: with cordons for the maintenance, and with no reservation at all.
func playYardsticks(ctx context.Context, t trace, o options) ([]outcome, error) {
	if len(t.reservations) == 0 {
		return []outcome{playFIFO(t), playBackfill(t), playFairShare(t)}, nil
	}
	var outcomes []outcome
	play := func(policy string, prepare func(*driver)) error {
		d, err := newDriver(ctx, t, o)
		if err != nil {
			return err
		}
		d.outcome.policy = policy
		prepare(d)
		played, err := d.play()
		if err != nil {
			return fmt.Errorf("%s: %w", policy, err)
		}
		outcomes = append(outcomes, played)
		return nil
	}
	if slices.ContainsFunc(t.reservations, reservation.IsMaintenance) {
		if err := play("cordon", func(d *driver) { d.cordonAll(t) }); err != nil {
			return nil, err
		}
	}
	err := play("no window", func(*driver) {})
	return outcomes, err
}

// loadManifests adds the Teams and the reservations to a trace.
func (o options) loadManifests(t *trace) error {
	if o.teams != "" {
		ts, err := readTeams(o.teams, t.jobs)
		if err != nil {
			return err
		}
		t.setTeams(ts)
	}
	if !o.start.IsZero() {
		t.began = o.start.Unix()
	}
	if o.reservations == "" {
		return nil
	}
	return t.readReservations(o.reservations)
}

// load returns the trace that the flags ask for.
func (o options) load() (t trace, err error) {
	c := o.cluster
	if o.trace == "" && c.nodes == 0 {
		c.nodes = madeUpNodes
	}
	switch {
	case c.nodes < 1 || c.nodes > maxNodes:
		return t, fmt.Errorf("give the number of nodes, from 1 to %d, with -nodes, or with NODES for make", maxNodes)
	case c.gpusPerNode < 1 || c.gpusPerNode > maxGPUsPerNode:
		return t, fmt.Errorf("-gpus-per-node must be from 1 to %d", maxGPUsPerNode)
	case o.network.nodesPerRack < 0 || o.network.nodesPerRack > maxNodes:
		return t, fmt.Errorf("-nodes-per-rack must be from 1 to %d, or 0 for no racks", maxNodes)
	case o.network.nodesPerRack > 0 && o.network.racksPerBlock < 1:
		return t, errors.New("-racks-per-block must be at least 1")
	case o.trace == "":
		t = makeUp(c, madeUpJobs, o.seed)
	default:
		t, err = readTrace(o.trace, c)
	}
	if o.ignoreLimits {
		for i := range t.jobs {
			t.jobs[i].limit = noLimit
		}
	}
	return t, err
}
