package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A schema is a node of a CRD's OpenAPI schema.
type schema struct {
	Properties           map[string]*schema
	AdditionalProperties *schema
	Items                *schema
	Required             []string
	Enum                 []string
	Rules                []celRule `json:"x-kubernetes-validations"`

	// keywords holds all others that can affect validation, known or not, each as JSON.
	keywords map[string]json.RawMessage
}

type celRule struct {
	Rule            string
	OptionalOldSelf bool
}

func (s *schema) UnmarshalJSON(data []byte) error {
	type plain schema
	if err := json.Unmarshal(data, (*plain)(s)); err != nil {
		return err
	}
	err := json.Unmarshal(data, &s.keywords)
	for _, name := range []string{"properties", "additionalProperties", "items", "required", "enum", "x-kubernetes-validations", "description"} {
		delete(s.keywords, name)
	}
	return err
}

// schemaBreaks finds where a schema refuses or drops what the released one took. A change that it cannot
// prove harmless, such as another pattern, counts as a break.
func schemaBreaks(path string, was, is *schema) (breaks []string) {
	switch {
	case was == nil:
		return nil
	case is == nil:
		return []string{path + ": removed"}
	}
	for _, text := range slices.Concat(valueBreaks(was, is), keywordBreaks(was, is)) {
		breaks = append(breaks, path+": "+text)
	}
	for _, name := range missing(is.Required, was.Required) {
		breaks = append(breaks, path+"."+name+": newly required")
	}
	for name, field := range was.Properties {
		breaks = append(breaks, schemaBreaks(path+"."+name, field, is.Properties[name])...)
	}
	// An object that listed no fields, such as metadata, took any. So listing one constrains it.
	if was.Properties == nil {
		for name, field := range is.Properties {
			breaks = append(breaks, schemaBreaks(path+"."+name, &schema{}, field)...)
		}
	}
	return slices.Concat(breaks, schemaBreaks(path+"[]", was.Items, is.Items), schemaBreaks(path+".*", was.AdditionalProperties, is.AdditionalProperties))
}

func valueBreaks(was, is *schema) (breaks []string) {
	if is.Enum != nil {
		if was.Enum == nil {
			breaks = append(breaks, fmt.Sprintf("newly limited to %v", is.Enum))
		}
		for _, value := range missing(was.Enum, is.Enum) {
			breaks = append(breaks, fmt.Sprintf("enum value %q removed", value))
		}
	}
	for _, rule := range missing(is.Rules, was.Rules) {
		breaks = append(breaks, fmt.Sprintf("new rule %q", rule.Rule))
	}
	return breaks
}

func keywordBreaks(was, is *schema) (breaks []string) {
	both := map[string]json.RawMessage{}
	maps.Copy(both, was.keywords)
	maps.Copy(both, is.keywords)
	for name := range both {
		before := string(was.keywords[name])
		after := string(is.keywords[name])
		if before != after && !loosened(name, before, after) {
			breaks = append(breaks, fmt.Sprintf("%s changed from %s to %s", name, cmp.Or(before, "none"), cmp.Or(after, "none")))
		}
	}
	return breaks
}

func loosened(keyword, before, after string) bool {
	isLowerBound := strings.HasPrefix(keyword, "min")
	isUpperBound := strings.HasPrefix(keyword, "max")
	if after == "" {
		return isLowerBound || isUpperBound || keyword == "pattern"
	}
	was, errWas := strconv.ParseFloat(before, 64)
	is, errIs := strconv.ParseFloat(after, 64)
	if errWas != nil || errIs != nil {
		return false
	}
	if isLowerBound {
		return is < was
	}
	return isUpperBound && is > was
}

// missing returns the elements of want that have lacks.
func missing[T comparable](want, have []T) []T {
	return slices.DeleteFunc(slices.Clone(want), func(element T) bool { return slices.Contains(have, element) })
}
