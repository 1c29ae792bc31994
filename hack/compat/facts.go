package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// facts maps names to what must stay true of them. The record has a line "name: value" for each.
type facts map[string]string

// factPromise is the promise that no fact in file is removed or changed.
func factPromise(name, file string, read func(tree) (facts, error)) promise {
	return promise{
		name: name,
		record: func(t tree) error {
			current, err := read(t)
			if err != nil {
				return err
			}
			return t.saveFacts(file, current)
		},
		check: func(t tree) ([]string, error) {
			released, err := t.releasedFacts(file)
			if err != nil {
				return nil, err
			}
			current, err := read(t)
			if err != nil {
				return nil, err
			}
			return released.brokenBy(current), nil
		},
	}
}

func (released facts) brokenBy(current facts) (breaks []string) {
	for name, was := range released {
		if is, ok := current[name]; !ok {
			breaks = append(breaks, name+": removed")
		} else if is != was {
			breaks = append(breaks, fmt.Sprintf("%s: changed from %s to %s", name, was, is))
		}
	}
	return breaks
}

func (t tree) saveFacts(file string, f facts) error {
	if len(f) == 0 {
		return errors.New("found none")
	}
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(f)) {
		text = fmt.Appendf(text, "%s: %s\n", name, f[name])
	}
	return t.save(file, text)
}

func (t tree) releasedFacts(file string) (facts, error) {
	text, err := t.read(recordDir + file)
	if err != nil {
		return nil, err
	}
	released := facts{}
	for line := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n") {
		name, value, ok := strings.Cut(line, ": ")
		if !ok {
			return nil, fmt.Errorf("%s: line %q is not of the form \"name: value\"", recordDir+file, line)
		}
		released[name] = value
	}
	return released, nil
}
