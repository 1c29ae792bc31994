package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

func TestPanicsRacesAndUnexplainedExitsCount(t *testing.T) {
	for output, test := range map[string]struct {
		killed bool
		want   int
	}{
		"panic: nil map":       {true, 1},
		"WARNING: DATA RACE":   {true, 1},
		"all is well":          {true, 0},
		"goodbye":              {false, 1},
		"leader election lost": {false, 0},
	} {
		t.Run(output, func(t *testing.T) {
			cluster := &testcluster.Cluster{Dir: t.TempDir()}
			file := filepath.Join(cluster.Dir, "output")
			if err := os.WriteFile(file, []byte(output), 0o600); err != nil {
				t.Fatal(err)
			}
			process, err := cluster.Run("/bin/cat", file)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := process.Wait(t.Context()); err != nil {
				t.Fatal(err)
			}
			r := &replica{report: newReport()}
			ended := &incarnation{Component: &testcluster.Component{Process: process}}
			ended.doomed.Store(test.killed)
			r.examine(ended, true)
			if got := r.report.failures[crashed]; got != test.want {
				t.Errorf("the count is %d, want %d", got, test.want)
			}
		})
	}
}
