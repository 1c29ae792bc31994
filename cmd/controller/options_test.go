package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestTheShippedConfigurationHasTheBuiltInDefaults(t *testing.T) {
	builtIn, err := loadOptions("")
	if err != nil {
		t.Fatal(err)
	}
	shipped, err := loadOptions("../../config/scheduler.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(builtIn, shipped, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestEveryProfileIsOurs(t *testing.T) {
	options, err := parseOptions([]byte(`profiles: [{pluginConfig: [{name: Lockstep, args: {repairSeconds: 7}}]}, {schedulerName: ray}]`))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(options.SchedulerNames, []string{"default-scheduler", "ray"}) || *options.Args.RepairSeconds != 7 {
		t.Errorf("got names %q and %d seconds for repair", options.SchedulerNames, *options.Args.RepairSeconds)
	}
}

func TestABadConfigurationIsRefusedWithItsCause(t *testing.T) {
	for content, cause := range map[string]string{
		"":            "no profiles",
		"profile: []": `"profile"`,
		"profiles: [{pluginConfig: [{name: Lockstep, args: {mode: Lax}}]}]": "mode",
	} {
		if _, err := parseOptions([]byte(content)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: error %v lacks %s", content, err, cause)
		}
	}
}
