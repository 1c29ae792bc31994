package v1

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestParseArgsFillsInTheDefaults(t *testing.T) {
	const (
		header   = `{"kind":"LockstepArgs","apiVersion":"kubescheduler.config.k8s.io/v1",`
		defaults = header + `"scheduleTimeoutSeconds":60,"mode":"Strict","reserveAfterSeconds":300,"repairSeconds":30,"memberLossPolicy":"Keep",` +
			`"maxHoldSeconds":3600,"maxAgeingSeconds":604800,"minRunSeconds":0,"maxTurnDelaySeconds":172800,"packDevices":true}`
		extremes = header + `"scheduleTimeoutSeconds":1,"mode":"NonStrict","reserveAfterSeconds":-1,"repairSeconds":0,"memberLossPolicy":"DeleteGroup",` +
			`"maxHoldSeconds":2147483647,"maxAgeingSeconds":1,"minRunSeconds":600,"maxTurnDelaySeconds":0,"packDevices":false,"topologyLevels":["example.com/block","rack"]}`
	)
	for input, want := range map[string]string{
		"":                       defaults,
		"null":                   defaults,
		"{}":                     defaults,
		"reserveAfterSeconds: 0": strings.Replace(defaults, ":300,", ":0,", 1),
		"maxAgeingSeconds: 9":    strings.Replace(defaults, "604800", "9", 1),
		"maxHoldSeconds: 9":      strings.Replace(defaults, "3600", "9", 1),
		extremes:                 extremes,
	} {
		args, err := ParseArgs([]byte(input))
		if err != nil {
			t.Errorf("%q: %v", input, err)
			continue
		}
		if got, err := json.Marshal(args); err != nil || string(got) != want {
			t.Errorf("%q gives %s (%v), want %s", input, got, err, want)
		}
	}
}

func TestParseArgsNamesWhatItRefuses(t *testing.T) {
	for _, input := range []string{
		"permitWaitingTimeSeconds: 10",
		"Mode: Strict",
		"mode: strict",
		"mode: Strict\nmode: NonStrict",
		"memberLossPolicy: Delete",
		"scheduleTimeoutSeconds: 0",
		"scheduleTimeoutSeconds: 1m",
		"reserveAfterSeconds: -2",
		"repairSeconds: -1",
		"maxHoldSeconds: 0",
		"maxHoldSeconds: 4000000000",
		"maxAgeingSeconds: 0",
		"maxAgeingSeconds: -1",
		"maxAgeingSeconds: 7d",
		"maxAgeingSeconds: 4000000000",
		"minRunSeconds: -1",
		"maxTurnDelaySeconds: -1",
		"packDevices: 1",
		"topologyLevels: rack",
		"topologyLevels: [block, rack, block]",
		"topologyLevels: [block, '']",
		"topologyLevels: ['block, rack']",
		"expectedRunSeconds: 60",
		"kind: CoschedulingArgs",
		"apiVersion: v1",
	} {
		field, _, _ := strings.Cut(input, ":")
		if _, err := ParseArgs([]byte(input)); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%q: error %v does not name %s", input, err, field)
		}
	}
}
