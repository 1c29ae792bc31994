package main

import "os"

// checkPrograms compiles each released program in the product's module, as its user would after an upgrade.
func checkPrograms(t tree) (breaks []string, err error) {
	files, err := t.glob(recordDir + "programs/*.go")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if _, _, err := t.run("go", "build", "-o", os.DevNull, file); err != nil {
			breaks = append(breaks, err.Error())
		}
	}
	return breaks, nil
}
