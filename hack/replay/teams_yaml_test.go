package main

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const teamHead = "apiVersion: lockstep-scheduler.io/v1alpha1\nkind: Team\n"

// teamWith returns a document for a Team with the given fields in its spec.
func teamWith(name, spec string) string {
	return fmt.Sprintf("---\n%smetadata: {name: %s}\nspec: {%s}\n", teamHead, name, spec)
}

// teamOwning returns a document for a Team that has the namespace of its name.
func teamOwning(name string, gpus int) string {
	return teamWith(name, fmt.Sprintf("namespaces: [%s], devices: [{resource: nvidia.com/gpu, guaranteed: %d}]", name, gpus))
}

func TestWaysToWriteTeams(t *testing.T) {
	plain := teamOwning("a", 8) + teamOwning("b", 4)
	item := func(name string, gpus int) string {
		return fmt.Sprintf(`{"apiVersion": "lockstep-scheduler.io/v1alpha1", "kind": "Team", "metadata": {"name": %q, "creationTimestamp": "2026-01-01T00:00:00Z"},
	"spec": {"devices": [{"resource": "nvidia.com/gpu", "guaranteed": %d}]}, "status": {}}`, name, gpus)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	must(t, err)
	for name, text := range map[string]string{
		"plain":           plain,
		"Notepad":         "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(plain, "\n", "\r"),
		"jq":              item("a", 8) + "\n" + item("b", 4),
		"PowerShell":      utf16,
		"empty documents": "# Our teams.\n---\n" + plain + "---\n",
		"other kinds":     "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n" + plain,
		"kubectl get":     `{"apiVersion": "v1", "kind": "List", "items": [` + item("a", 8) + "," + item("b", 4) + "]}",
	} {
		got, err := parseTeams([]byte(text))
		if err != nil || len(got) != 2 || got[0].Name != "a" || got[0].guaranteed() != 8 || got[1].guaranteed() != 4 {
			t.Errorf("%s: got %v and error %v", name, got, err)
		}
	}
}

func TestBadTeams(t *testing.T) {
	gpus := func(fields string) string { return teamWith("a", "devices: [{resource: nvidia.com/gpu, "+fields+"}]") }
	for _, test := range []struct{ text, want string }{
		{"", "no object of the kind Team"},
		{"team,gpus\na,8\n", "document 1: it must be a Kubernetes object"},
		{teamOwning("a", 8) + "---\nspec: [\n", "document 2: yaml: line 1"},
		{teamHead + teamHead, `"apiVersion" already set`},
		{"apiVersion: v1\nkind: Team\n", "must be a Team of lockstep-scheduler.io/v1alpha1"},
		{"apiVersion: lockstep-scheduler.io/v1alpha1\nkind: team\n", "it is a team of"},
		{"{apiVersion: v1, kind: List, items: [8]}", "item 1: it must be a Kubernetes object"},
		{teamHead, "metadata.name is missing"},
		{teamWith("Vision", ""), "metadata.name must be lower-case"},
		{teamOwning("a", 8) + teamOwning("a", 4), "the same name"},
		{teamOwning("a", 8) + teamWith("b", "namespaces: [b, a]"), `the Team "b": spec.namespaces[1]: the Team "a" lists a already`},
		{teamWith("a", "namespaces: [a b]"), `"a b" must be the name of a namespace`},
		{teamWith("a", "reclaimAfterSeconds: -2"), "must be at least -1"},
		{teamWith("a", "defaultRunSeconds: 0"), "spec.defaultRunSeconds is 0"},
		{teamWith("a", "maxRunSeconds: -1"), "spec.maxRunSeconds is -1"},
		{teamWith("a", "defaultRunSeconds: 2, maxRunSeconds: 1"), "must not be above maxRunSeconds"},
		{teamWith("a", "devices: [{guaranteed: 8}]"), "resource is missing"},
		{gpus("guarantee: 8"), `unknown field "spec.devices[0].guarantee"`},
		{gpus("guaranteed: 1.5"), "spec.devices.guaranteed"},
		{gpus("guaranteed: 99999999999"), "spec.devices.guaranteed"},
		{gpus("guaranteed: -1"), "spec.devices[0]: guaranteed is -1"},
		{gpus("guaranteed: 8, max: 4"), "max is 4"},
		{gpus("nodeSelector: {pool: a}"), "no nodeSelector"},
		{gpus("guaranteed: 8}, {resource: nvidia.com/gpu"), "spec.devices[1]: an earlier entry"},
	} {
		_, err := parseTeams([]byte(test.text))
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got error %v, want %q", test.text, err, test.want)
		}
	}
}

func TestAJobOverItsTeamsMaxIsRefused(t *testing.T) {
	jobs := sharedTrace(t, teamWith("a", "namespaces: [a], devices: [{resource: nvidia.com/gpu, max: 8}]"), "a,,0,1,,1,8", "b,,0,1,,2,8", "a,,0,1,,3,3")
	must(t, checkCeilings(jobs.teams, jobs.jobs[:2]))
	if err := checkCeilings(jobs.teams, jobs.jobs); err == nil || !strings.Contains(err.Error(), "9 GPUs in the namespace a can never start") {
		t.Errorf("got error %v", err)
	}
}
