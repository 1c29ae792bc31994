package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
)

// readTeams reads the Teams in a file, and checks that their ceilings let each of the jobs start.
func readTeams(path string, jobs []job) (teams, error) {
	data, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	ts, err := parseTeams(data)
	if err == nil {
		err = checkCeilings(ts, jobs)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return ts, nil
}

func parseTeams(data []byte) (ts teams, err error) {
	err = parseManifests(data, teamKind, func(object []byte) error {
		t := &team{}
		if err := decodeStrictly(object, &t.Team); err != nil {
			return err
		}
		if err := errors.Join(t.check(ts), t.checkLimits()); err != nil {
			return err
		}
		ts = append(ts, t)
		return nil
	})
	return ts, err
}

func (t *team) checkLimits() error {
	switch byDefault, most := t.Spec.DefaultRunSeconds, t.Spec.MaxRunSeconds; {
	case byDefault != nil && *byDefault < 1:
		return fmt.Errorf("spec.defaultRunSeconds is %d, and must be at least 1", *byDefault)
	case most != nil && *most < 1:
		return fmt.Errorf("spec.maxRunSeconds is %d, and must be at least 1", *most)
	case byDefault != nil && most != nil && *byDefault > *most:
		return fmt.Errorf("spec.defaultRunSeconds is %d, and must not be above maxRunSeconds, which is %d", *byDefault, *most)
	}
	return nil
}

// check refuses what makes no sense in a replay, given the Teams that came earlier in the file.
func (t *team) check(earlier teams) error {
	if after := t.Spec.ReclaimAfterSeconds; after != nil && *after < -1 {
		return fmt.Errorf("spec.reclaimAfterSeconds is %d, and must be at least -1", *after)
	}
	teamOf := earlier.byNamespace()
	for i, namespace := range t.Spec.Namespaces {
		if err := checkNamespace(namespace); err != nil {
			return fmt.Errorf("spec.namespaces[%d]: %w", i, err)
		}
		if other := teamOf[namespace]; other != nil {
			return fmt.Errorf("spec.namespaces[%d]: the Team %q lists %s already", i, other.Name, namespace)
		}
		teamOf[namespace] = t
	}
	for i, entry := range t.Spec.Devices {
		if err := checkEntry(entry, t.Spec.Devices[:i]); err != nil {
			return fmt.Errorf("spec.devices[%d]: %w", i, err)
		}
	}
	return nil
}

func checkEntry(entry lockstepv1alpha1.TeamDevices, earlier []lockstepv1alpha1.TeamDevices) error {
	switch {
	case entry.Resource == "":
		return errors.New("resource is missing")
	case entry.Guaranteed < 0:
		return fmt.Errorf("guaranteed is %d, and must not be negative", entry.Guaranteed)
	case entry.Max != nil && *entry.Max < entry.Guaranteed:
		return fmt.Errorf("max is %d, and must not be below guaranteed, which is %d", *entry.Max, entry.Guaranteed)
	case entry.Resource != gpuResource:
		return nil
	case len(entry.NodeSelector) > 0:
		return errors.New("a replay's nodes are all alike; replay one kind of node at a time, with its entry and no nodeSelector")
	case slices.ContainsFunc(earlier, func(other lockstepv1alpha1.TeamDevices) bool { return other.Resource == gpuResource }):
		return fmt.Errorf("an earlier entry is for %s too", gpuResource)
	}
	return nil
}

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%.70q must be the name of a namespace: up to 63 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}

func checkCeilings(ts teams, jobs []job) error {
	teamOf := ts.byNamespace()
	for _, j := range jobs {
		t := teamOf[j.namespace]
		if t == nil {
			continue
		}
		if ceiling := t.gpus().Max; ceiling != nil && j.size() > int(*ceiling) {
			return fmt.Errorf("a job of %d GPUs in the namespace %s can never start: the Team %q has a max of %d", j.size(), j.namespace, t.Name, *ceiling)
		}
	}
	return nil
}
