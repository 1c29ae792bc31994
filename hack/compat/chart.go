package main

const (
	chartDir = "charts/lockstep"
	// releasedValues matches the values files of the record: the defaults of each release, and examples that set every other value.
	releasedValues = recordDir + "values/*.yaml"
)

func recordValues(t tree) error { return t.saveVersion(chartDir+"/values.yaml", "values/defaults") }

// checkValues renders the chart with each released values file. The chart's schema refuses a value that it does not know.
func checkValues(t tree) (breaks []string, err error) {
	files, err := t.glob(releasedValues)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if _, _, err := t.run("bin/helm", "template", "lockstep", chartDir, "--values="+file); err != nil {
			breaks = append(breaks, err.Error())
		}
	}
	return breaks, nil
}
