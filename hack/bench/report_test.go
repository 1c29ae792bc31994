package main

import (
	"encoding/xml"
	"math"
	"strings"
	"testing"
	"time"
)

func TestRunsPastTheLimitSortLastAndShowNoTime(t *testing.T) {
	over := result{lastBind: math.Inf(1), caughtUp: math.Inf(1)}
	quick := result{lastBind: 2, caughtUp: 3}
	slow := result{lastBind: 4, caughtUp: 5}
	rows := []row{
		{"w", lockstep, time.Minute, median([]result{over, quick, slow})},
		{"w", stock, time.Minute, median([]result{over, quick, over})},
	}
	for _, want := range []string{"| w | lockstep | 0 ms | 4.0 s | 2.0 s to over 60 s | 5.0 s | 0 |", "| w | stock | 0 ms | over 60 s | 2.0 s to over 60 s | – | – |"} {
		if got := table(rows); !strings.Contains(got, want) {
			t.Errorf("the table lacks %q:\n%s", want, got)
		}
	}
	svg := chart(rows)
	if err := xml.Unmarshal([]byte(svg), &struct{}{}); err != nil || strings.Contains(svg, "Inf") || !strings.Contains(svg, "over 60 s") {
		t.Errorf("the chart is wrong (%v):\n%s", err, svg)
	}
}

func TestAStartCostsOnlyTheSchedulersCPUInRunsThatFinished(t *testing.T) {
	rows := []row{
		{workload: "backlog", result: result{cost: cost{cpuSeconds: 9}}},
		{workload: "one", result: result{starts: 100, cost: cost{cpuSeconds: 3, controllerSeconds: 1}}},
		{workload: "many", result: result{starts: 100, cost: cost{cpuSeconds: 7, controllerSeconds: 4}}},
		{workload: "unfinished", result: result{starts: 100, lastBind: math.Inf(1)}},
	}
	if got := startCosts(rows); !strings.HasSuffix(got, "--:|\n| one | 100 | 20.0 ms | 1.00 |\n| many | 100 | 30.0 ms | 1.50 |\n") {
		t.Errorf("the table is wrong:\n%s", got)
	}
}
