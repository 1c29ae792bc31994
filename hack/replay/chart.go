package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lockstep-scheduler/lockstep/hack/internal/svg"
)

// The chart's layout, in pixels.
const (
	chartWidth   = 900
	plotLeft     = 60
	plotWidth    = 810
	plotHeight   = 200
	legendHeight = 36
	// A panel is a plot with its title above and the times below.
	titleHeight = 30
	panelHeight = titleHeight + plotHeight + 36
)

// samples is the number of points on a line. Each is the mean over its stretch of time.
const samples = 180

// roundingError keeps a sum that comes to a hair over 100 percent from adding a step to the axis.
const roundingError = 1e-6

// colours are those of the outcomes, in their order.
var colours = []string{svg.Blue, svg.Grey, svg.Orange, "#1a7f37"}

// drawing is a chart that is being made.
type drawing struct {
	text     strings.Builder
	trace    trace
	outcomes []outcome
	// span is the number of seconds that the plots cover.
	span float64
}

// chart draws GPU use and queue length over time, with a line for each outcome.
func chart(t trace, outcomes []outcome) string {
	d := &drawing{trace: t, outcomes: outcomes, span: float64(hour)}
	for i, o := range outcomes {
		// The plots end with the last wait. What follows is only the cluster running empty.
		for _, r := range o.runs {
			d.span = max(d.span, float64(r.start))
		}
		x := plotLeft + 110*i
		fmt.Fprintf(&d.text, `<rect x="%d" y="18" width="20" height="4" fill="%s"/><text x="%d" y="24">%s</text>`+"\n", x, colours[i], x+26, o.policy)
	}
	d.panel(legendHeight, "GPUs in use, in percent", 100, func(o outcome, from, to float64) float64 { return 100 * gpuUse(t, o, from, to) })
	d.panel(legendHeight+panelHeight, "Jobs that wait", 1, func(o outcome, from, to float64) float64 { return queueLength(t, o, from, to) })
	return svg.Document("GPU use and queue length over time, by policy", chartWidth, legendHeight+2*panelHeight, d.text.String())
}

// panel plots one figure. Its axis reaches at least up to highest.
func (d *drawing) panel(top int, title string, highest float64, figure func(o outcome, from, to float64) float64) {
	lines := make([][samples]float64, len(d.outcomes))
	for i, o := range d.outcomes {
		for n := range samples {
			lines[i][n] = figure(o, d.span*float64(n)/samples, d.span*float64(n+1)/samples)
		}
		highest = max(highest, slices.Max(lines[i][:])-roundingError)
	}
	step := tickStep(highest)
	ticks := math.Ceil(highest / step)
	bottom := top + titleHeight + plotHeight
	y := func(value float64) float64 { return float64(bottom) - plotHeight*value/(ticks*step) }

	fmt.Fprintf(&d.text, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", plotLeft, top+titleHeight-12, title)
	for tick := range int(ticks) + 1 {
		value := float64(tick) * step
		fmt.Fprintf(&d.text, `<rect x="%d" y="%.1f" width="%d" height="1" fill="#d8dee4"/><text x="%d" y="%.1f" text-anchor="end">%.0f</text>`+"\n",
			plotLeft, y(value), plotWidth, plotLeft-8, y(value)+4, value)
	}
	d.timeAxis(bottom)
	// The first outcome is drawn last, so that it lies on top.
	for i := range slices.Backward(lines) {
		fmt.Fprintf(&d.text, `<polyline fill="none" stroke="%s" stroke-width="1.5" stroke-linejoin="round" points="`, colours[i])
		for n, value := range lines[i] {
			fmt.Fprintf(&d.text, "%.1f,%.1f ", plotLeft+plotWidth*(float64(n)+0.5)/samples, y(value))
		}
		d.text.WriteString("\"/>\n")
	}
}

func (d *drawing) timeAxis(y int) {
	unit := day
	name := "day"
	if d.span < float64(3*day) {
		unit = hour
		name = "hour"
	}
	units := d.span / float64(unit)
	for at := 0.0; at <= units; at += tickStep(units) {
		x := plotLeft + plotWidth*at/units
		fmt.Fprintf(&d.text, `<rect x="%.1f" y="%d" width="1" height="5" fill="%s"/><text x="%.1f" y="%d" text-anchor="middle">%s %.0f</text>`+"\n",
			x, y, svg.Grey, x, y+20, name, at)
	}
}

// tickStep returns the least of 1, 2, 5, 10, 20 and so on that covers length in at most seven steps.
func tickStep(length float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, step := range []float64{power, 2 * power, 5 * power} {
			if 7*step >= length {
				return step
			}
		}
	}
}
