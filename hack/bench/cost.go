package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// cost is what a subject has used since it started.
type cost struct {
	cpuSeconds, peakMiB, writes float64
	// controllerSeconds and controllerMiB are the controller's parts of cpuSeconds and peakMiB.
	controllerSeconds, controllerMiB float64
}

func (r *run) cost(ctx context.Context) (total cost, err error) {
	for i, component := range r.components {
		process, err := procfs.NewProc(component.PID())
		if err != nil {
			return cost{}, fmt.Errorf("find %s: %w", component, err)
		}
		stat, err := process.Stat()
		if err != nil {
			return cost{}, fmt.Errorf("read the CPU time of %s: %w", component, err)
		}
		status, err := process.NewStatus()
		if err != nil {
			return cost{}, fmt.Errorf("read the memory of %s: %w", component, err)
		}
		total.cpuSeconds += stat.CPUTime()
		peakMiB := float64(status.VmHWM) / (1 << 20)
		total.peakMiB += peakMiB
		if i > 0 {
			total.controllerSeconds += stat.CPUTime()
			total.controllerMiB += peakMiB
		}
	}
	total.writes, err = r.writes(ctx)
	return total, err
}

var (
	writeVerbs       = sets.New("POST", "PUT", "PATCH", "APPLY", "DELETE")
	writtenResources = sets.New("pods", "events", "podgroups", "resourceclaims", "teams")
	// ownWrites are those of the benchmark itself. No subject makes them.
	ownWrites = sets.New("POST pods/", "POST podgroups/", "POST resourceclaims/", "PUT pods/status")
)

// writes asks the API server how many writes it has answered for the subject.
func (r *run) writes(ctx context.Context) (float64, error) {
	text, err := r.kube.CoreV1().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return 0, fmt.Errorf("scrape the API server: %w", err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return 0, fmt.Errorf("parse the API server's metrics: %w", err)
	}
	var total float64
	for _, metric := range families["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		verb := labels["verb"]
		resource := labels["resource"]
		if writeVerbs.Has(verb) && writtenResources.Has(resource) && !ownWrites.Has(verb+" "+resource+"/"+labels["subresource"]) {
			total += metric.GetCounter().GetValue()
		}
	}
	return total, nil
}

// profile saves a CPU profile that starts as soon as the scheduler listens, and its heap at the end of that.
func (r *run) profile(ctx context.Context) error {
	if *profileDir == "" || r.subject == blind {
		return nil
	}
	if err := r.saveProfile(ctx, fmt.Sprintf("profile?seconds=%.0f", profileTime.Seconds()), "pprof"); err != nil {
		return err
	}
	return r.saveProfile(ctx, "heap", "heap.pprof")
}

func (r *run) saveProfile(ctx context.Context, query, extension string) error {
	var profile []byte
	if err := testcluster.Eventually(ctx, func() (err error) {
		profile, err = r.components[0].Get(ctx, "/debug/pprof/"+query)
		return err
	}); err != nil {
		return fmt.Errorf("profile the scheduler: %w", err)
	}
	if err := os.MkdirAll(*profileDir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*profileDir, strings.Join([]string{r.workload.name, r.subject, extension}, ".")), profile, 0o600)
}
