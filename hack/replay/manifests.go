package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

const (
	teamKind        = "Team"
	reservationKind = "NodeReservation"
)

// replayedKinds may share a file.
var replayedKinds = []string{teamKind, reservationKind}

// manifestReader finds the objects of one kind in a file.
type manifestReader struct {
	kind string
	// add gets each of them as JSON.
	add   func(object []byte) error
	names []string
}

// parseManifests takes what kubectl apply does: documents of YAML or JSON, each an object or a list. It calls add with
// each object of a kind, and skips other kinds, such as Namespaces.
func parseManifests(data []byte, kind string, add func(object []byte) error) error {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil {
		return err
	}
	r := &manifestReader{kind: kind, add: add}
	next := documentsOf(plainLineEnds.Replace(text))
	for n := 1; ; n++ {
		document, err := next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = r.readValue(document)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", n, err)
		}
	}
	if len(r.names) == 0 {
		return fmt.Errorf("the file has no object of the kind %s", kind)
	}
	return nil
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
		// Being strict about repeated keys shows a missing "---", which would otherwise hide an object.
		return yaml.YAMLToJSONStrict(document)
	}
}

// readValue takes the objects in one JSON value.
func (r *manifestReader) readValue(value []byte) error {
	if len(value) == 0 || string(value) == "null" {
		return nil
	}
	var head struct {
		metav1.TypeMeta `json:",inline"`
		Items           []runtime.RawExtension `json:"items"`
	}
	if strictjson.UnmarshalCaseSensitivePreserveInts(value, &head) != nil || head.APIVersion == "" || head.Kind == "" {
		return errors.New("it must be a Kubernetes object, with an apiVersion and a kind")
	}
	ours := lockstepv1alpha1.SchemeGroupVersion.String()
	switch {
	case strings.HasSuffix(head.Kind, "List"):
		for i, item := range head.Items {
			if err := r.readValue(item.Raw); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
	case head.Kind == r.kind && head.APIVersion == ours:
		return r.readObject(value)
	case head.Kind == r.kind, head.APIVersion == ours && !slices.Contains(replayedKinds, head.Kind):
		return fmt.Errorf("it is a %s of %s, and must be a %s of %s", head.Kind, head.APIVersion, r.kind, ours)
	}
	return nil
}

func (r *manifestReader) readObject(object []byte) error {
	var named struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	err := strictjson.UnmarshalCaseSensitivePreserveInts(object, &named)
	name := named.Metadata.Name
	if err == nil {
		err = r.checkName(name)
	}
	if err == nil {
		err = r.add(object)
	}
	if err != nil {
		return fmt.Errorf("the %s %q: %w", r.kind, name, err)
	}
	r.names = append(r.names, name)
	return nil
}

func (r *manifestReader) checkName(name string) error {
	switch {
	case name == "":
		return errors.New("metadata.name is missing")
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return errors.New("metadata.name must be lower-case letters, digits, and inner hyphens and dots")
	case slices.Contains(r.names, name):
		return fmt.Errorf("an earlier %s has the same name", r.kind)
	}
	return nil
}

// decodeStrictly refuses the fields that the object's kind does not have.
func decodeStrictly(object []byte, into runtime.Object) error {
	unknownFields, err := strictjson.UnmarshalStrict(object, into)
	if err != nil {
		return err
	}
	return errors.Join(unknownFields...)
}
