package main

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

// sourceDirs holds the directories in which each program defines its metrics.
var sourceDirs = map[string][]string{
	scheduler:  {"pkg/coscheduling", "internal/scheduler"},
	controller: {"pkg/podgroup", "internal/controller"},
}

// Each of these matches the definition of a metric, and has the name and the list of labels as its last two groups.
var (
	// A constructor's first group is the type. Its options may hold no braces.
	metricConstructor = regexp.MustCompile(`prometheus\.New(Counter|Gauge|Histogram)(?:Vec)?\([\w.]+\{[^{}]*Name:\s*"(lockstep_\w+)"[^{}]*\}(?:,\s*\[\]string\{(.*?)\})?`)
	metricDesc        = regexp.MustCompile(`prometheus\.NewDesc\(\s*"(lockstep_\w+)",\s*"[^"]*",\s*(?:nil|\[\]string\{(.*?)\})`)
)

// readMetrics returns the type and labels of each lockstep_* metric that is defined in a program's source.
// Both programs need an API server before they serve metrics. A definition that is not recognised counts as removed.
func readMetrics(t tree) (facts, error) {
	metrics := facts{}
	for program, dirs := range sourceDirs {
		for _, dir := range dirs {
			err := fs.WalkDir(os.DirFS(string(t)), dir, func(name string, _ fs.DirEntry, err error) error {
				if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
					return err
				}
				source, err := t.read(name)
				for metric, description := range metricsIn(string(source)) {
					metrics[program+" "+metric] = description
				}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return metrics, nil
}

func metricsIn(source string) facts {
	metrics := facts{}
	for _, match := range metricConstructor.FindAllStringSubmatch(source, -1) {
		metrics[match[2]] = strings.ToLower(match[1]) + sortedLabels(match[3])
	}
	for _, match := range metricDesc.FindAllStringSubmatch(source, -1) {
		metrics[match[1]] = collectedType(source, match[1]) + sortedLabels(match[2])
	}
	return metrics
}

// collectedType infers the type of a Desc, which has none until it is collected, from the value types that its file uses.
func collectedType(source, name string) string {
	if strings.Contains(source, "prometheus.GaugeValue") && !strings.HasSuffix(name, "_total") {
		return "gauge"
	}
	return "counter"
}

// sortedLabels turns the elements of a literal, such as `"b", "a"`, into {a,b}.
func sortedLabels(elements string) string {
	labels := strings.FieldsFunc(elements, func(r rune) bool { return strings.ContainsRune(`", `, r) })
	if len(labels) == 0 {
		return ""
	}
	slices.Sort(labels)
	return "{" + strings.Join(labels, ",") + "}"
}
