package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
)

const exampleTime = "2027-01-05T08:00:00Z"

// readReservations gives the trace the NodeReservations in a file.
func (t *trace) readReservations(path string) error {
	data, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return err
	}
	objects, err := parseReservations(data)
	if err == nil {
		err = t.setReservations(objects)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func parseReservations(data []byte) (objects []*lockstepv1alpha1.NodeReservation, err error) {
	err = parseManifests(data, reservationKind, func(raw []byte) error {
		object := &lockstepv1alpha1.NodeReservation{}
		if err := decodeStrictly(raw, object); err != nil {
			return explainTime(err)
		}
		objects = append(objects, object)
		return checkReservation(&object.Spec)
	})
	return objects, err
}

// explainTime says how to write a time, if that is what an error is about.
func explainTime(err error) error {
	if bad, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%.40q must be a date and a time with its zone, such as %s", bad.Value, exampleTime)
	}
	return err
}

// checkReservation refuses what the API server would.
func checkReservation(spec *lockstepv1alpha1.NodeReservationSpec) error {
	switch {
	case spec.NodeSelector == nil:
		return errors.New("spec.nodeSelector is missing; write {} for every node")
	case spec.Start.IsZero():
		return errors.New("spec.start is missing")
	case spec.End != nil && !spec.End.After(spec.Start.Time):
		return fmt.Errorf("spec.end is %s, and must be after start, which is %s", dateText(spec.End.Time), dateText(spec.Start.Time))
	case spec.DrainSeconds != nil && *spec.DrainSeconds < 0:
		return fmt.Errorf("spec.drainSeconds is %d, and must not be negative", *spec.DrainSeconds)
	}
	for i, namespace := range spec.Namespaces {
		if err := checkNamespace(namespace); err != nil {
			return fmt.Errorf("spec.namespaces[%d]: %w", i, err)
		}
	}
	return checkSelector(spec.NodeSelector)
}

// checkSelector applies the rules of a standard selector, which is written the same.
func checkSelector(selector *lockstepv1alpha1.NodeSelector) error {
	raw, err := json.Marshal(selector)
	if err != nil {
		return err
	}
	var standard metav1.LabelSelector
	if err := json.Unmarshal(raw, &standard); err != nil {
		return err
	}
	return metavalidation.ValidateLabelSelector(&standard, metavalidation.LabelSelectorValidationOptions{}, field.NewPath("spec", "nodeSelector")).ToAggregate()
}
