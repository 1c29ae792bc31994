package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

var (
	// flagHeading matches the start of a flag's help, as package flag or pflag prints it: the shorthand, the name,
	// and the type. A boolean has no type.
	flagHeading = regexp.MustCompile(`(?m)^(?:  (-\w), --|      --|  -)(\w[\w.-]*)(?: (\S+))?`)
	flagDefault = regexp.MustCompile(`(?m)\(default (.*?)\)(?: \(DEPRECATED: .*\))?$`)
)

// readFlags returns the type and default of each flag that the binaries list under --help.
func readFlags(t tree) (facts, error) {
	flags := facts{}
	for _, program := range []string{scheduler, controller} {
		stdout, stderr, err := t.run("bin/"+program, "--help")
		if err != nil {
			return nil, err
		}
		help := stdout + stderr
		usages := flagHeading.Split(help, -1)[1:]
		if len(usages) == 0 {
			return nil, fmt.Errorf("%s --help lists no flags", program)
		}
		for i, heading := range flagHeading.FindAllStringSubmatch(help, -1) {
			shorthand := heading[1]
			name := "--" + heading[2]
			description := cmp.Or(heading[3], "bool")
			if match := flagDefault.FindStringSubmatch(strings.TrimSpace(usages[i])); match != nil {
				description += " (default " + match[1] + ")"
			}
			flags[program+" "+name] = description
			if shorthand != "" {
				flags[program+" "+shorthand] = name
			}
		}
	}
	return flags, nil
}
