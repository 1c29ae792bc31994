package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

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

// parseTeams takes what kubectl apply does: documents of YAML or JSON, each an object or a list. It skips other kinds, such as Namespaces.
func parseTeams(data []byte) (ts teams, err error) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil {
		return nil, err
	}
	next := documentsOf(plainLineEnds.Replace(text))
	for n := 1; ; n++ {
		document, err := next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = ts.addObject(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
	if len(ts) == 0 {
		return nil, errors.New("the file has no object of the kind Team")
	}
	return ts, nil
}

// documentsOf returns a function that returns each document of a text as JSON, and then io.EOF.
func documentsOf(text string) func() ([]byte, error) {
	if utilyaml.IsJSONBuffer([]byte(text)) {
		values := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text))
		return func() ([]byte, error) {
			var value json.RawMessage
			err := values.Decode(&value)
			return value, err
		}
	}
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	return func() ([]byte, error) {
		document, err := documents.Read()
		if err != nil {
			return nil, err
		}
		// Being strict about repeated keys shows a missing "---", which would otherwise hide a Team.
		return yaml.YAMLToJSONStrict(document)
	}
}

// addObject adds the Teams in one JSON value.
func (ts *teams) addObject(object []byte) error {
	if len(object) == 0 || string(object) == "null" {
		return nil
	}
	var head struct {
		metav1.TypeMeta `json:",inline"`
		Items           []runtime.RawExtension `json:"items"`
	}
	if strictjson.UnmarshalCaseSensitivePreserveInts(object, &head) != nil || head.APIVersion == "" || head.Kind == "" {
		return errors.New("it must be a Kubernetes object, with an apiVersion and a kind")
	}
	ours := lockstepv1alpha1.SchemeGroupVersion.String()
	switch {
	case strings.HasSuffix(head.Kind, "List"):
		for i, item := range head.Items {
			if err := ts.addObject(item.Raw); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
	case head.Kind == "Team" && head.APIVersion == ours:
		return ts.addTeam(object)
	case head.Kind == "Team" || head.APIVersion == ours:
		return fmt.Errorf("it is a %s of %s, and must be a Team of %s", head.Kind, head.APIVersion, ours)
	}
	return nil
}

func (ts *teams) addTeam(object []byte) error {
	t := &team{}
	unknownFields, err := strictjson.UnmarshalStrict(object, &t.Team)
	if err == nil {
		err = errors.Join(unknownFields...)
	}
	if err == nil {
		err = t.check(*ts)
	}
	if err != nil {
		return fmt.Errorf("the Team %q: %w", t.Name, err)
	}
	*ts = append(*ts, t)
	return nil
}

// check refuses what makes no sense in a replay, given the Teams that came earlier in the file.
func (t *team) check(earlier teams) error {
	switch after := t.Spec.ReclaimAfterSeconds; {
	case t.Name == "":
		return errors.New("metadata.name is missing")
	case len(validation.IsDNS1123Subdomain(t.Name)) > 0:
		return errors.New("metadata.name must be lower-case letters, digits, and inner hyphens and dots")
	case slices.ContainsFunc(earlier, func(other *team) bool { return other.Name == t.Name }):
		return errors.New("an earlier Team has the same name")
	case after != nil && *after < -1:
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
