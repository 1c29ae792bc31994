package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// optionsFor writes a trace in which the second job waits for the first, which has a limit of half its two hours.
func optionsFor(t *testing.T) options {
	t.Helper()
	dir := t.TempDir()
	o := options{
		trace: filepath.Join(dir, "trace.csv"), chart: filepath.Join(dir, "charts", "replay.svg"),
		config: defaultConfig, cluster: cluster{nodes: 4, gpusPerNode: 8},
	}
	must(t, os.WriteFile(o.trace, []byte(header+"0,7200,3600,4,8\n0,3600,,4,8\n14400,60,,1,1\n"), 0o600))
	return o
}

// expectLines runs the command, and looks for lines in its output whatever their spacing.
func expectLines(t *testing.T, o options, lines ...string) {
	t.Helper()
	var out strings.Builder
	must(t, replay(t.Context(), o, &out))
	expectText(t, out.String(), lines...)
}

func TestTheReportAndTheChart(t *testing.T) {
	o := optionsFor(t)
	expectLines(t, o, "Jobs: 3 in 0.2 days, 1 with a limit, 1 cut short", "lockstep fifo backfill fairshare",
		"mean 0.333 0.333 0.333", "95th percentile 1.000 1.000 1.000", "worst 1.000 1.000 1.000", "32 GPUs or more 0.500 0.500 0.500",
		"1 GPU (1) 0.000 0.000 0.000", "32 to 63 GPUs (2) 0.500 0.500 0.500", "last submission 0.500 0.500 0.500")

	raw, err := os.ReadFile(o.chart)
	must(t, err)
	var picture struct {
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
	}
	must(t, xml.Unmarshal(raw, &picture))
	if len(picture.Lines) != 8 || len(strings.Fields(picture.Lines[0].Points)) != samples || strings.Contains(string(raw), "NaN") {
		t.Errorf("want two plots of four whole lines, got\n%s", raw)
	}
}

func TestIgnoringLimits(t *testing.T) {
	o := optionsFor(t)
	o.ignoreLimits = true
	expectLines(t, o, "0 with a limit", "worst 2.000 2.000 2.000", "last submission 0.750 0.750 0.750")
}

func TestFiguresThatDoNotExistAreDashes(t *testing.T) {
	o := optionsFor(t)
	must(t, os.WriteFile(o.trace, []byte(header+"0,60,,1,1\n"), 0o600))
	expectLines(t, o, "32 GPUs or more - - -", "last submission - - -")
}

func TestThePercentileIsAWaitThatSomeJobHad(t *testing.T) {
	var w waits
	for i := range 40 {
		w = append(w, float64(i+1))
	}
	if got := w.percentile(95); got != 38 {
		t.Errorf("got %g, want 38", got)
	}
}

func TestBadOptions(t *testing.T) {
	for want, edit := range map[string]func(*options){
		"number of nodes":  func(o *options) { o.cluster.nodes = 0 },
		"-gpus-per-node":   func(o *options) { o.cluster.gpusPerNode = -1 },
		"-nodes-per-rack":  func(o *options) { o.network.nodesPerRack = -1 },
		"-racks-per-block": func(o *options) { o.network.nodesPerRack = 2 },
		"-checkpoint":      func(o *options) { o.recovery.checkpoint = time.Millisecond },
		"-restart":         func(o *options) { o.recovery.restart = -time.Second },
		"no-teams.yaml":    func(o *options) { o.teams = "no-teams.yaml" },
		"missing.csv":      func(o *options) { o.trace = "missing.csv" },
		"missing.yaml":     func(o *options) { o.config = "missing.yaml" },
		"moode":            func(o *options) { o.config = configWith(t, "mode:", "moode:") },
		"no extenders": func(o *options) {
			o.config = configWith(t, "profiles:", "extenders: [{urlPrefix: unused}]\nprofiles:")
		},
	} {
		o := optionsFor(t)
		edit(&o)
		err := replay(t.Context(), o, &strings.Builder{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}
