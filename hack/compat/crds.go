package main

import (
	"encoding/json"
	"path"
)

const (
	crdDir       = "config/crd/"
	crdRecordDir = "crd/"
)

// crd is the part of a CustomResourceDefinition that clients depend on.
type crd struct {
	Metadata struct{ Name string }
	Spec     struct {
		Scope string
		Names struct {
			Kind, Singular string
			ShortNames     []string
		}
		Versions []struct {
			Name         string
			Served       bool
			Subresources map[string]json.RawMessage
			Schema       struct{ OpenAPIV3Schema *schema }
		}
	}
}

func recordCRDs(t tree) error {
	names, err := t.glob(crdDir + "*.yaml")
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := t.read(name)
		if err != nil {
			return err
		}
		if err := t.save(crdRecordDir+path.Base(name), content); err != nil {
			return err
		}
	}
	return nil
}

func checkCRDs(t tree) ([]string, error) {
	released, err := readCRDs(t, recordDir+crdRecordDir)
	if err != nil {
		return nil, err
	}
	current, err := readCRDs(t, crdDir)
	if err != nil {
		return nil, err
	}
	breaks := released.facts.brokenBy(current.facts)
	for version, was := range released.schemas {
		if is, ok := current.schemas[version]; ok {
			breaks = append(breaks, schemaBreaks(version+" ", was, is)...)
		}
	}
	return breaks, nil
}

// resources is what a directory of CRDs serves.
type resources struct {
	facts facts
	// schemas is keyed by the CRD's name and the version.
	schemas map[string]*schema
}

func readCRDs(t tree, dir string) (resources, error) {
	r := resources{facts{}, map[string]*schema{}}
	names, err := t.glob(dir + "*.yaml")
	if err != nil {
		return r, err
	}
	for _, name := range names {
		c, err := decode[crd](t, name)
		if err != nil {
			return r, err
		}
		r.add(c)
	}
	return r, nil
}

func (r resources) add(c crd) {
	name := c.Metadata.Name
	names := c.Spec.Names
	r.facts[name+" scope"] = c.Spec.Scope
	r.facts[name+" kind"] = names.Kind
	r.facts[name+" singular"] = names.Singular
	for _, short := range names.ShortNames {
		r.facts[name+" short name "+short] = ""
	}
	for _, v := range c.Spec.Versions {
		if !v.Served {
			continue
		}
		version := name + " " + v.Name
		r.facts[version] = ""
		r.schemas[version] = v.Schema.OpenAPIV3Schema
		for subresource, settings := range v.Subresources {
			r.facts[version+" subresource "+subresource] = string(settings)
		}
	}
}
