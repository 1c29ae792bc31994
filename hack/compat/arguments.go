package main

import (
	"encoding/json"
	"fmt"
)

// arguments holds the plugin's arguments by name, each as JSON.
type arguments map[string]json.RawMessage

func (a arguments) facts() facts {
	f := facts{}
	for name, value := range a {
		f[name] = string(value)
	}
	return f
}

// parseArguments returns what the product's ParseArgs makes of the given arguments.
func parseArguments(t tree, given arguments) (facts, error) {
	input, err := json.Marshal(given)
	if err != nil {
		return nil, err
	}
	output, _, err := t.run("go", "run", "hack/compat/parse_args.go", string(input))
	if err != nil {
		return nil, err
	}
	var parsed arguments
	if err := json.Unmarshal([]byte(output), &parsed); err != nil {
		return nil, fmt.Errorf("decode the result for %s: %w", input, err)
	}
	return parsed.facts(), nil
}

func readDefaults(t tree) (facts, error) { return parseArguments(t, arguments{}) }

// checkArguments wants the pluginArgs of each released values file to be read as they are written.
func checkArguments(t tree) (breaks []string, err error) {
	files, err := t.glob(releasedValues)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		values, err := decode[struct{ PluginArgs arguments }](t, file)
		if err != nil {
			return nil, err
		}
		parsed, err := parseArguments(t, values.PluginArgs)
		if err != nil {
			breaks = append(breaks, err.Error())
			continue
		}
		breaks = append(breaks, values.PluginArgs.facts().brokenBy(parsed)...)
	}
	return breaks, nil
}
