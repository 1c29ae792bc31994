// Command apidoc prints the API reference, as Markdown, for the CRD files given as arguments.
// It reads the CRDs and not the Go types, so the page shows what the API server enforces.
package main

import (
	_ "embed"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"text/template"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
)

//go:embed api.md.tmpl
var layout string

type kind struct {
	Name, APIVersion, ShortNames, Description string
	Spec, Status                              []field
}

type field struct {
	Path, Type, Rules, Description string
}

func main() {
	if err := render(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func render(files []string) error {
	args, err := configv1.ParseArgs(nil)
	if err != nil {
		return err
	}
	page := struct {
		Kinds    []kind
		Defaults *configv1.LockstepArgs
	}{Defaults: args}
	for _, file := range files {
		k, err := readKind(file)
		if err != nil {
			return fmt.Errorf("read %s: %w", file, err)
		}
		// Both kinds of group have the same fields under status.scheduler, so they are listed once.
		if len(page.Kinds) > 0 {
			k.Status = slices.DeleteFunc(k.Status, func(f field) bool { return strings.HasPrefix(f.Path, "scheduler.") })
		}
		page.Kinds = append(page.Kinds, k)
	}
	return template.Must(template.New("api").Parse(layout)).Execute(os.Stdout, page)
}

func readKind(file string) (kind, error) {
	content, err := os.ReadFile(file) //nolint:gosec // The caller names the file.
	if err != nil {
		return kind{}, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(content, &crd); err != nil {
		return kind{}, err
	}
	version := crd.Spec.Versions[0]
	root := version.Schema.OpenAPIV3Schema
	return kind{
		Name:        crd.Spec.Names.Kind,
		APIVersion:  crd.Spec.Group + "/" + version.Name,
		ShortNames:  strings.Join(crd.Spec.Names.ShortNames, "`, `"),
		Description: root.Description,
		Spec:        fields("", root.Properties["spec"]),
		Status:      fields("", root.Properties["status"]),
	}, nil
}

// fields flattens an object's schema. What is the same everywhere in Kubernetes stays folded.
func fields(prefix string, object apiextensionsv1.JSONSchemaProps) []field {
	var found []field
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		schema := object.Properties[name]
		f := field{
			Path:        prefix + name,
			Type:        schema.Type,
			Rules:       rules(schema, slices.Contains(object.Required, name)),
			Description: strings.Join(strings.Fields(schema.Description), " "),
		}
		found = append(found, f)
		switch {
		case name == "conditions", name == "nodeAffinity", name == "tolerations":
		case schema.Items == nil:
			found = append(found, fields(f.Path+".", schema)...)
		default:
			found = append(found, fields(f.Path+"[].", *schema.Items.Schema)...)
		}
	}
	return found
}

func rules(schema apiextensionsv1.JSONSchemaProps, required bool) string {
	var found []string
	if required {
		found = append(found, "required")
	}
	var values []string
	for _, value := range schema.Enum {
		values = append(values, "`"+strings.Trim(string(value.Raw), `"`)+"`")
	}
	if values != nil {
		found = append(found, strings.Join(values, " or "))
	}
	found = slices.Concat(found,
		bound("at least %v", schema.Minimum),
		bound("at most %.0f", schema.Maximum),
		bound("at most %v characters", schema.MaxLength),
		bound("at least %v item", schema.MinItems),
		bound("at most %v items", schema.MaxItems),
		bound("at most %v keys", schema.MaxProperties))
	if schema.XListType != nil && *schema.XListType == "set" {
		found = append(found, "each once")
	}
	for _, key := range schema.XListMapKeys {
		found = append(found, "each `"+key+"` once")
	}
	validations := schema.XValidations
	if schema.Items != nil {
		validations = slices.Concat(validations, schema.Items.Schema.XValidations)
	}
	for _, rule := range validations {
		found = append(found, rule.Message)
	}
	return strings.Join(found, "; ")
}

func bound[T any](format string, limit *T) []string {
	if limit == nil {
		return nil
	}
	return []string{fmt.Sprintf(format, *limit)}
}
