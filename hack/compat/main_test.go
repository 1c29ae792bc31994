package main

import (
	"os"
	"path/filepath"
	"testing"
)

const (
	gangGo        = "pkg/gang/gang.go"
	argsGo        = "apis/config/v1/args.go"
	metricsGo     = "pkg/coscheduling/metrics.go"
	deletionsGo   = "pkg/podgroup/metrics.go"
	schedulerBin  = "bin/lockstep-scheduler"
	controllerBin = "bin/lockstep-controller"
	podGroups     = "config/crd/podgroups.yaml"
	chartSchema   = chartDir + "/values.schema.json"
	chartValues   = chartDir + "/values.yaml"
)

// planted holds, for each promise, edits that break it and what the failure must say.
var planted = map[string]map[edit]string{
	"Go API": {
		{gangGo, "Start(", "Begin("}:             "Start undefined",
		{gangGo, "force bool", ""}:               "too many arguments",
		{gangGo, "Size    int", "Size int32"}:    "as int32 value",
		{gangGo, `"gang"`, `"group"`}:            "duplicate key false",
		{gangGo, "package gang", "package main"}: "is a program",
	},
	"flags": {
		{schedulerBin, "--secure-port", "--port"}:        "lockstep-scheduler --secure-port: removed",
		{schedulerBin, "10259", "443"}:                   "--secure-port: changed from int (default 10259) to int (default 443)",
		{schedulerBin, "  -v, --v", "      --v"}:         "lockstep-scheduler -v: removed",
		{controllerBin, "-leader-elect", "-elect"}:       "lockstep-controller --leader-elect: removed",
		{controllerBin, " (default true)", ""}:           "--leader-elect: changed from bool (default true) to bool",
		{controllerBin, "address string", "address int"}: "--metrics-bind-address: changed from string",
	},
	"default arguments": {
		{argsGo, `json:"seconds"`, `json:"time"`}: "seconds: removed",
		{argsGo, "Seconds: 30", "Seconds: 60"}:    "seconds: changed from 30 to 60",
	},
	"plugin arguments": {
		{argsGo, `json:"seconds"`, `json:"time"`}:                      `unknown field "seconds"`,
		{argsGo, "Seconds < 0", "Seconds < 1"}:                         "invalid",
		{argsGo, `"NonStrict"`, `"Loose"`}:                             "invalid",
		{argsGo, "return args,", `args.Mode = "Strict"; return args,`}: `mode: changed from "NonStrict" to "Strict"`,
	},
	"configuration": {
		{schedulerBin, "name: Lockstep", "name: Gangs"}: "exit status 1: unknown plugin",
	},
	"chart values": {
		{chartSchema, `"tls"`, `"ssl"`}:                      "'tls' not allowed",
		{chartSchema, "128", "4"}:                            "/image/tag",
		{chartSchema, `"integer"`, `"string"`}:               "/replicas",
		{chartSchema, `["replicas"]`, `["replicas", "tls"]`}: "missing property 'tls'",
	},
	"metrics": {
		{metricsGo, "attempts_total", "tries_total"}: "lockstep-scheduler lockstep_attempts_total: removed",
		{metricsGo, `"result"`, `"outcome"`}:         "changed from counter{mode,result} to counter{mode,outcome}",
		{metricsGo, `[]string{"reason"}`, "nil"}:     "lockstep_waiting: changed from gauge{reason} to gauge",
		{metricsGo, `[]string{"reason"}`, "labels"}:  "lockstep_waiting: removed",
		{metricsGo, "GaugeValue", "CounterValue"}:    "lockstep_waiting: changed from gauge{reason} to counter{reason}",
		{deletionsGo, "NewCounter", "NewGauge"}:      "lockstep-controller lockstep_deletions_total: changed from counter to gauge",
	},
	"CRDs": {
		{podGroups, "size:", "count:"}:                                                      "podgroups v1alpha1 .size: removed",
		{podGroups, "v1alpha1", "v1"}:                                                       "podgroups v1alpha1: removed",
		{podGroups, "served: true", "served: false"}:                                        "podgroups v1alpha1: removed",
		{podGroups, "pg, ", ""}:                                                             "podgroups short name pg: removed",
		{podGroups, "Namespaced", "Cluster"}:                                                "scope: changed from Namespaced to Cluster",
		{podGroups, "status: {}", ""}:                                                       "subresource status: removed",
		{podGroups, ", NonStrict", ""}:                                                      `.mode: enum value "NonStrict" removed`,
		{podGroups, "type: integer", "type: string"}:                                        ".size: type changed from \"integer\" to \"string\"",
		{podGroups, "[mode]", "[mode, size]"}:                                               ".size: newly required",
		{podGroups, "minimum: 1", "minimum: 2"}:                                             ".size: minimum changed from 1 to 2",
		{podGroups, "minimum: 1", "maximum: 9"}:                                             ".size: maximum changed from none to 9",
		{podGroups, "minLength: 1", "enum: [a]"}:                                            ".note: newly limited to [a]",
		{podGroups, "minimum: 1", "default: 1"}:                                             ".size: default changed from none to 1",
		{podGroups, "kind: PodGroup", "kind: Gang"}:                                         "kind: changed from PodGroup to Gang",
		{podGroups, "maxLength: 63", "maxLength: 62"}:                                       ".keys[]: maxLength changed from 63 to 62",
		{podGroups, ", additionalProperties: {type: string}", ""}:                           ".resources.*: removed",
		{podGroups, "^a", "^ab"}:                                                            ".keys[]: pattern changed",
		{podGroups, "self != 'a'", "self > 'b'"}:                                            `.keys[]: new rule "self > 'b'"`,
		{podGroups, "{type: object}", "{type: object, properties: {name: {maxLength: 9}}}"}: ".metadata.name: maxLength changed",
	},
	"fixtures": {
		{"test/api/testdata/podgroup.yaml", "1", "2"}: "test/api/testdata/podgroup.yaml: changed",
	},
}

func TestEachBreakIsNamed(t *testing.T) {
	c := released(t)
	for _, p := range promises {
		if len(planted[p.name]) == 0 {
			t.Errorf("no break of the %s is planted", p.name)
		}
	}
	for name, edits := range planted {
		for e, want := range edits {
			t.Run(name+"/"+want, func(t *testing.T) {
				c.apply(t, e)
				expectBreak(t, c.check(name), want)
			})
		}
	}
}

func TestAdditionsAndInternalChangesPass(t *testing.T) {
	c := released(t)
	for _, e := range []edit{
		{gangGo, "members []string", "Name string; pods map[string]bool"},
		{gangGo, "type Gang", "func Stop() {}\ntype Gang"},
		{argsGo, "Seconds int", "Retries int\nSeconds int"},
		{argsGo, "Seconds < 0", "Seconds < -1"},
		{schedulerBin, "The port.", "Where to listen."},
		{controllerBin, "  -leader-elect", "  -workers int\n  -leader-elect"},
		{metricsGo, `"result", "mode"`, `"mode", "result"`},
		{metricsGo, "valueType", "added = prometheus.NewDesc(\"lockstep_new_total\", \"\", nil, nil)\nvalueType"},
		{podGroups, "pg, ", "pg, gang, "},
		{podGroups, "required: [mode]", ""},
		{podGroups, "minimum: 1, description: The size.", "minimum: 0"},
		{podGroups, "NonStrict", "NonStrict, Elastic"},
		{podGroups, "maxLength: 63, pattern: ^a", "maxLength: 253"},
		{podGroups, "No a.", "Anything but a."},
		{podGroups, "size:", "queue: {type: object, required: [name], properties: {name: {type: string}}}\n            size:"},
		{podGroups, "versions:", "versions:\n    - {name: v1, served: true}"},
		{chartValues, "replicas: 2", "replicas: 3\nwebhook: true"},
		{chartSchema, `["replicas"]`, `["replicas", "webhook"]`},
		{chartSchema, `"tls"`, `"webhook": {"type": "boolean"}, "tls"`},
		{chartSchema, `"string"`, `["string", "number"]`},
	} {
		c.apply(t, e)
	}
	must(t, os.Rename(filepath.Join(c.root, metricsGo), filepath.Join(c.root, "internal/scheduler/metrics.go")))
	c.write(t, "pkg/queue/queue.go", "package queue")
	c.write(t, "test/api/testdata/queue.yaml", "queue: {name: a}")
	must(t, c.check())
}

func TestAReleaseKeepsThePromisesOfEarlierOnes(t *testing.T) {
	c := released(t)
	c.apply(t, edit{podGroups, "pg, ", "pg, gang, "})
	c.apply(t, edit{"config/scheduler.yaml", "]", ", name: Second]"})
	must(t, c.record())

	c.apply(t, edit{podGroups, "pg, gang, ", ""})
	c.apply(t, edit{schedulerBin, "name: Lockstep", "name: Second"})
	expectBreak(t, c.record(), "short name pg: removed")
	for _, want := range []string{"short name pg: removed", "short name gang: removed", "unknown plugin"} {
		expectBreak(t, c.check("CRDs", "configuration"), want)
	}
}

func TestAMissingRecordFails(t *testing.T) {
	c := released(t)
	must(t, os.RemoveAll(filepath.Join(c.root, recordDir)))
	for _, p := range promises {
		expectBreak(t, c.check(p.name), p.name+": cannot be checked")
	}
}
